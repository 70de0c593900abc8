"""Rewrites a function's source, so that the tracer gets to see its branches, loops and calls."""
