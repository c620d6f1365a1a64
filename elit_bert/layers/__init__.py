"""Reusable HybridBlocks. Sequences are time-major: [length, batch, size]."""
