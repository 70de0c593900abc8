"""`np.fft`. The arithmetic is in `compose/fourier/`."""

from kernelkiln.frontend.routines.fft import frequencies, transforms

_MODULES = (frequencies, transforms)
"""Imported for what they register."""
