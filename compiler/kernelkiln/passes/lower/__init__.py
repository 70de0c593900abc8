"""Turns what is left into pointers, calls and intrinsics."""
