"""Gathers the complex expansions. They may use any real `math` op: `expand-math` comes later."""

from kernelkiln.mathlib import complex_algebra
from kernelkiln.mathlib.complex_numbers import COMPLEX_EXPANSIONS

__all__ = ["COMPLEX_EXPANSIONS", "complex_algebra"]
