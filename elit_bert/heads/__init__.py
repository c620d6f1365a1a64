"""What is predicted from the encoder: each head is a scorer, its loss and its decoding."""
