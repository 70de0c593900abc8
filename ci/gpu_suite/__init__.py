"""The parts of ci/gpu.py. None of them imports kernelkiln."""
