"""What each thread of a GPU does, and the host code that sizes the grid."""
