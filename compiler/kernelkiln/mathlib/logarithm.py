"""The logarithms. Each writes its argument as (1 + f) 2^k, with 1 + f within a factor √2 of 1."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from kernelkiln.dialects import scf
from kernelkiln.dialects.num import Num, Operand, fma, larger, select
from kernelkiln.ir.types import F32, I32
from kernelkiln.mathlib import coefficients
from kernelkiln.mathlib.exponential import LN2, exp, exp2
from kernelkiln.mathlib.floats import bits, copysign, format_of, horner, unless_rare, upper_half
from kernelkiln.mathlib.pairs import Pair, ordered_two_sum, residual, two_product, two_sum
from kernelkiln.mathlib.registry import expansion


@expansion
def log(x: Num) -> Num:
    return _natural(*_split_any(x))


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

    return unless_rare(~((x > -1) & (x < math.inf)), copysign(log1p_of_pair(x), x), special)


@expansion
def logaddexp(a: Num, b: Num) -> Num:
    return _log_of_sum(a, b, exp, LN2)


@expansion
def logaddexp2(a: Num, b: Num) -> Num:
    return _log_of_sum(a, b, exp2, 1)


def log1p_of_pair(high: Num, low: Num | None = None, doublings: Operand | None = None) -> Num:
    """log(1 + high + low) + doublings * ln 2, for a finite `high` above -1."""
    form = format_of(high)
    k, _ = _split(1 + high)
    shift = _exponent(1 + high) << form.fraction_bits
    # Four times too large at first, as 2^-k itself can be denormal.
    scale = (bits(high.like(4)) - shift).bitcast(high.element) * 0.25
    f, lost = ordered_two_sum(scale - 1, (bits(high) - shift).bitcast(high.element))
    lost = lost if low is None else fma(low, scale, lost)
    return _natural(k if doublings is None else k + doublings, f, fma(-f, lost, lost))


def log_as_pair(x: Num) -> Pair:
    """With a dozen bits more than its type holds, for a finite `x` above 0.

    log(1 + f) = 2 s + s³ (2/3 + ...), where s = f / (2 + f).
    """
    form = format_of(x)
    k, f = _split_positive(x)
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


def _exponent(x: Num) -> Num:
    return (bits(x) - bits(x.like(math.sqrt(0.5)))) >> format_of(x).fraction_bits


def _split(x: Num) -> Pair:
    """k and f of a normal number."""
    form, start = format_of(x), bits(x.like(math.sqrt(0.5)))
    fraction = ((bits(x) - start) & ((1 << form.fraction_bits) - 1)) + start
    return _exponent(x).to(I32).to(x.element), fraction.bitcast(x.element) - 1


def _split_positive(x: Num) -> Pair:
    form = format_of(x)
    is_denormal = x < form.smallest_normal
    k, f = _split(select(is_denormal, x * (1 / form.epsilon), x))
    return select(is_denormal, k - form.fraction_bits, k), f


def _split_any(x: Num) -> Pair:
    """Where the logarithm is not finite, k is that logarithm."""

    def denormal_or_special() -> Pair:
        form = format_of(x)
        k, f = _split(x * (1 / form.epsilon))
        special = select(x.eq(0), -math.inf, select(x < 0, math.nan, x))
        return select((x > 0) & (x < 1), k - form.fraction_bits, special), f

    is_ordinary = (x >= format_of(x).smallest_normal) & (x < math.inf)
    usual = _split(x)
    k, f = scf.choose(~is_ordinary, denormal_or_special, lambda: usual, rare=True)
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
    if f.element is F32:
        return fma(f * f, horner(f, coefficients.LOG[F32]), extra)
    # In f64 a division is cheaper than the twenty terms that it saves: log(1 + f) = 2 atanh(s).
    s = f / (2 + f)
    z, half_square = s * s, 0.5 * f * f
    return fma(s, fma(z, horner(z, coefficients.LOG[f.element]), half_square), extra) - half_square


def _log_of_sum(a: Num, b: Num, power: Callable[[Num], Num], log_of_2: float) -> Num:
    """log(power(a) + power(b)) in the base of `power`."""
    log_of_base = LN2 / log_of_2
    top = larger(a, b)
    gap, gap_low = two_sum(select(a > b, b, a), -top)
    ratio = power(gap)
    excess = log1p_of_pair(ratio, ratio * gap_low * log_of_base)
    result = fma(excess, 1 / log_of_base, top)
    result = select(ratio > 0, result, select(a.eq(a), top + 0, a))
    return select(a.eq(b), a + log_of_2, result)
