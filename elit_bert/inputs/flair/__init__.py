"""Word vectors from Flair's character models."""
