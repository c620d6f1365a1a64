"""Static word vectors, and their file formats."""
