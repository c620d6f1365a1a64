"""Learning from text that a teacher has labelled, beside the gold data."""
