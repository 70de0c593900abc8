"""The error function."""

from __future__ import annotations

from kernelkiln.dialects.num import Num, fma, select, smaller
from kernelkiln.ir.types import F32, F64
from kernelkiln.mathlib import coefficients
from kernelkiln.mathlib.exponential import exp_of_ordinary
from kernelkiln.mathlib.floats import copysign, horner
from kernelkiln.mathlib.registry import expansion

_ROUNDS_TO_ONE = {F32: 4.0, F64: 6.0}


@expansion
def erf(x: Num) -> Num:
    a = abs(x)
    near_zero = fma(a, horner(a * a, coefficients.ERF_NEAR_ZERO[x.element]), a)
    log_of_tail = horner(
        smaller(a, _ROUNDS_TO_ONE[x.element]) - 1, coefficients.ERF_TAIL[x.element]
    )
    return copysign(select(a >= 1, 1 - exp_of_ordinary(log_of_tail), near_zero), x)
