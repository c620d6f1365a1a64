"""The experiments of the paper: their data, runs, tables and report."""
