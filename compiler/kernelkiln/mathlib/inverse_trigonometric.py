"""The inverse sine, cosine and tangent. Each is a multiple of π/2 plus an odd series."""

from __future__ import annotations

from kernelkiln.dialects.num import Num, fma, larger, select, smaller
from kernelkiln.mathlib import coefficients
from kernelkiln.mathlib.basic import signbit
from kernelkiln.mathlib.floats import copysign, horner, sqrt, unless_rare, with_sign_of
from kernelkiln.mathlib.pairs import Pair, ordered_two_sum
from kernelkiln.mathlib.registry import expansion


@expansion
def arcsin(x: Num) -> Num:
    is_steep, (t, series) = abs(x) > 0.5, _arcsine_series(abs(x))
    quarters = select(is_steep, x.like(1), 0)
    return with_sign_of(_quarter_turns_plus(quarters, select(is_steep, -2 * t, abs(x)), series), x)


@expansion
def arccos(x: Num) -> Num:
    is_steep, (t, series) = abs(x) > 0.5, _arcsine_series(abs(x))
    quarters = select(is_steep, 1 - copysign(1, x), 1)
    return _quarter_turns_plus(quarters, select(is_steep, copysign(2 * t, x), -x), series)


@expansion
def arctan(x: Num) -> Num:
    a = abs(x)
    is_steep = a > 1
    return copysign(_arctangent(select(is_steep, x.like(1), 0), select(is_steep, -1 / a, a)), x)


@expansion
def arctan2(y: Num, x: Num) -> Num:
    rise, run = abs(y), abs(x)
    is_steep, is_left = rise > run, signbit(x)
    # In these orders, so that either NaN comes through.
    slope = smaller(rise, run) / larger(run, rise)
    # Two zeros or two infinities have an angle, but no quotient.
    slope = unless_rare(rise.eq(run), slope, lambda: select(run.eq(0), run, 1))
    quarters = select(is_steep, 1, select(is_left, x.like(2), 0))
    return with_sign_of(_arctangent(quarters, select(is_steep ^ is_left, -slope, slope)), y)


def _arcsine_series(a: Num) -> Pair:
    """sin(arccos(a) / 2), and arcsin(t) / t - 1, where t is the smaller of that and `a`."""
    square = fma(a, -0.5, 0.5)
    z = smaller(a * a, square)
    return sqrt(square), z * horner(z, coefficients.ARCSIN[a.element])


def _arctangent(quarters: Num, t: Num) -> Num:
    z = t * t
    return _quarter_turns_plus(quarters, t, z * horner(z, coefficients.ARCTAN[t.element]))


def _quarter_turns_plus(quarters: Num, t: Num, series: Num) -> Num:
    """quarters * π/2 + t * (1 + series), for 0, 1 or 2 quarters."""
    first, second, _ = coefficients.HALF_PI[t.element]
    high, low = ordered_two_sum(quarters * first, t)
    return high + fma(t, series, fma(quarters, second, low))
