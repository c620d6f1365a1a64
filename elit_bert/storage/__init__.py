"""Atomic writes, checked downloads and the cache folder."""
