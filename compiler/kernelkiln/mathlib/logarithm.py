"""The logarithms. Each writes its argument as (1 + f) 2^k, with 1 + f within a factor √2 of 1."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from kernelkiln.dialects import scf
from kernelkiln.dialects.num import Num, Operand, fma, larger, select, smaller
from kernelkiln.ir.types import F32
from kernelkiln.mathlib import coefficients
from kernelkiln.mathlib.exponential import LN2, exp_as_pair
from kernelkiln.mathlib.floats import (
    bits,
    format_of,
    horner,
    is_outside,
    unless_rare,
    unsigned,
    upper_half,
    with_sign_of,
)
from kernelkiln.mathlib.pairs import Pair, ordered_two_sum, residual, two_product, two_sum
from kernelkiln.mathlib.registry import expansion


@expansion
def log(x: Num) -> Num:
    if x.element is not F32:
        return careful_log(x)
    k, f = _split_any(x)
    # The nearest f32 happens to have five more bits of ln 2, so one part will do.
    return fma(k, LN2, _beyond_first_term(f, f))


@expansion
def log2(x: Num) -> Num:
    k, f = _split_any(x)
    return _in_base(k, k, x.like(0), f, coefficients.LOG2_E[x.element])


@expansion
def log10(x: Num) -> Num:
    k, f = _split_any(x)
    high, low = coefficients.LOG10_2[x.element]
    return _in_base(k, k * high, k * low, f, coefficients.LOG10_E[x.element])


@expansion
def log1p(x: Num) -> Num:
    def special() -> Num:
        return select(x.eq(-1), -math.inf, select(x < 0, math.nan, x))

    is_special = is_outside(1 + x, format_of(x).smallest_normal)
    return unless_rare(is_special, with_sign_of(log1p_of_pair(x), x), special)


@expansion
def logaddexp(a: Num, b: Num) -> Num:
    def of_finite(top: Num, gap: Num, gap_low: Num) -> Num:
        form = format_of(top)
        k, f, lost = _split_one_plus(*exp_as_pair(gap, gap_low))
        high, low = two_sum(top, fma(k, form.ln2_high, f))
        return high + _beyond_first_term(f, fma(k, form.ln2_low, lost) + low)

    return _log_of_sum(a, b, of_finite)


@expansion
def logaddexp2(a: Num, b: Num) -> Num:
    def of_finite(top: Num, gap: Num, gap_low: Num) -> Num:
        ln2, ln2_low = coefficients.LN2[top.element]
        high, low = two_product(gap, ln2)
        ratio = exp_as_pair(high, fma(gap, ln2_low, fma(gap_low, ln2, low)))
        k, f, lost = _split_one_plus(*ratio)
        factor, factor_low = coefficients.LOG2_E[top.element]
        upper = upper_half(f + lost)
        rest = _beyond_first_term(f, (f - upper) + lost) * (factor + factor_low)
        excess, excess_low = ordered_two_sum(k, upper * factor)
        high, low = two_sum(top, excess)
        return high + (fma(upper, factor_low, rest) + (low + excess_low))

    return _log_of_sum(a, b, of_finite)


def careful_log(x: Num) -> Num:
    """A little nearer than `log`, for where other terms will cancel most of it."""
    return _natural(*_split_any(x))


def log1p_of_pair(high: Num, low: Num | None = None, doublings: Operand | None = None) -> Num:
    """log(1 + high + low) + doublings * ln 2, for a finite `high` above -1."""
    k, f, lost = _split_one_plus(high, low)
    return _natural(k if doublings is None else k + doublings, f, lost)


def log_as_pair(x: Num) -> Pair:
    """With a dozen bits more than its type holds, for a finite `x` above 0.

    log(1 + f) = 2 s + s³ (2/3 + ...), where s = f / (2 + f).
    """
    form = format_of(x)
    k, f = _split_any(x)
    divisor, divisor_low = ordered_two_sum(2, f)
    inverse = 1 / divisor
    s = f * inverse
    s_low = fma(-s, divisor_low, residual(f, s, divisor)) * inverse
    z, z_low = two_product(s, s)
    cube, cube_low = two_product(z, s)
    first, first_low = coefficients.TWO_THIRDS[x.element]
    series = horner(z, (first_low, *coefficients.LOG_PAIR[x.element]))
    series, series_low = ordered_two_sum(first, series)
    rest, rest_low = two_product(cube, series)
    rest_low = fma(fma(z_low, s, cube_low), series, fma(cube, series_low, rest_low))
    fraction, fraction_low = ordered_two_sum(2 * s, rest)
    high, low = ordered_two_sum(k * form.ln2_high, fraction)
    small = fma(s_low, horner(z, (2, 2, 2)), rest_low) + fraction_low
    return high, fma(k, form.ln2_low, low + small)


def _split(x: Num) -> Pair:
    """k and f of a normal number."""
    form, start = format_of(x), bits(x.like(math.sqrt(0.5)))
    moved = bits(x) - start
    if x.element is F32:
        k = (moved >> form.fraction_bits).to(F32)
    else:
        # AVX2 can neither convert a 64-bit integer nor shift it with its sign.
        biased = unsigned(moved + bits(x.like(1))) >> form.fraction_bits
        shifted = biased.bitcast(form.integer) | bits(x.like(form.rounding_shift))
        k = shifted.bitcast(x.element) - (form.rounding_shift + form.bias)
    return k, ((moved & ((1 << form.fraction_bits) - 1)) + start).bitcast(x.element) - 1


def _split_one_plus(high: Num, low: Num | None = None) -> tuple[Num, Num, Num]:
    """k and f of 1 + high + low, and what rounding that sum takes from its logarithm."""
    rounded = 1 + high
    lost = high - (rounded - 1)
    return *_split(rounded), (lost if low is None else lost + low) / rounded


def _split_any(x: Num) -> Pair:
    """Where the logarithm is not finite, k is that logarithm."""

    def denormal_or_special() -> Pair:
        form = format_of(x)
        k, f = _split(x * (1 / form.epsilon))
        special = select(x.eq(0), -math.inf, select(x < 0, math.nan, x))
        return select((x > 0) & (x < 1), k - form.fraction_bits, special), f

    usual, is_rare = _split(x), is_outside(x, format_of(x).smallest_normal)
    k, f = scf.choose(is_rare, denormal_or_special, lambda: usual, rare=True)
    return k, f


def _natural(k: Num, f: Num, extra: Num | None = None) -> Num:
    form = format_of(f)
    small = k * form.ln2_low if extra is None else fma(k, form.ln2_low, extra)
    return fma(k, form.ln2_high, f + _beyond_first_term(f, small))


def _in_base(k: Num, whole: Num, whole_low: Num, f: Num, log_of_e: Sequence[float]) -> Num:
    """whole + whole_low + log(1 + f) log_of_e, in about one rounding: log10(1000) must be 3."""
    factor, factor_low = log_of_e
    upper = upper_half(f)
    high, low = ordered_two_sum(whole, upper * factor)
    rest = fma(_beyond_first_term(f, f - upper), factor + factor_low, fma(upper, factor_low, low))
    return select(abs(k) < math.inf, high + (rest + whole_low), k)


def _beyond_first_term(f: Num, extra: Num) -> Num:
    """log(1 + f) - f + extra."""
    # A division is cheaper than the terms that it saves: log(1 + f) = 2 atanh(s), 2 s = f - s f.
    s = f / (2 + f)
    z = s * s
    return fma(s, fma(z, horner(z, coefficients.LOG[f.element]), -f), extra)


def _log_of_sum(a: Num, b: Num, of_finite: Callable[[Num, Num, Num], Num]) -> Num:
    """`of_finite` gets the larger operand, and as a pair the other one less that."""
    # In these orders, so that either NaN reaches the gap.
    top, bottom = larger(a, b), smaller(b, a)
    gap, gap_low = two_sum(bottom, -top)
    form = format_of(a)

    def far_apart() -> Num:
        return select(bottom.eq(bottom), top + 0, bottom)

    is_far = ~(gap > -(form.bias + form.fraction_bits + 4))
    return unless_rare(is_far, of_finite(top, gap, gap_low), far_apart)
