"""Linear systems, determinants and Cholesky's factorisation. docs/linalg.md has the methods."""

from kernelkiln.frontend.routines.linalg import determinants, powers, systems

_MODULES = (determinants, powers, systems)
"""Imported for what they register."""
