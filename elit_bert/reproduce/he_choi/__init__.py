"""The tables, figures and claims of He and Choi."""
