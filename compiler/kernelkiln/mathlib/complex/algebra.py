"""Products, quotients, moduli and square roots of complex numbers."""

from __future__ import annotations

import math

from kernelkiln.dialects.num import Num, apply, select
from kernelkiln.mathlib.complex.numbers import (
    Complex,
    complex_expansion,
    is_finite,
    is_infinite,
    is_nan,
    is_zero,
    isfinite,
    isinf,
    unless_rare,
)
from kernelkiln.mathlib.complex.precision import Precision, exponent_of, in_f64, ldexp, norm, scaled
from kernelkiln.mathlib.floats import copysign, format_of

_HEADROOM = 200
"""A dividend is scaled to this power of two, so that no part of a quotient starts as a denormal."""


def plain_product(z: Complex, w: Complex) -> Complex:
    """Without FMA, so that it commutes, and a number times its conjugate is real."""
    return Complex(z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re)


@complex_expansion
def mul(z: Complex, w: Complex) -> Complex:
    usual = plain_product(z, w)

    def without_overflow() -> Complex:
        scale = 2.0 ** (format_of(z.re).bias // 2 + 2)
        small = plain_product(*(factor.each(lambda x: x * (1 / scale)) for factor in (z, w)))
        return Complex._make(
            select(is_finite(own) | is_nan(again), own, again * scale * scale)
            for own, again in zip(usual, small, strict=True)
        )

    return unless_rare(~is_finite(usual.re + usual.im), usual, without_overflow)


@complex_expansion
def square(z: Complex) -> Complex:
    x, y = z
    product, total = x * y, abs(x) + abs(y)
    # The sum may overflow where the difference is 0.
    cancels = abs(x).eq(abs(y)) & (abs(x) < math.inf)
    return Complex(select(cancels, 0, (abs(x) - abs(y)) * total), product + product)


@complex_expansion
def abs_(z: Complex) -> Num:
    return apply("math.hypot", *z)


@in_f64
def div(z: Complex, w: Complex, wide: Precision) -> Complex:
    (a, b), above = _in_range(z, wide, _HEADROOM)
    (c, d), below = _in_range(w, wide)
    inverse = wide(1) / norm(Complex(c, d), wide)
    parts = wide(a) * c + wide(b) * d, wide(b) * c - wide(a) * d
    usual = Complex._make((part * inverse).rounded() for part in parts)
    usual = scaled(usual, above - below) if wide.is_paired else usual
    return unless_rare(~isfinite(z) | ~isfinite(w) | is_zero(w), usual, lambda: _odd_quotient(z, w))


@in_f64
def reciprocal(z: Complex, wide: Precision) -> Complex:
    (x, y), exponent = _in_range(z, wide)
    inverse = wide(2.0**_HEADROOM if wide.is_paired else 1) / norm(Complex(x, y), wide)
    usual = Complex((inverse * x).rounded(), -(inverse * y).rounded())
    usual = scaled(usual, -exponent - _HEADROOM) if wide.is_paired else usual
    one = Complex(x.like(1), x.like(-0.0))
    return unless_rare(~isfinite(z) | is_zero(z), usual, lambda: _odd_quotient(one, z))


def _odd_quotient(z: Complex, w: Complex) -> Complex:
    """By zero, or with infinities or NaN. These are the results of Smith's method, as in NumPy."""
    is_flat = abs(w.re) >= abs(w.im)
    big, small = select(is_flat, w.re, w.im), select(is_flat, w.im, w.re)
    ratio = small / big
    scale = 1 / (big + small * ratio)
    re = select(is_flat, z.re + z.im * ratio, z.re * ratio + z.im) * scale
    im = select(is_flat, z.im - z.re * ratio, z.im * ratio - z.re) * scale
    return Complex(select(is_zero(w), z.re * math.inf, re), select(is_zero(w), z.im * math.inf, im))


@in_f64
def sign(z: Complex, wide: Precision) -> Complex:
    near, _ = _in_range(z, wide)
    modulus = norm(near, wide).sqrt().rounded()

    def part(own: Num, own_near: Num, other: Num) -> Num:
        at_infinity = select(
            is_infinite(own), select(is_infinite(other), math.nan, copysign(1, own)), 0
        )
        return select(isinf(z), at_infinity, select(is_zero(z), 0, own_near / modulus))

    return Complex(part(z.re, near.re, z.im), part(z.im, near.im, z.re))


@in_f64
def sqrt(z: Complex, wide: Precision) -> Complex:
    x, y = z

    def root_of(near: Complex) -> Num:
        return (norm(near, wide).sqrt() + abs(near.re)).scaled(0.5).sqrt().rounded()

    if wide.is_paired:
        half = apply("math.floor", 0.5 * exponent_of(z))
        big = ldexp(root_of(scaled(z, -2 * half)), half)
    else:
        big = root_of(z)
    big = select(isinf(z), math.inf, big)
    small = select(is_infinite(y) | is_zero(z), big, abs(y) / (big + big))
    return Complex(select(x < 0, small, big), copysign(select(x < 0, big, small), y))


def _in_range(z: Complex, wide: Precision, top: int = 0) -> tuple[Complex, Num]:
    """z / 2^k and k, such that squares neither overflow nor vanish. A c64 needs no scaling."""
    if not wide.is_paired:
        return z, z.re.like(0)
    exponent = exponent_of(z) - top
    return scaled(z, -exponent), exponent
