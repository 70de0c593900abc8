"""`exp`, and the functions that rest on it."""

from __future__ import annotations

import math

from kernelkiln.dialects.num import Num, fma, select, smaller
from kernelkiln.mathlib import coefficients
from kernelkiln.mathlib.floats import bits, copysign, format_of, horner, unless_rare
from kernelkiln.mathlib.registry import expansion

_TANH_SERIES_END = 0.625
_TANH_IS_ONE = 20.0


@expansion
def exp(x: Num) -> Num:
    form = format_of(x)
    power, exponent = _reduce(x)

    def near_the_limits() -> Num:
        # Scaling in two steps lets the multiplier round denormals, and overflow to infinity.
        half = form.bias // 2
        is_negative = x < 0
        moved = exponent + select(is_negative, exponent.like(half), -half)
        scaled = _scale(power, moved) * select(is_negative, x.like(2.0**-half), 2.0**half)
        limit = (form.bias + form.fraction_bits + 2) * math.log(2)
        return select(abs(x) < limit, scaled, select(is_negative, 0, x + math.inf))

    is_ordinary = abs(x) < (form.bias - 2) * math.log(2)
    return unless_rare(~is_ordinary, _scale(power, exponent), near_the_limits)


def exp_of_ordinary(x: Num) -> Num:
    """For an `x` whose exponential is known to be a normal number."""
    return _scale(*_reduce(x))


def _reduce(x: Num) -> tuple[Num, Num]:
    """exp(x) = power * 2^k. Only the low bits of the second result hold k."""
    form = format_of(x)
    shifted = fma(x, 1 / math.log(2), form.rounding_shift)
    k = shifted - form.rounding_shift
    r = fma(k, -form.ln2_low, fma(k, -form.ln2_high, x))
    return horner(r, (1, 1, *coefficients.EXP[x.element])), bits(shifted)


def _scale(x: Num, exponent: Num) -> Num:
    return (bits(x) + (exponent << format_of(x).fraction_bits)).bitcast(x.element)


@expansion
def tanh(x: Num) -> Num:
    a = abs(x)
    z = a * a
    near_zero = fma(a, z * horner(z, coefficients.TANH[x.element]), a)
    elsewhere = 1 - 2 / (exp_of_ordinary(2 * smaller(a, _TANH_IS_ONE)) + 1)
    return copysign(select(a >= _TANH_SERIES_END, elsewhere, near_zero), x)
