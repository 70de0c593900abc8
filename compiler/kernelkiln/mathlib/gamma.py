"""The logarithm of the gamma function, and its derivative.

Small arguments are moved by whole steps to a polynomial that has the function's root as a factor.
Large ones take Stirling's series, and negative ones are reflected.
"""

from __future__ import annotations

import math

from kernelkiln.dialects.num import Num, fma, select, smaller
from kernelkiln.mathlib import coefficients
from kernelkiln.mathlib.floats import format_of, horner, nearest_integer, unless_rare
from kernelkiln.mathlib.logarithm import careful_log, log, log_as_pair
from kernelkiln.mathlib.pairs import two_product
from kernelkiln.mathlib.registry import expansion
from kernelkiln.mathlib.rounding import floor, is_whole
from kernelkiln.mathlib.trigonometric import sincos_of_half_turns

STIRLING_START = 8
_DIGAMMA_FAR_START = 4
HALF_LOG_TWO_PI = math.log(math.tau) / 2


@expansion
def lgamma(x: Num) -> Num:
    a = abs(x)
    is_large = a >= STIRLING_START
    # Off centre, since the polynomial and the logarithm cancel more and more from 1 upward.
    whole = nearest_integer(smaller(a, STIRLING_START) + 0.25)
    t = a - whole
    # Γ(a) is Γ(2 + t) times these factors if a is above 2 + t, and over them if it is below.
    factors = select(whole.eq(0), fma(a, a, a), select(whole.eq(1), a, 1))
    for step in range(2, STIRLING_START):
        factors = select(whole > step, factors * (t + step), factors)
    logarithm = careful_log(select(is_large, a, factors))
    near = fma(
        t, horner(t, coefficients.LGAMMA[x.element]), select(whole < 2, -logarithm, logarithm)
    )
    rest = (HALF_LOG_TWO_PI - 0.5) + stirling_correction(a)
    positive = select(is_large, fma(a - 0.5, logarithm - 1, rest), near)

    def reflected() -> Num:
        # Next to a pole, two terms many times the size of the result cancel, so both are pairs.
        sine, _ = sincos_of_half_turns(a)
        wave, wave_low = log_as_pair(abs(sine) * (a * (1 / math.pi)))
        log_high, log_low = log_as_pair(a)
        far, far_low = two_product(a - 0.5, log_high - 1)
        high = select(is_large, far, near)
        low = select(is_large, fma(a - 0.5, log_low, far_low) + rest, 0)
        return select(is_whole(a), math.inf, (-wave - high) - (wave_low + low))

    return unless_rare(x < -format_of(x).epsilon, positive, reflected)


def stirling_correction(a: Num) -> Num:
    """lgamma(a) - (a - 1/2) log(a) + a - log(2π) / 2, from `STIRLING_START` on."""
    inverse = 1 / a
    return inverse * horner(inverse * inverse, coefficients.STIRLING[a.element])


@expansion
def digamma(x: Num) -> Num:
    a = select(x < 0, 1 - x, x)
    inverse = 1 / a
    z = inverse * inverse
    far = log(a) - fma(z, horner(z, coefficients.DIGAMMA_FAR[x.element]), 0.5 * inverse)
    positive = select(a >= _DIGAMMA_FAR_START, far, _digamma_of_small(a, inverse))

    def reflected() -> Num:
        sine, cosine = sincos_of_half_turns(x)
        return select(is_whole(x), math.nan, positive - math.pi * cosine / sine)

    return unless_rare(x < 0, positive, reflected)


def _digamma_of_small(a: Num, inverse: Num) -> Num:
    whole = floor(a)
    t = a - whole
    # ψ(a) - ψ(1 + t) is a sum of reciprocals. As one fraction, it takes one division.
    above, below = a.like(0), a.like(1)
    for step in range(1, _DIGAMMA_FAR_START - 1):
        above = select(whole > step, fma(above, t + step, below), above)
        below = select(whole > step, below * (t + step), below)
    root, root_low = coefficients.DIGAMMA_ROOT_FRACTION[a.element]
    steps = select(a < 1, -inverse, above / below)
    return fma(t - root - root_low, horner(t - 0.5, coefficients.DIGAMMA[a.element]), steps)
