"""The tasks, and the model that each of them trains."""
