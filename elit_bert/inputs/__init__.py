"""From sentences to named arrays."""
