"""The hyperbolic functions and their inverses."""

from __future__ import annotations

import math

from kernelkiln.dialects import scf
from kernelkiln.dialects.num import Num, fma, has, larger, select, smaller
from kernelkiln.ir.types import F32
from kernelkiln.mathlib import coefficients
from kernelkiln.mathlib.exponential import LN2, Reduced
from kernelkiln.mathlib.floats import (
    bits,
    copysign,
    format_of,
    horner,
    power_of_two,
    sqrt,
    with_sign_of,
)
from kernelkiln.mathlib.logarithm import log1p_of_pair
from kernelkiln.mathlib.pairs import ordered_two_sum, residual, two_sum
from kernelkiln.mathlib.registry import expansion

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
    a = smaller(x.like(_TANH_IS_ONE), abs(x))
    u = _half_expm1_of_double(a)
    # u / (1 + u), as a correction to a first guess, so that the quotient's roundings count little.
    # Just below 1 they can reach 2 ULP without FMA. No f32 does, but an f64 might.
    guess = smaller(a, 1) if x.element is F32 else select(a < 0.75, a, 1)
    return with_sign_of(guess - fma(guess, u, guess - u) / (1 + u), x)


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


def _half_expm1_of_double(a: Num) -> Num:
    """(exp(2 a) - 1) / 2 for a moderate `a`, which is k ln 2 / 2 + r."""
    form = format_of(a)
    shift = form.rounding_shift + form.bias
    shifted = fma(a, 2 / LN2, shift)
    k, scale = shifted - shift, (bits(shifted) << form.fraction_bits).bitcast(a.element)
    whole, series = fma(scale, 0.5, -0.5), coefficients.TANH[a.element]

    def in_one_step() -> list[Num]:
        r = fma(k, -LN2 / 2, a)
        return [fma(scale, fma(r * r, horner(r, series), r), whole)]

    def in_two_steps() -> list[Num]:
        high, low = fma(k, -form.ln2_high / 2, a), k * (-form.ln2_low / 2)
        r = high + low
        return [fma(scale, fma(r * r, horner(r, series), low), fma(scale, high, whole))]

    if a.element is not F32:
        return in_two_steps()[0]
    # The nearest f32 happens to have five more bits of ln 2.
    return scf.choose(has("fma"), in_one_step, in_two_steps)[0]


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
