"""What is predicted: each column's targets and its decoder, on NumPy arrays."""
