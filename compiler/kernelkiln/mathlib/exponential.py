"""The exponentials. Each splits off a power of two, and takes a polynomial of the rest."""

from __future__ import annotations

import math
from dataclasses import dataclass

from kernelkiln.dialects.num import Num, fma, select
from kernelkiln.mathlib import coefficients
from kernelkiln.mathlib.floats import bits, clamp, format_of, horner, power_of_two, unless_rare
from kernelkiln.mathlib.pairs import ordered_two_sum
from kernelkiln.mathlib.registry import expansion

LN2 = math.log(2)


@dataclass(frozen=True)
class Reduced:
    """x = k ln 2 + high + low, where `high` is exact and about ln 2 / 2 at most."""

    k: Num
    high: Num
    low: Num
    k_bits: Num
    """An integer whose low bits hold k."""

    @staticmethod
    def of(x: Num) -> Reduced:
        form = format_of(x)
        shifted = fma(x, 1 / LN2, form.rounding_shift)
        k = shifted - form.rounding_shift
        return Reduced(k, fma(k, -form.ln2_high, x), k * -form.ln2_low, bits(shifted))


@expansion
def exp(x: Num) -> Num:
    return _scale_anywhere(*_power_and_exponent(x), x, LN2)


@expansion
def exp2(x: Num) -> Num:
    shift = format_of(x).rounding_shift
    shifted = x + shift
    power = horner(x - (shifted - shift), (1, *coefficients.EXP2[x.element]))
    return _scale_anywhere(power, bits(shifted), x, 1)


@expansion
def expm1(x: Num) -> Num:
    form = format_of(x)
    parts = Reduced.of(clamp(x, -(form.fraction_bits + 4) * LN2, (form.bias + 1.25) * LN2))
    # Halved, as 2^k itself can overflow where the result does not.
    half = power_of_two(parts.k - 1)
    leading = fma(half, parts.high, half - 0.5)
    result = 2 * fma(half, _beyond_first_terms(parts.high, parts.low), leading)
    return select(abs(x) >= form.epsilon / 4, result, x)


def exp_of_ordinary(x: Num) -> Num:
    """For an `x` whose exponential is known to be a normal number."""
    return _scale(*_power_and_exponent(x))


def exp_of_pair(high: Num, low: Num) -> Num:
    """Off by little more than its last rounding, so that an exact power comes out exact."""
    parts = Reduced.of(high)
    leading, lost = ordered_two_sum(1, parts.high)
    power = leading + (lost + _beyond_first_terms(parts.high, parts.low + low))
    return _scale_anywhere(power, parts.k_bits, high, LN2)


def _power_and_exponent(x: Num) -> tuple[Num, Num]:
    parts = Reduced.of(x)
    r = fma(parts.k, -format_of(x).ln2_low, parts.high)
    return horner(r, (1, 1, *coefficients.EXP[x.element])), parts.k_bits


def _beyond_first_terms(high: Num, low: Num) -> Num:
    """exp(high + low) - 1 - high."""
    r = high + low
    return fma(r * r, horner(r, coefficients.EXPM1[r.element]), low)


def _scale(x: Num, exponent: Num) -> Num:
    return (bits(x) + (exponent << format_of(x).fraction_bits)).bitcast(x.element)


def _scale_anywhere(power: Num, exponent: Num, x: Num, doubling: float) -> Num:
    """power * 2^exponent, for the function of `x` that doubles when `x` grows by `doubling`."""
    form = format_of(x)

    def near_the_limits() -> Num:
        # Scaling in two steps lets the multiplier round denormals, and overflow to infinity.
        half = form.bias // 2
        is_negative = x < 0
        moved = exponent + select(is_negative, exponent.like(half), -half)
        scaled = _scale(power, moved) * select(is_negative, x.like(2.0**-half), 2.0**half)
        limit = (form.bias + form.fraction_bits + 2) * doubling
        return select(abs(x) < limit, scaled, select(is_negative, 0, x + math.inf))

    is_ordinary = abs(x) < (form.bias - 2) * doubling
    return unless_rare(~is_ordinary, _scale(power, exponent), near_the_limits)
