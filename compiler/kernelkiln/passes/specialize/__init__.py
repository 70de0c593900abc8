"""Chooses the cases of a dispatch that get code of their own."""
