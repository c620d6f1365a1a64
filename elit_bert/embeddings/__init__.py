"""Frozen word representations: BERT, static vectors, and their caches."""
