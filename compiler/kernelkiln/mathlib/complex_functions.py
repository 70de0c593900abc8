"""Gathers the complex expansions. They may use any real `math` op: `expand-math` comes later."""

from kernelkiln.mathlib import (
    complex_algebra,
    complex_exponential,
    complex_inverse,
    complex_logarithm,
)
from kernelkiln.mathlib.complex_numbers import COMPLEX_EXPANSIONS

__all__ = [
    "COMPLEX_EXPANSIONS", "complex_algebra", "complex_exponential", "complex_inverse",
    "complex_logarithm",
]  # fmt: skip
