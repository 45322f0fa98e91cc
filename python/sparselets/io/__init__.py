"""Files of other programs, and results."""
