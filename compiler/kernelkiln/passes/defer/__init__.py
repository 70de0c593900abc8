"""Puts the variants that are compiled at their first call into text."""
