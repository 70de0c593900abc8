"""Ordinary Python programs, built unchanged and timed beside numba."""
