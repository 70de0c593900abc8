"""Traced arrays, and what each of NumPy's functions means for them."""
