"""A pipeline at work on files: here or on workers, to a stream or to files that resume."""
