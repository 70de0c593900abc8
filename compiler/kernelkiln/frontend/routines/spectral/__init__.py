"""QR, eigenvalues, singular values, and all that rests on them.

As in NumPy, everything is computed in f64 or c128. A work array holds a matrix's columns as its
rows, so that the inner loops walk through neighbouring elements.
"""

from kernelkiln.frontend.routines.spectral import decompositions, least_squares, norms, polynomials

_MODULES = (decompositions, least_squares, norms, polynomials)
"""Imported for what they register."""
