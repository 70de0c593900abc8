"""The `math` ops, written once in primitives for every target. No kernel calls libm.

The functions here work on scalars; the schedules turn them into vector code. They must meet their
bounds with and without FMA, and must be safe on any input, since unused lanes compute too.
"""

# Importing a module registers its functions.
from kernelkiln.mathlib import (  # noqa: F401
    basic,
    division,
    error_function,
    exponential,
    gamma,
    hyperbolic,
    integer,
    inverse_trigonometric,
    logarithm,
    power,
    representation,
    rounding,
    trigonometric,
    zeta,
)
from kernelkiln.mathlib.registry import EXPANSIONS

__all__ = ["EXPANSIONS"]
