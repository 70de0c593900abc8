"""Sine, cosine and tangent, of an angle that `quadrants` has brought close to 0."""

from __future__ import annotations

from kernelkiln.dialects.num import Num, fma, select
from kernelkiln.mathlib import coefficients
from kernelkiln.mathlib.floats import bits, horner, with_sign_flipped
from kernelkiln.mathlib.pairs import Pair, ordered_two_sum, residual
from kernelkiln.mathlib.quadrants import (
    Angle,
    reduce_half_turns,
    reduce_radians,
    reduce_radians_quickly,
)
from kernelkiln.mathlib.registry import expansion


@expansion
def sin(x: Num) -> Num:
    return with_sign_flipped(_sine(reduce_radians_quickly(abs(x)), 0), bits(x))


@expansion
def cos(x: Num) -> Num:
    return _sine(reduce_radians_quickly(abs(x)), 1)


@expansion
def tan(x: Num) -> Num:
    quadrant, r, low = reduce_radians(abs(x))
    z = r * r
    rest = fma(r * z, horner(z, coefficients.TAN[x.element]), fma(low, z, low))
    tangent, tangent_low = ordered_two_sum(r, rest)
    inverse = 1 / tangent
    cotangent = fma(inverse, fma(-inverse, tangent_low, residual(1, inverse, tangent)), inverse)
    return with_sign_flipped(select((quadrant & 1).eq(0), tangent, -cotangent), bits(x))


def sincos_of_half_turns(x: Num) -> Pair:
    """sin(πx) and cos(πx), except that both may have the other sign."""
    angle = reduce_half_turns(x)
    return _sine(angle, 0), _sine(angle, 1)


def _sine(angle: Angle, quadrants_ahead: int) -> Num:
    quadrant, r, low = angle
    quadrant += quadrants_ahead
    z = r * r
    sine = r + fma(r * z, horner(z, coefficients.SIN[r.element]), low)
    cosine = fma(z, horner(z, coefficients.COS[r.element]), 1)
    # A blend reads the sign bit, so this needs no compare.
    chosen = select(quadrant << (r.element.bits - 1) < 0, cosine, sine)
    return with_sign_flipped(chosen, quadrant << (r.element.bits - 2))
