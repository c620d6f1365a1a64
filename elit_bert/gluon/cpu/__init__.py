"""What makes the same networks faster on a CPU."""
