"""What `fast_math` computes where a spec adds 1 to a function, or takes it from 1.

Such a sum keeps only the function's absolute accuracy, which is cheaper to get than 2 ULP.
"""

from __future__ import annotations

from kernelkiln.dialects.num import Num, fma, smaller
from kernelkiln.mathlib import coefficients
from kernelkiln.mathlib.error_function import ERF_ROUNDS_TO_ONE
from kernelkiln.mathlib.floats import bits, clamp_keeping_nan, copysign, format_of, horner


def one_plus_exp2(x: Num) -> Num:
    form = format_of(x)
    # At these ends the scale is 0 and infinity.
    x = clamp_keeping_nan(x, -form.bias, form.bias + 1)
    shift = form.rounding_shift + form.bias
    shifted = x + shift
    power = horner(x - (shifted - shift), (1, *coefficients.ROUGH_EXP2[x.element]))
    return fma(power, (bits(shifted) << form.fraction_bits).bitcast(x.element), 1)


def rough_erf(x: Num) -> Num:
    """For f32. One polynomial gives the fourth root of erfc everywhere."""
    a = smaller(x.like(ERF_ROUNDS_TO_ONE[x.element]), abs(x))
    root = horner(a, (1, *coefficients.ROUGH_ERF[x.element]))
    square = root * root
    return copysign(fma(-square, square, 1), x)
