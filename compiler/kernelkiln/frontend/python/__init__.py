"""A spec's own Python: its numbers, its branches and loops, and what it does at build time."""
