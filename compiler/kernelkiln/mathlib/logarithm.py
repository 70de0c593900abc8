"""The natural logarithm."""

from __future__ import annotations

import math

from kernelkiln.dialects.num import Num, fma, select
from kernelkiln.ir.types import F32, I32
from kernelkiln.mathlib import coefficients
from kernelkiln.mathlib.floats import bits, format_of, horner, unless_rare
from kernelkiln.mathlib.registry import expansion


@expansion
def log(x: Num) -> Num:
    form = format_of(x)

    def denormal_or_special() -> Num:
        denormal = _log_of_normal(x * 2.0**form.fraction_bits, -form.fraction_bits)
        special = select(x.eq(0), -math.inf, select(x < 0, math.nan, x))
        return select((x > 0) & (x < 1), denormal, special)

    is_ordinary = (x >= form.smallest_normal) & (x < math.inf)
    return unless_rare(~is_ordinary, _log_of_normal(x, 0), denormal_or_special)


def _log_of_normal(x: Num, extra_exponent: int) -> Num:
    """x = (1 + f) * 2^k, with 1 + f between the square roots of 1/2 and 2."""
    form = format_of(x)
    start = bits(x.like(math.sqrt(0.5)))
    distance = bits(x) - start
    k = ((distance >> form.fraction_bits).to(I32) + extra_exponent).to(x.element)
    f = ((distance & ((1 << form.fraction_bits) - 1)) + start).bitcast(x.element) - 1
    return fma(k, form.ln2_high, f + _beyond_first_term(f, k * form.ln2_low))


def _beyond_first_term(f: Num, extra: Num) -> Num:
    """log(1 + f) - f + extra."""
    if f.element is F32:
        return fma(f * f, horner(f, coefficients.LOG[F32]), extra)
    # In f64 a division is cheaper than the twenty terms that it saves: log(1 + f) = 2 atanh(s).
    s = f / (2 + f)
    z, half_square = s * s, 0.5 * f * f
    return fma(s, fma(z, horner(z, coefficients.LOG[f.element]), half_square), extra) - half_square
