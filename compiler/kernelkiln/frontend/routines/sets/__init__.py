"""Searches, histograms, order statistics, sets, and edits whose sizes depend on the data."""

from kernelkiln.frontend.routines.sets import (
    editing,
    histograms,
    interpolation,
    membership,
    ordering,
    quantiles,
    searching,
    unique,
)

_MODULES = (editing, histograms, interpolation, membership, ordering, quantiles, searching, unique)
"""Imported for what they register."""
