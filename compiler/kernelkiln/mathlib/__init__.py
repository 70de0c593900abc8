"""The `math` ops, written once in primitives for every target. No kernel calls libm.

The functions here work on scalars; the schedules turn them into vector code. They must meet their
bounds with and without FMA, and must be safe on any input, since unused lanes compute too.
"""

from kernelkiln.mathlib import basic, error_function, exponential, integer, logarithm, rounding
from kernelkiln.mathlib.registry import EXPANSIONS

__all__ = [
    "EXPANSIONS", "basic", "error_function", "exponential", "integer", "logarithm", "rounding",
]  # fmt: skip
