"""The corpora of the experiments: finding the open ones, and preparing the licensed ones."""
