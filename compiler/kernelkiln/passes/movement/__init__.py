"""Passes that spare the copies of rolls, pads, concatenations and reshapes, on the CPU."""
