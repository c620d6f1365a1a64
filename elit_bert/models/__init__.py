"""Model folders, and the models and pipelines that annotate sentences on any runtime."""
