"""What is timed. Each formula is written once: NumPy, JAX and torch.compile run these too."""
