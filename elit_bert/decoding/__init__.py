"""Exact decoders over score arrays, compiled with numba."""
