"""The complex exponential, and the circular and hyperbolic functions that rest on it.

Each keeps e^x as a number near 1 and a power of two, which is applied last. So nothing overflows
while a small sine or cosine can still bring the result into range.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from kernelkiln.dialects.num import Num, Operand, apply, fma, larger, select, smaller
from kernelkiln.mathlib.complex.axes import is_null
from kernelkiln.mathlib.complex.numbers import (
    Complex,
    complex_expansion,
    is_finite,
    is_infinite,
    is_nan,
)
from kernelkiln.mathlib.complex.precision import (
    LN2,
    PAIRED,
    Precision,
    Wide,
    either,
    in_f64,
    ldexp,
    widely,
)
from kernelkiln.mathlib.floats import copysign, format_of, horner
from kernelkiln.mathlib.quadrants import Angle, reduce_radians, reduce_times_ln2

_FAR = 2400.0
"""e or 2 to this power overflows, even times the smallest denormal."""
_HEADROOM = 100
"""A sine is scaled up by this power of two, so that no product starts as a denormal."""
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(3, 15))
_SINE_SERIES = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(1, 9))
_COSINE_SERIES = tuple((-1) ** n / math.factorial(2 * n) for n in range(2, 10))


def _direction(y: Num, wide: Precision) -> tuple[Wide, Wide]:
    """The sine and cosine. Their errors would be most of a result's, so they are kept wide."""
    return _direction_of(reduce_radians(abs(y)), y, wide)


def _direction_of(angle: Angle, y: Num, wide: Precision) -> tuple[Wide, Wide]:
    """Of the angle with the sign of `y`."""
    quadrant, r, low = angle
    square = wide(r).square()
    z = square.high
    sine = wide(r) + fma(r * z, horner(z, _SINE_SERIES), fma(-0.5 * z, low, low))
    cosine = square.scaled(-0.5) + 1 + fma(z * z, horner(z, _COSINE_SERIES), -r * low)

    def turned(quarters: Num, sign: Num) -> Wide:
        chosen = either((quarters & 1).eq(0), sine, cosine)
        return chosen.scaled(select((quarters & 2).eq(0), sign, -sign))

    return turned(quadrant, copysign(1, y)), turned(quadrant + 1, y.like(1))


class _Growth(NamedTuple):
    """(1 + excess) * 2^exponent."""

    excess: Wide
    exponent: Num


def _grow(x: Wide) -> _Growth:
    """e^x, for an x that is within `_FAR`."""
    form = format_of(x.high)
    k = fma(x.high, 1 / math.log(2), form.rounding_shift) - form.rounding_shift
    r = x.wide(fma(k, -form.ln2_high, x.high)) - k * form.ln2_low
    r = r if x.low is None else r + x.low
    return _Growth(r + r.square() * (x.wide(0.5) + r.high * horner(r.high, _EXP_SERIES)), k)


def _limited(x: Num) -> Num:
    """A NaN stays one."""
    return larger(x.like(-_FAR), smaller(x.like(_FAR), x))


def _times(size: Wide, exponent: Num, factor: Wide) -> Num:
    """size * 2^exponent * factor."""
    lifted = factor.scaled(2.0**_HEADROOM)
    return ldexp((size * lifted).rounded(), exponent - _HEADROOM)


def _polar(z: Complex, growth: _Growth, sine: Wide, cosine: Wide, lift: Operand = 0) -> Complex:
    """The exponential of z in some base, from its modulus and direction. `sine` is times 2^lift."""
    x, y = z
    size = growth.excess + 1
    re, im = _times(size, growth.exponent, cosine), _times(size, growth.exponent - lift, sine)
    has_no_direction = is_infinite(x) & ~is_finite(y)
    re = select(has_no_direction, larger(x, 0), re)
    return Complex(re, select(y.eq(0), y, select(has_no_direction & (x < 0), 0, im)))


@complex_expansion
def exp(z: Complex) -> Complex:
    if not is_null(z.re):
        return widely(exp_anywhere)(z)
    cosine, sine = (apply(f"math.{name}", z.im) + z.re for name in ("cos", "sin"))
    return Complex(cosine, select(z.im.eq(0), z.im, sine))


def exp_anywhere(z: Complex, wide: Precision) -> Complex:
    return _polar(z, _grow(wide(_limited(z.re))), *_direction(z.im, wide))


@in_f64
def exp2(z: Complex, wide: Precision) -> Complex:
    # A denormal angle would lose digits that a huge modulus brings back into view.
    lift = select(abs(z.im) < 2.0**-900, z.im.like(_HEADROOM), 0)
    size = ldexp(abs(z.im), lift)
    radians = PAIRED(LN2) * size
    assert radians.low is not None
    sine, cosine = _direction_of(reduce_times_ln2(size, (radians.high, radians.low)), z.im, wide)
    growth = _grow(wide(LN2) * _limited(z.re))
    return _polar(z, growth, sine, cosine, lift)


@in_f64
def expm1(z: Complex, wide: Precision) -> Complex:
    growth = _grow(wide(_limited(z.re)))
    sine, cosine = _direction(z.im, wide)
    whole = _polar(z, growth, sine, cosine)
    power = ldexp(z.re.like(1), growth.exponent)
    versine = either(cosine.high > 0.5, sine.square() / (cosine + 1), wide(1) - cosine)
    near = (growth.excess.scaled(power) + (power - 1)) * cosine - versine
    return Complex(select(abs(z.re) < 2, near.rounded(), whole.re - 1), whole.im)


class _Hyperbola(NamedTuple):
    """sinh |x| and cosh x, both divided by 2^exponent."""

    sinh: Wide
    cosh: Wide
    exponent: Num


def _hyperbola(x: Num, wide: Precision) -> _Hyperbola:
    excess, k = _grow(wide(_limited(abs(x))))
    fade = ldexp(x.like(1), -2 * k)
    inverse = wide(1) / (excess + 1)
    # This is e^x - e^-x, in a form that does not cancel near 0.
    difference = excess + (excess + (wide(1) - fade)) * inverse
    return _Hyperbola(difference, difference + inverse.scaled(2 * fade), k - 1)


@in_f64
def sinh(z: Complex, wide: Precision) -> Complex:
    x, y = z
    own, (sine, cosine) = _hyperbola(x, wide), _direction(y, wide)
    re = _times(own.sinh, own.exponent, cosine.scaled(copysign(1, x)))
    re = select(~is_finite(y) & (x.eq(0) | is_infinite(x)), x, re)
    return Complex(re, select(y.eq(0), y, _times(own.cosh, own.exponent, sine)))


@in_f64
def cosh(z: Complex, wide: Precision) -> Complex:
    x, y = z
    own, (sine, cosine) = _hyperbola(x, wide), _direction(y, wide)
    re = select(~is_finite(y) & is_infinite(x), math.inf, _times(own.cosh, own.exponent, cosine))
    im = _times(own.sinh, own.exponent, sine.scaled(copysign(1, x)))
    return Complex(re, select(is_nan(im) & (x.eq(0) | y.eq(0)), 0, im))


@in_f64
def tanh(z: Complex, wide: Precision) -> Complex:
    """(sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y), in which nothing cancels."""
    x, y = z
    own, (sine, cosine) = _hyperbola(x, wide), _direction(y, wide)
    fade = ldexp(x.like(1), -2 * own.exponent)
    inverse = wide(1) / (own.sinh.square() + cosine.square().scaled(fade))
    re = _times(own.cosh * inverse, x.like(0), own.sinh)
    im = _times(inverse * cosine, -2 * own.exponent, sine)
    im = select(y.eq(0), y, select(is_infinite(x) & ~is_finite(y), 0, im))
    return Complex(copysign(select(is_infinite(x), 1, re), x), im)


@in_f64
def sin(z: Complex, wide: Precision) -> Complex:
    return sinh(z.mirrored(), wide).mirrored()


@in_f64
def cos(z: Complex, wide: Precision) -> Complex:
    return cosh(z.times_i(), wide)


@in_f64
def tan(z: Complex, wide: Precision) -> Complex:
    return tanh(z.mirrored(), wide).mirrored()
