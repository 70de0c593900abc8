"""Small programs as people write them in Python and NumPy, with no thought of a compiler."""
