"""Library functions that are written in the kernels' own language, on NumPy's simpler ones.

Every function in this folder is read as a spec's are, so it may loop and branch on run-time values.
"""

from kernelkiln.frontend.routines import linalg, polynomials

_FAMILIES = (linalg, polynomials)
"""Imported for what they register."""
