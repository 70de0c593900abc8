"""The error function, its complement and its inverse."""

from __future__ import annotations

import math

from kernelkiln.dialects.num import Num, fma, select, smaller
from kernelkiln.ir.types import F32, F64
from kernelkiln.mathlib import coefficients
from kernelkiln.mathlib.exponential import exp_of_pair
from kernelkiln.mathlib.floats import horner, sqrt, unless_rare, with_sign_of
from kernelkiln.mathlib.logarithm import log
from kernelkiln.mathlib.pairs import two_product
from kernelkiln.mathlib.registry import expansion

_ERF_TAIL_START = 0.875
ERF_ROUNDS_TO_ONE = {F32: 4.0, F64: 6.0}
_ERFC_VANISHES = {F32: 10.5, F64: 27.5}
_ERFC_CENTRE = {F32: 2.0, F64: 3.0}
_ERFINV_TAIL_START = 6.0
_ERFINV_TAIL_CENTRE = {F32: 3.25, F64: 4.25}


@expansion
def erf(x: Num) -> Num:
    a = abs(x)
    near_zero = fma(a, horner(a * a, coefficients.ERF_NEAR_ZERO[x.element]), a)
    # The fourth root of erfc falls gently enough for a polynomial.
    t = smaller(a, ERF_ROUNDS_TO_ONE[x.element]) - _ERF_TAIL_START
    root = horner(t, coefficients.ERF_TAIL[x.element])
    square = root * root
    return with_sign_of(select(a >= _ERF_TAIL_START, fma(-square, square, 1), near_zero), x)


@expansion
def erfc(x: Num) -> Num:
    a, centre = smaller(abs(x), _ERFC_VANISHES[x.element]), _ERFC_CENTRE[x.element]
    # erfc(a) exp(a²) (1 + 2a) stays near 1, and is smooth in this variable all the way to infinity.
    # It is (a - centre) / (a + centre), in a form that rounds only once near 0, where that matters.
    excess = horner(fma(a / (a + centre), 2, -1), coefficients.ERFC[x.element])
    falloff = exp_of_pair(*two_product(a, -a)) / fma(a, 2, 1)
    tail = fma(falloff, excess, falloff)
    return select(x > 0, tail, select(x < 0, 2 - tail, x + 1))


@expansion
def erfinv(y: Num) -> Num:
    """In Giles's variable w = -log(1 - y²), erfinv(y) / y is nearly a straight line."""
    w = -log((1 - y) * (1 + y))

    def in_the_tail() -> Num:
        t = sqrt(w) - _ERFINV_TAIL_CENTRE[y.element]
        return select(w < math.inf, horner(t, coefficients.ERFINV_TAIL[y.element]), w)

    central = horner(w - _ERFINV_TAIL_START / 2, coefficients.ERFINV[y.element])
    return y * unless_rare(w > _ERFINV_TAIL_START, central, in_the_tail)
