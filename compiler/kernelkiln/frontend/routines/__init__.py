"""Library functions that are written in the kernels' own language, on NumPy's simpler ones.

Every function in this folder is read as a spec's are, so it may loop and branch on run-time values.
"""

from kernelkiln.frontend.routines import (
    arrays,
    calculus,
    covariance,
    fft,
    linalg,
    polynomial_classes,
    polynomials,
    series,
    sets,
    spectral,
    windows,
)

_FAMILIES = (
    arrays,
    calculus,
    covariance,
    fft,
    linalg,
    polynomial_classes,
    polynomials,
    series,
    sets,
    spectral,
    windows,
)
"""Imported for what they register."""
