"""Branches and loops on run-time values, and the variables that they pass on."""
