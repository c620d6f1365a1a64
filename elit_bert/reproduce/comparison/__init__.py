"""The same study on a user's own corpus: its rows, their runs and its report."""
