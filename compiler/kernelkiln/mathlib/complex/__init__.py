"""Complex numbers and their functions, in pairs of floats."""
