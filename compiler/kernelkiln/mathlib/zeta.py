"""Hurwitz's zeta function by Euler and Maclaurin's formula, and the polygammas, its multiples."""

from __future__ import annotations

import math

from kernelkiln.dialects import scf
from kernelkiln.dialects.num import Num, fma, select
from kernelkiln.dialects.special_functions import bernoulli
from kernelkiln.ir.types import F32, F64
from kernelkiln.mathlib.basic import isnan
from kernelkiln.mathlib.exponential import exp_of_pair
from kernelkiln.mathlib.floats import clamp, unless_rare
from kernelkiln.mathlib.gamma import HALF_LOG_TWO_PI, STIRLING_START, digamma, stirling_correction
from kernelkiln.mathlib.logarithm import log_as_pair
from kernelkiln.mathlib.pairs import Pair, ordered_two_sum, two_product, two_sum
from kernelkiln.mathlib.power import bounded_exponent
from kernelkiln.mathlib.registry import expansion
from kernelkiln.mathlib.rounding import ceil, floor, is_odd, is_whole

_TERMS = {F32: 5, F64: 10}
"""Of the sum itself, and of the series for its tail. Together they suffice for every s and q."""


@expansion
def zeta(s: Num, q: Num) -> Num:
    result = _scaled_zeta(s, q, (s.like(0), s.like(0)))
    return select(s.eq(1) & ~isnan(q), math.inf, select(s > 1, result, math.nan))


@expansion
def polygamma(n: Num, x: Num) -> Num:
    magnitude = _scaled_zeta(n + 1, x, _log_factorial(n))
    result = select(is_odd(n), magnitude, -magnitude)
    result = select((n > 0) & (n < math.inf) & is_whole(n), result, math.nan)
    return unless_rare(n.eq(0), result, lambda: digamma(x))


def _log_factorial(n: Num) -> Pair:
    is_large = n >= STIRLING_START
    factorial = n.like(1)
    for factor in range(2, STIRLING_START):
        factorial = select(n >= factor, math.factorial(factor), factorial)
    log, log_low = log_as_pair(select(is_large, n, factorial))
    product, product_low = two_product(log, n + 0.5)
    high, low = ordered_two_sum(product, -n)
    high, lost = ordered_two_sum(high, HALF_LOG_TWO_PI + stirling_correction(n))
    low = fma(log_low, n + 0.5, product_low + low + lost)
    return select(is_large, high, log), select(is_large, low, log_low)


def _scaled_zeta(s: Num, q: Num, log_scale: Pair) -> Num:
    """exp(log_scale) ζ(s, q). The scale goes into each term, as either factor may overflow."""
    positive = _sum_of_powers(s, select(q < 0, q - floor(q), q), log_scale)

    def with_negative_terms() -> Num:
        # But for their sign, those terms are the difference of two more sums.
        sign = select(is_odd(s), s.like(-1), 1)

        def add_sum(turn: Num, state: list[Num]) -> list[Num]:
            part = sign * _sum_of_powers(s, select(turn.eq(0), ceil(q), 1) - q, log_scale)
            return [state[0] + select(turn.eq(0), part, -part)]

        (total,) = scf.fold(0, 2, 1, [positive], add_sum)
        return select(is_whole(q), math.inf, select(is_whole(s), total, math.nan))

    return unless_rare(q <= 0, select(q < math.inf, positive, 1 / q), with_negative_terms)


def _sum_of_powers(s: Num, q: Num, log_scale: Pair) -> Num:
    """For a finite q above 0. The tail comes first and the largest term last."""
    terms, s = _TERMS[s.element], bounded_exponent(s)
    tail_factor = _tail_over_power(s, q + terms)

    def add_term(turn: Num, state: list[Num]) -> list[Num]:
        is_tail = turn.eq(0)
        base = two_sum(q, terms - turn.to(q.element))
        term = _scaled_power(base, select(is_tail, 1 - s, -s), log_scale)
        return [select(is_tail, term * tail_factor, state[0] + term)]

    return scf.fold(0, terms + 1, 1, [s.like(0)], add_term)[0]


def _tail_over_power(s: Num, start: Num) -> Num:
    """ζ(s, start) / start^(1 - s), for a large `start`."""
    inverse, series = 1 / start, s.like(0)
    for k in range(2 * _TERMS[s.element], 0, -2):
        growth = ((s + (k - 1)) * inverse) * ((s + k) * inverse)
        series = fma(series, growth, float(bernoulli(k) / math.factorial(k)))
    # The series leaves these bounds only where it diverges, and there the tail is negligible.
    return fma(inverse, clamp(fma(s * inverse, series, 0.5), 0.5, 1), 1 / (s - 1))


def _scaled_power(base: Pair, exponent: Num, log_scale: Pair) -> Num:
    log, log_low = log_as_pair(base[0])
    product, product_low = two_product(log, exponent)
    high, low = two_sum(product, log_scale[0])
    low += fma(log_low + base[1] / base[0], exponent, product_low + log_scale[1])
    return exp_of_pair(*two_sum(high, low))
