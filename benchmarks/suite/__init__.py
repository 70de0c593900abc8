"""Kernels timed beside the best that other CPU compilers and libraries do. See `__main__`."""
