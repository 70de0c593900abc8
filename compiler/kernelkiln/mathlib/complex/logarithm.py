"""Complex logarithms and powers."""

from __future__ import annotations

import math
from fractions import Fraction

from kernelkiln.dialects.num import Num, apply, select
from kernelkiln.ir.types import I32
from kernelkiln.mathlib.complex import numbers
from kernelkiln.mathlib.complex.algebra import plain_product, reciprocal
from kernelkiln.mathlib.complex.exponential import exp_anywhere
from kernelkiln.mathlib.complex.numbers import Complex, is_zero, isinf, unless_rare
from kernelkiln.mathlib.complex.precision import (
    LN2,
    LN10,
    PLAIN,
    Precision,
    Wide,
    angle,
    either,
    exponent_of,
    in_f64,
    norm_minus_one,
    scaled,
)

_MULTIPLIED_POWERS = 100
"""As in NumPy, whole exponents below this are done by multiplying, so that `1j ** 2` is exact."""


def _log_modulus(z: Complex, wide: Precision, excess: Wide | None = None) -> Wide:
    """`excess` is |z|^2 - 1, if the caller knows it better than the parts of z tell."""
    exponent = exponent_of(z)
    # Scaled toward 1 but never past it, so that the two terms of the sum have one sign.
    k = select(exponent > 1, exponent - 1, select(exponent < -1, exponent + 1, 0))
    own = norm_minus_one(scaled(z, -k), wide)
    return (own if excess is None else either(k.eq(0), excess, own)).log1p().scaled(0.5) + wide(
        LN2
    ) * k


def _with_poles(z: Complex, re: Wide, im: Wide) -> Complex:
    finite = select(is_zero(z), -math.inf, re.rounded())
    return Complex(select(isinf(z), math.inf, finite), im.rounded())


@in_f64
def log(z: Complex, wide: Precision) -> Complex:
    return _with_poles(z, _log_modulus(z, wide), angle(wide(z.im), wide(z.re)))


def _in_base(log_of_base: Fraction, z: Complex, wide: Precision) -> Complex:
    factor = wide(1 / log_of_base)
    return _with_poles(z, _log_modulus(z, wide) * factor, angle(wide(z.im), wide(z.re)) * factor)


@in_f64
def log2(z: Complex, wide: Precision) -> Complex:
    return _in_base(LN2, z, wide)


@in_f64
def log10(z: Complex, wide: Precision) -> Complex:
    return _in_base(LN10, z, wide)


@in_f64
def log1p(z: Complex, wide: Precision) -> Complex:
    x, y = z
    moved = wide(x) + 1
    squares = wide(x).square(), wide(y).square()
    # 2x + x^2 + y^2. The square that can cancel 2x is added first.
    first, last = (either(x < -1, *pair) for pair in (squares, squares[::-1]))
    rounded = Complex(moved.high, y)
    modulus = _log_modulus(rounded, wide, first + 2 * x + last)
    return _with_poles(rounded, modulus, angle(wide(y), moved))


@in_f64
def power(z: Complex, w: Complex, wide: Precision) -> Complex:
    # The error of the logarithm, times w, outweighs all that more precision would save.
    exponent = plain_product(w, log(z, PLAIN))
    is_whole = w.im.eq(0) & apply("math.rint", w.re).eq(w.re) & (abs(w.re) < _MULTIPLIED_POWERS)
    stays_in_range = abs(exponent.re) < 300
    result = unless_rare(
        is_whole & stays_in_range, exp_anywhere(exponent, PLAIN), lambda: _multiplied(z, w.re)
    )
    of_zero = select(w.re > 0, w.re.like(0), math.nan)
    result = numbers.select(is_zero(z), Complex(of_zero, of_zero), result)
    return numbers.select(is_zero(w), _one(z), result)


def _multiplied(z: Complex, exponent: Num) -> Complex:
    count, result = abs(exponent).to(I32), _one(z)
    for bit in range(_MULTIPLIED_POWERS.bit_length()):
        is_first = (count & ((1 << bit) - 1)).eq(0)
        product = numbers.select(is_first, z, plain_product(result, z))
        result = numbers.select((count & (1 << bit)).ne(0), product, result)
        z = plain_product(z, z)
    return numbers.select(exponent < 0, reciprocal(result, PLAIN), result)


def _one(like: Complex) -> Complex:
    return Complex(like.re.like(1), like.re.like(0))
