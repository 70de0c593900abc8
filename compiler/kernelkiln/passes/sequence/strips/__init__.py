"""What the passes that take work through strips of rows have in common."""
