"""The inverse circular and hyperbolic functions of a complex number.

Each works in the first quadrant, and takes its signs from those of z, zeros included. That puts the
branch cuts where C99 has them.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from kernelkiln.dialects.num import Num, apply, larger, select
from kernelkiln.mathlib.complex.numbers import (
    Complex,
    is_infinite,
    is_nan,
    isinf,
    isnan,
    unless_rare,
)
from kernelkiln.mathlib.complex.precision import (
    LN2,
    Precision,
    Wide,
    angle,
    either,
    exponent_of,
    in_f64,
    ldexp,
    norm_minus_one,
    scaled,
)
from kernelkiln.mathlib.floats import copysign

_TOP = 60
"""Beside 2 to this power 1 is lost, and only the direction of z and its exponent matter."""
_TOUCHES = 2.0**-200
"""This near a branch point, the first term of the series is exact, and squares may underflow."""


def _tamed(z: Complex) -> tuple[Complex, Num]:
    """The sizes of the parts of z / 2^k, and k. An infinite z keeps only its direction."""
    k = larger(exponent_of(z) - _TOP, 0)
    x, y = scaled(z.each(abs), -k)
    # On the imaginary axis, the real part of the result is known even without y.
    y = select(z.re.eq(0) & is_nan(y), 0, y)
    return Complex._make(
        select(isinf(z), select(is_infinite(own), own.like(2.0**_TOP), 0), finite)
        for own, finite in zip(z, (x, y), strict=True)
    ), k


class _Arc(NamedTuple):
    """arcsin z = arctan2(opposite, adjacent) + i height, in the first quadrant."""

    opposite: Num
    adjacent: Wide
    height: Num


def _arc(z: Complex, wide: Precision) -> _Arc:
    """Kahan's products of sqrt(1 - z) and sqrt(1 + z), multiplied out. Every term is positive."""
    (x, y), k = _tamed(z)
    y_squared, gap, far_gap = wide(y).square(), wide(1) - x, wide(1) + x
    gap = gap.scaled(copysign(1, gap.high))
    to_near, to_far = ((side.square() + y_squared).sqrt() for side in (gap, far_gap))
    # Twice the squares of the larger parts of the two roots.
    near, far = gap + to_near, far_gap + to_far
    mean = (near * far).sqrt()
    inverse = wide(0.5) / mean
    along, across = mean.scaled(0.5) + y_squared * inverse, (near + far) * inverse * y

    touches, root = x.eq(1) & (y < _TOUCHES), wide(apply("arith.sqrt", y))
    adjacent = either(touches, root, either(x < 1, along, across))
    sinh = either(touches, root, either(x < 1, across, along))
    cosh = (to_near + to_far).scaled(0.5)
    height = (sinh + sinh.square() / (cosh + 1)).log1p() + wide(LN2) * k
    return _Arc(
        select(isnan(z) & z.re.ne(0), math.nan, x),
        adjacent,
        select(isinf(z), math.inf, select(isnan(z), math.nan, height.rounded())),
    )


@in_f64
def arcsin(z: Complex, wide: Precision) -> Complex:
    arc = _arc(z, wide)
    re = angle(wide(arc.opposite), arc.adjacent).rounded()
    return Complex(copysign(re, z.re), copysign(arc.height, z.im))


@in_f64
def arccos(z: Complex, wide: Precision) -> Complex:
    arc = _arc(z, wide)
    re = angle(arc.adjacent, wide(copysign(arc.opposite, z.re))).rounded()
    return Complex(re, copysign(arc.height, -z.im))


@in_f64
def arcsinh(z: Complex, wide: Precision) -> Complex:
    return arcsin(z.mirrored(), wide).mirrored()


@in_f64
def arccosh(z: Complex, wide: Precision) -> Complex:
    turned = arccos(z, wide)
    return Complex(abs(turned.im), select(isnan(z), math.nan, copysign(turned.re, z.im)))


@in_f64
def arctanh(z: Complex, wide: Precision) -> Complex:
    (x, y), k = _tamed(z)
    ratio = wide(4 * x) / ((wide(1) - x).square() + wide(y).square())
    re = select(isinf(z), 0, ldexp(ratio.log1p().rounded(), -2 - k))
    im = 0.5 * angle(wide(2 * y), -norm_minus_one(Complex(x, y), wide)).rounded()

    def at_the_pole() -> Complex:
        size = 0.5 * (math.log(2) - apply("math.log", y))
        return Complex(size, select(y.eq(0), y, math.pi / 4))

    re, im = unless_rare(x.eq(1) & (y < _TOUCHES), Complex(re, im), at_the_pole)
    return Complex(copysign(re, z.re), select(is_nan(z.im), math.nan, copysign(im, z.im)))


@in_f64
def arctan(z: Complex, wide: Precision) -> Complex:
    return arctanh(z.mirrored(), wide).mirrored()
