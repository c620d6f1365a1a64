"""The HTTP server of `elit-bert serve`, and its page."""
