"""The MXNet runtime, and every HybridBlock. Each of the papers' models is one file."""
