"""The functions that make new arrays from shapes, numbers and lists."""
