"""Products, quotients, moduli and square roots of complex numbers."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from kernelkiln.dialects import scf
from kernelkiln.dialects.num import Num, apply, fma, has, select
from kernelkiln.mathlib.complex.axes import is_null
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
from kernelkiln.mathlib.complex.precision import (
    Precision,
    exponent_of,
    in_f64,
    ldexp,
    norm,
    scaled,
    widely,
)
from kernelkiln.mathlib.floats import copysign, format_of
from kernelkiln.mathlib.pairs import Pair, two_product

_HEADROOM = 200
"""A dividend is scaled to this power of two, so that no part of a quotient starts as a denormal."""


def plain_product(z: Complex, w: Complex) -> Complex:
    """Without FMA, so that it commutes, and a number times its conjugate is real."""
    return Complex(z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re)


@complex_expansion
def mul(z: Complex, w: Complex) -> Complex:
    if any(map(is_null, (*z, *w))):
        return Complex(_with_null(z.re, w.re, -z.im, w.im), _with_null(z.re, w.im, z.im, w.re))
    usual = plain_product(z, w)

    def without_overflow() -> Complex:
        scale = 2.0 ** (format_of(z.re).bias // 2 + 2)
        small = plain_product(*(factor.each(lambda x: x * (1 / scale)) for factor in (z, w)))
        return Complex._make(
            select(is_finite(own) | is_nan(again), own, again * scale * scale)
            for own, again in zip(usual, small, strict=True)
        )

    return unless_rare(~is_finite(usual.re + usual.im), usual, without_overflow)


def _with_null(a: Num, b: Num, c: Num, d: Num) -> Num:
    """a b + c d, where one of them is null. Neither FMA nor an overflow can then change it."""
    return fma(a, b, c * d) if is_null(a) or is_null(b) else fma(c, d, a * b)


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


@complex_expansion
def div(z: Complex, w: Complex) -> Complex:
    if is_null(w.im):
        return _over_real(z, w)
    careful = partial(_scaled_quotient, z, w)
    return Complex(*scf.choose(has("fma"), lambda: _moderate_quotient(z, w, careful), careful))


def _over_real(z: Complex, w: Complex) -> Complex:
    """What is left of Smith's method."""
    ratio = w.im * copysign(1, w.re)
    parts = zip(z, (fma(z.im, ratio, z.re), fma(-z.re, ratio, z.im)), strict=True)
    return Complex._make(select(is_zero(w), *pair) / (w.re + 0) for pair in parts)


def _moderate_quotient(z: Complex, w: Complex, otherwise: Callable[[], Complex]) -> Complex:
    """Of z times the conjugate, and the norm. Each is rounded once, and the rest is corrected."""

    def dot(a: Num, b: Num, c: Num, d: Num) -> Pair:
        high, low = two_product(c, d)
        return fma(a, b, high), low

    divisor, divisor_low = dot(w.re, w.re, w.im, w.im)
    inverse = 1 / divisor

    def divided(high: Num, low: Num) -> Num:
        guess = high * inverse
        excess = fma(guess, divisor_low, fma(guess, divisor, -high) - low)
        return guess - fma(excess, inverse, 0)  # Less +0, a zero keeps its sign.

    re, im = dot(z.re, w.re, z.im, w.im), dot(z.im, w.re, -z.re, w.im)
    limit, size = 2.0 ** (format_of(z.re).bias // 2), abs(z.re) + abs(z.im)
    is_moderate = (size < limit) & ((size > 1 / limit) | size.eq(0))
    is_moderate &= (divisor < limit) & (divisor > 1 / limit)
    return unless_rare(~is_moderate, Complex(divided(*re), divided(*im)), otherwise)


@widely
def _scaled_quotient(z: Complex, w: Complex, wide: Precision) -> Complex:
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


@complex_expansion
def sqrt(z: Complex) -> Complex:
    x, y = z
    square, limit = fma(x, x, y * y), 2.0 ** (format_of(x).bias // 2)
    big = apply("arith.sqrt", 0.5 * (apply("arith.sqrt", square) + abs(x)))
    usual = _root_from(z, big, abs(y) / (big + big))
    is_moderate = (square < limit) & (square > 1 / limit)
    return unless_rare(~is_moderate, usual, lambda: _scaled_root(z))


def _root_from(z: Complex, big: Num, small: Num) -> Complex:
    """From the sizes of its parts."""
    return Complex(select(z.re < 0, small, big), copysign(select(z.re < 0, big, small), z.im))


@widely
def _scaled_root(z: Complex, wide: Precision) -> Complex:
    y = z.im

    def root_of(near: Complex) -> Num:
        return (norm(near, wide).sqrt() + abs(near.re)).scaled(0.5).sqrt().rounded()

    if wide.is_paired:
        half = apply("math.floor", 0.5 * exponent_of(z))
        big = ldexp(root_of(scaled(z, -2 * half)), half)
    else:
        big = root_of(z)
    big = select(isinf(z), math.inf, big)
    small = select(is_infinite(y) | is_zero(z), big, abs(y) / (big + big))
    return _root_from(z, big, small)


def _in_range(z: Complex, wide: Precision, top: int = 0) -> tuple[Complex, Num]:
    """z / 2^k and k, such that squares neither overflow nor vanish. A c64 needs no scaling."""
    if not wide.is_paired:
        return z, z.re.like(0)
    exponent = exponent_of(z) - top
    return scaled(z, -exponent), exponent
