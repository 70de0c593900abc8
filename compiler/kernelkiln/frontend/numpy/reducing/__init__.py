"""What combines or orders the elements along an axis."""
