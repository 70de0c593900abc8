"""The functions that take a float apart, put one together, or step to the next. All are exact."""

from __future__ import annotations

import math

from kernelkiln.dialects.num import Num, select
from kernelkiln.ir.types import I32
from kernelkiln.mathlib.basic import isfinite, isnan
from kernelkiln.mathlib.floats import bits, clamp, format_of, nearest_integer, power_of_two
from kernelkiln.mathlib.pairs import Pair
from kernelkiln.mathlib.registry import expansion


def frexp(x: Num) -> Pair:
    """A fraction from 1/2 up to 1, and its exponent. Zero, infinity and NaN stay, with 0."""
    form = format_of(x)
    is_denormal = abs(x) < form.smallest_normal
    normal = select(is_denormal, x * (1 / form.epsilon), x)
    shift = (bits(abs(normal)) >> form.fraction_bits) - (form.bias - 1)
    fraction = (bits(normal) - (shift << form.fraction_bits)).bitcast(x.element)
    exponent = shift.to(I32).to(x.element) - select(is_denormal, x.like(form.fraction_bits), 0)
    is_ordinary = isfinite(x) & x.ne(0)
    return select(is_ordinary, fraction, x), select(is_ordinary, exponent, 0)


@expansion
def frexp_fraction(x: Num) -> Num:
    return frexp(x)[0]


@expansion
def frexp_exponent(x: Num) -> Num:
    return frexp(x)[1]


@expansion
def ldexp(x: Num, exponent: Num) -> Num:
    form = format_of(x)
    fraction, own = frexp(x)
    limit = form.bias + form.fraction_bits + 2
    total = clamp(own + exponent, -limit, limit)
    # The first product is exact, so a denormal result is rounded only once.
    half = nearest_integer(0.5 * total)
    return fraction * power_of_two(half) * power_of_two(total - half)


@expansion
def nextafter(x: Num, toward: Num) -> Num:
    own, target = bits(x), bits(toward)
    from_zero = (target & -(1 << (x.element.bits - 1))) | 1
    stepped = select(x.eq(0), from_zero, select((x < toward) ^ (own < 0), own + 1, own - 1))
    result = select(x.eq(toward), toward, stepped.bitcast(x.element))
    return select(isnan(x) | isnan(toward), math.nan, result)


@expansion
def spacing(x: Num) -> Num:
    """The step away from zero. From either zero it is positive."""
    return select(isfinite(x), (bits(x + 0) + 1).bitcast(x.element) - x, math.nan)
