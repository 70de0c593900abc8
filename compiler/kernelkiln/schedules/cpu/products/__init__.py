"""The micro-kernels of matrix products and convolutions."""
