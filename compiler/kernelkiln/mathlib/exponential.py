"""The exponentials. Each splits off a power of two, and takes a polynomial of the rest."""

from __future__ import annotations

import math
from dataclasses import dataclass

from kernelkiln.dialects import scf
from kernelkiln.dialects.num import Num, fma, select
from kernelkiln.mathlib import coefficients
from kernelkiln.mathlib.floats import (
    bits,
    clamp_keeping_nan,
    format_of,
    horner,
    power_of_two,
    unless_rare,
    unsigned,
    with_sign_of,
)
from kernelkiln.mathlib.pairs import Pair, ordered_two_sum
from kernelkiln.mathlib.registry import expansion

LN2 = math.log(2)


@dataclass(frozen=True)
class Reduced:
    """x = k ln 2 + high + low, where `high` is exact and about ln 2 / 2 at most."""

    k: Num
    high: Num
    low: Num
    shifted: Num
    """k plus `rounding_shift`, and plus the offset that was asked for."""

    @staticmethod
    def of(x: Num, offset: int = 0) -> Reduced:
        form = format_of(x)
        shifted = fma(x, 1 / LN2, form.rounding_shift + offset)
        k = shifted - (form.rounding_shift + offset)
        return Reduced(k, fma(k, -form.ln2_high, x), k * -form.ln2_low, shifted)


@expansion
def exp(x: Num) -> Num:
    parts = Reduced.of(x)
    r = fma(parts.k, -format_of(x).ln2_low, parts.high)
    power = horner(r, (1, 1, *coefficients.EXP[x.element]))
    return _scale_anywhere(power, parts.shifted)


@expansion
def exp2(x: Num) -> Num:
    shift = format_of(x).rounding_shift
    shifted = x + shift
    power = horner(x - (shifted - shift), (1, *coefficients.EXP2[x.element]))
    return _scale_anywhere(power, shifted)


@expansion
def expm1(x: Num) -> Num:
    form = format_of(x)
    bounded = clamp_keeping_nan(x, -(form.fraction_bits + 4) * LN2, (form.bias + 1.25) * LN2)
    # Halved, as 2^k itself can overflow where the result does not.
    parts = Reduced.of(bounded, form.bias - 1)
    half = (bits(parts.shifted) << form.fraction_bits).bitcast(x.element)
    leading = fma(half, parts.high, half - 0.5)
    return with_sign_of(2 * fma(half, _beyond_first_terms(parts.high, parts.low), leading), x)


def exp_of_pair(high: Num, low: Num) -> Num:
    """Off by little more than its last rounding, so that an exact power comes out exact."""
    return exp_as_pair(high, low)[0]


def exp_as_pair(high: Num, low: Num) -> Pair:
    """The low part is 0 where the high one is denormal."""
    parts, form = Reduced.of(high), format_of(high)
    leading, lost = ordered_two_sum(1, parts.high)
    power, lost = ordered_two_sum(leading, lost + _beyond_first_terms(parts.high, parts.low + low))
    scale = select(parts.k > -form.bias, power_of_two(parts.k), 0)
    return _scale_anywhere(power, parts.shifted), lost * scale


def _beyond_first_terms(high: Num, low: Num) -> Num:
    """exp(high + low) - 1 - high."""
    r = high + low
    return fma(r * r, horner(r, coefficients.EXPM1[r.element]), low)


def _scale(x: Num, exponent: Num) -> Num:
    return (bits(x) + (exponent << format_of(x).fraction_bits)).bitcast(x.element)


def _scale_anywhere(power: Num, shifted: Num) -> Num:
    """power * 2^k, given k + `rounding_shift`. Testing that, and not x, frees a register."""
    form, k_bits = format_of(power), bits(shifted)
    zero, reach = form.rounding_shift, form.bias - 2
    is_extreme = unsigned(k_bits - bits(power.like(zero - reach))) > 2 * reach
    limit = form.bias + form.fraction_bits + 2

    def near_the_limits() -> Num:
        # Scaling in two steps lets the multiplier round denormals, and overflow to infinity.
        half = form.bias // 2
        is_negative = shifted < zero
        moved = k_bits + select(is_negative, k_bits.like(half), -half)
        scaled = _scale(power, moved) * select(is_negative, power.like(2.0**-half), 2.0**half)
        return select(shifted < zero + limit, scaled, shifted + math.inf)

    def extreme() -> Num:
        # Masks make many results vanish, so those go no further.
        return unless_rare(is_extreme & ~(shifted <= zero - limit), power.like(0), near_the_limits)

    # Scaled within the branch, so that no register holds a result that may not be wanted.
    (scaled,) = scf.choose(
        is_extreme, lambda: [extreme()], lambda: [_scale(power, k_bits)], rare=True
    )
    return scaled
