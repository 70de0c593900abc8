"""Routines that arrange, index, fill and map arrays."""

from kernelkiln.frontend.routines.arrays import bits, choices, indices, mapping, shapes, standard

_MODULES = (bits, choices, indices, mapping, shapes, standard)
"""Imported for what they register."""
