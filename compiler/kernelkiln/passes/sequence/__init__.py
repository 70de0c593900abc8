"""Bufferization: gives tensors their buffers, and makes the host program."""
