"""Gathers the complex expansions. They may use any real `math` op: `expand-math` comes later."""

from kernelkiln.mathlib.complex import algebra, exponential, inverse, logarithm
from kernelkiln.mathlib.complex.numbers import COMPLEX_EXPANSIONS

__all__ = [
    "COMPLEX_EXPANSIONS", "algebra", "exponential", "inverse",
    "logarithm",
]  # fmt: skip
