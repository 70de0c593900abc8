"""The parts of `launch-scalar-code`: which scalar code a GPU runs, on which threads, and how."""
