"""Products, quotients, moduli and square roots of complex numbers."""

from __future__ import annotations

import math

from kernelkiln.dialects import scf
from kernelkiln.dialects.num import Num, apply, select
from kernelkiln.mathlib.complex_numbers import Complex, complex_expansion, is_finite, is_nan
from kernelkiln.mathlib.floats import format_of


def plain_product(z: Complex, w: Complex) -> Complex:
    """Without FMA, so that it commutes, and a number times its conjugate is real."""
    return Complex(z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re)


@complex_expansion
def mul(z: Complex, w: Complex) -> Complex:
    usual = plain_product(z, w)

    def without_overflow() -> list[Num]:
        scale = 2.0 ** (format_of(z.re).bias // 2 + 2)
        small = plain_product(*(factor.each(lambda x: x * (1 / scale)) for factor in (z, w)))
        return [
            select(is_finite(own) | is_nan(again), own, again * scale * scale)
            for own, again in zip(usual, small, strict=True)
        ]

    return Complex(
        *scf.choose(~is_finite(usual.re + usual.im), without_overflow, lambda: usual, rare=True)
    )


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
