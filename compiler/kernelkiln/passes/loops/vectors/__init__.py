"""Runs the turns of a loop in the lanes of vectors, with masks where their paths differ."""
