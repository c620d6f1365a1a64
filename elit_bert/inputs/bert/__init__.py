"""Word vectors from BERT and its relatives."""
