"""The one CHLO function that `mathlib` lacks, since NumPy has no name for it."""

from __future__ import annotations

import math
from collections.abc import Sequence

from kernelkiln.dialects.num import Num, apply, select

# The asymptotic series stops converging at a term of about exp(-2x): below an f64's last bit here.
_CROSSOVER = 19
_POWER_SERIES = [1 / (math.factorial(k) * math.factorial(k + 1)) for k in range(36)]
_ASYMPTOTIC_SERIES = [
    math.prod((2 * j - 1) ** 2 - 4 for j in range(1, k + 1)) / (math.factorial(k) * 8**k)
    for k in range(32)
]


def bessel_i1e(x: Num) -> Num:
    """exp(-|x|) I1(x), in f64."""
    size = abs(x)
    half = size * 0.5
    near = half * _polynomial(half * half, _POWER_SERIES) * apply("math.exp", -size)
    root = apply("arith.sqrt", size) * math.sqrt(math.tau)
    far = _polynomial(1 / size, _ASYMPTOTIC_SERIES) / root
    return apply("arith.copysign", select(size < _CROSSOVER, near, far), x)


def _polynomial(x: Num, coefficients: Sequence[float]) -> Num:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total
