"""The `elit-bert` command: argument parsing and printing only."""
