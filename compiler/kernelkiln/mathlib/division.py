"""Division with a remainder. Floats give NumPy's values to the bit."""

from __future__ import annotations

import math

from kernelkiln.dialects import scf
from kernelkiln.dialects.num import Num, select, smaller
from kernelkiln.mathlib import integer
from kernelkiln.mathlib.floats import (
    copysign,
    format_of,
    nearest_integer,
    power_of_two,
    unless_done,
    unless_rare,
)
from kernelkiln.mathlib.pairs import residual
from kernelkiln.mathlib.registry import expansion
from kernelkiln.mathlib.representation import frexp, ldexp
from kernelkiln.mathlib.rounding import floor


@expansion
def fmod(a: Num, b: Num) -> Num:
    if a.element.kind != "f":
        return integer.fmod(a, b)
    form, x, y = format_of(a), abs(a), abs(b)
    takes_one_step = (x / y < 2.0 ** (form.fraction_bits - 1)) & (x + y < 2.0**form.bias)
    return copysign(unless_rare(~takes_one_step, _short_rest(x, y), lambda: _long_rest(x, y)), a)


@expansion
def remainder(a: Num, b: Num) -> Num:
    if a.element.kind != "f":
        return integer.remainder(a, b)
    rest = fmod(a, b)
    return copysign(select(_has_other_sign(rest, b), rest + b, rest), b)


@expansion
def floor_divide(a: Num, b: Num) -> Num:
    if a.element.kind != "f":
        return integer.floor_divide(a, b)
    rest = fmod(a, b)
    nearly_whole = (a - rest) / b
    nearly_whole = select(_has_other_sign(rest, b), nearly_whole - 1, nearly_whole)
    whole = floor(nearly_whole)
    whole = select(nearly_whole - whole > 0.5, whole + 1, whole)
    return select(b.eq(0), a / b, copysign(whole, a / b))


def _has_other_sign(rest: Num, b: Num) -> Num:
    return rest.ne(0) & ((rest < 0) ^ (b < 0))


def _short_rest(x: Num, y: Num) -> Num:
    """For positive numbers whose quotient has a fraction."""
    rest = residual(x, nearest_integer(x / y), y)
    return select(rest < 0, rest + y, rest)


def _long_rest(x: Num, y: Num) -> Num:
    """Long division of the fractions, with nearly a float's worth of bits in each digit."""
    form = format_of(x)
    (rest, exponent), (divisor, divisor_exponent) = frexp(x), frexp(y)
    digit_bits = form.fraction_bits - 2

    def next_digit(_: Num, state: list[Num]) -> list[Num]:
        rest, bits_left = state

        def divide() -> list[Num]:
            step = smaller(bits_left, digit_bits)
            return [_short_rest(rest * power_of_two(step), divisor), bits_left - digit_bits]

        return unless_done(bits_left >= 0, state, divide)

    widest_gap = 2 * form.bias + form.fraction_bits
    rest, _ = scf.fold(0, widest_gap, digit_bits, [rest, exponent - divisor_exponent], next_digit)
    result = select(x < y, x, ldexp(rest, divisor_exponent))
    return select((x < math.inf) & (y > 0), result, math.nan)
