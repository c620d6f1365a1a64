"""What each task learns from a corpus, with its presets."""
