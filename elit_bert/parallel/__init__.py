"""Threads, Dask workers and job arrays."""
