"""Planning the runs, executing them here or on workers, and measuring their models."""
