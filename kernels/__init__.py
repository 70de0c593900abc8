"""The specs of the two libraries that the repository ships."""
