"""The hyperbolic functions and their inverses."""

from __future__ import annotations

import math

from kernelkiln.dialects.num import Num, fma, larger, select, smaller
from kernelkiln.mathlib import coefficients
from kernelkiln.mathlib.exponential import LN2, Reduced, exp_of_ordinary
from kernelkiln.mathlib.floats import copysign, format_of, horner, power_of_two, sqrt
from kernelkiln.mathlib.logarithm import log1p_of_pair
from kernelkiln.mathlib.pairs import ordered_two_sum, residual, two_sum
from kernelkiln.mathlib.registry import expansion

_TANH_SERIES_END = 0.625
_TANH_IS_ONE = 20.0
_DWARFS_ONE = 2.0**60
"""Adding 1 to this changes nothing in any type, and its square does not overflow."""


@expansion
def sinh(x: Num) -> Num:
    a = abs(x)
    return select(a >= format_of(x).epsilon, copysign(_sum_of_exponentials(a, -1), x), x)


@expansion
def cosh(x: Num) -> Num:
    return select(x.eq(x), _sum_of_exponentials(abs(x), 1), x)


@expansion
def tanh(x: Num) -> Num:
    a = abs(x)
    z = a * a
    near_zero = fma(a, z * horner(z, coefficients.TANH[x.element]), a)
    elsewhere = 1 - 2 / (exp_of_ordinary(2 * smaller(a, _TANH_IS_ONE)) + 1)
    return copysign(select(a >= _TANH_SERIES_END, elsewhere, near_zero), x)


@expansion
def arcsinh(x: Num) -> Num:
    a = abs(x)
    z = a * a
    result = _log1p_or_log_of_double(*ordered_two_sum(a, z / (1 + sqrt(1 + z))), a)
    return select(a < math.inf, copysign(result, x), x)


@expansion
def arccosh(x: Num) -> Num:
    t = x - 1
    square = fma(t, t, 2 * t)
    root = sqrt(square)
    root_low = residual(square, root, root) / larger(2 * root, format_of(x).epsilon)
    high, low = ordered_two_sum(root, t)
    result = _log1p_or_log_of_double(high, low + root_low, x)
    return select(x >= 1, select(x < math.inf, result, x), math.nan)


@expansion
def arctanh(x: Num) -> Num:
    a = abs(x)
    result = 0.5 * log1p_of_pair(*two_sum(2 * a, 2 * a * a / (1 - a)))
    return copysign(select(a < 1, result, select(a.eq(1), a * math.inf, math.nan)), x)


def _sum_of_exponentials(a: Num, sign: int) -> Num:
    """(exp(a) + sign * exp(-a)) / 2, by the addition theorem for k ln 2 + r.

    That needs no division, and nothing cancels near 0, where k is 0.
    """
    form = format_of(a)
    parts = Reduced.of(smaller(a, (form.bias + 2.25) * LN2))
    # Halved, as cosh(k ln 2) can overflow where the result does not.
    rising = power_of_two(parts.k - 2)
    falling = sign * power_of_two(-2 - smaller(parts.k, form.fraction_bits))
    (value, value_low), slope = ordered_two_sum(rising, falling), rising - falling
    r = parts.high + parts.low
    z = r * r
    odd = fma(r * z, horner(z, coefficients.SINH[a.element]), parts.low)
    even = z * horner(z, coefficients.COSH[a.element])
    return 2 * (fma(slope, parts.high, value) + fma(slope, odd, fma(value, even, value_low)))


def _log1p_or_log_of_double(high: Num, low: Num, x: Num) -> Num:
    """log(1 + high + low), or log(2 x) where `x` is so large that the pair may have overflowed."""
    is_huge = x > _DWARFS_ONE
    doublings = select(is_huge, x.like(1), 0)
    return log1p_of_pair(select(is_huge, x, high), select(is_huge, 0, low), doublings)
