"""The official metrics, as counts that add up over sentences."""
