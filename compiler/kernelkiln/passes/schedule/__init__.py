"""Turns each dispatch into loops for the CPU, or launches for a GPU."""
