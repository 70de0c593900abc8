"""Takes the whole quarter turns out of an angle.

An f64 can lie within 2^-61 of a multiple of π/2, so this needs far more bits of π than a float has.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from kernelkiln.dialects import scf
from kernelkiln.dialects.num import Num, as_num, fma, has, select
from kernelkiln.ir.types import F32, F64
from kernelkiln.mathlib import coefficients
from kernelkiln.mathlib.floats import bits, format_of, nearest_integer, upper_half
from kernelkiln.mathlib.pairs import Pair, ordered_two_sum, residual, two_product, two_sum
from kernelkiln.mathlib.rounding import rint

_THREE_PARTS_SUFFICE = {F32: 2.0**17, F64: 2.0**40}
_NEGLIGIBLE = 2.0**-200


class Angle(NamedTuple):
    """quadrant * π/2 + high + low, where `high` is about π/4 at most."""

    quadrant: Num
    """Only its two lowest bits count."""
    high: Num
    low: Num


def reduce_radians(a: Num) -> Angle:
    """For an angle that is not negative. Infinity gives NaN."""
    return _unless_huge(a, _by_three_parts(a), lambda angle: angle)


def reduce_radians_quickly(a: Num) -> Angle:
    """`high` may be off by half its last place. `low` matters only where `high` is tiny."""

    def with_fma() -> Angle:
        k, quadrant = _nearest_quadrant(a)
        first, second, third = coefficients.HALF_PI[a.element]
        return Angle(quadrant, fma(k, -second, fma(k, -first, a)), k * -third)

    def normalised(angle: Angle) -> Angle:
        return Angle(angle.quadrant, *ordered_two_sum(angle.high, angle.low))

    usual = scf.choose(has("fma"), with_fma, lambda: normalised(_by_three_parts(a)))
    return _unless_huge(a, Angle(*usual), normalised)


def reduce_times_ln2(a: Num, radians: Pair) -> Angle:
    """The angle a ln 2, for an f64 that is not negative. `radians` is that product, to 106 bits."""
    quadrant, high, low = _by_three_parts(radians[0])
    usual = Angle(quadrant, *two_sum(high, low + radians[1]))
    # Once about half of those bits have cancelled, the rest no longer fill a float.
    lacks_bits = (a >= _THREE_PARTS_SUFFICE[F64]) | (abs(usual.high) < a * 2.0**-48)
    digits = coefficients.LN4_OVER_PI_DIGITS[F64]
    return Angle(*scf.choose(lacks_bits, lambda: _by_digits(a, digits), lambda: usual, rare=True))


def reduce_half_turns(x: Num) -> Angle:
    """The angle πx, less its whole half turns."""
    quarters = 2 * (x - rint(x))
    k = nearest_integer(quarters)
    return Angle(_low_bits(k), *_in_radians(quarters - k, x.like(0)))


def _unless_huge(a: Num, usual: Angle, finish: Callable[[Angle], Angle]) -> Angle:
    def huge() -> Angle:
        return finish(_by_digits(a, coefficients.TWO_OVER_PI_DIGITS[a.element]))

    is_huge = a >= _THREE_PARTS_SUFFICE[a.element]
    return Angle(*scf.choose(is_huge, huge, lambda: usual, rare=True))


def _nearest_quadrant(a: Num) -> Pair:
    """As a float, and in the low bits of an integer."""
    shift = format_of(a).rounding_shift
    shifted = fma(a, 2 / math.pi, shift)
    return shifted - shift, bits(shifted)


def _by_three_parts(a: Num) -> Angle:
    first, second, third = coefficients.HALF_PI[a.element]
    k, quadrant = _nearest_quadrant(a)
    product, product_low = two_product(k, -second)
    high, low = ordered_two_sum(residual(a, k, first), product)
    return Angle(quadrant, high, low + fma(k, -third, product_low))


def _by_digits(a: Num, digits: Sequence[float]) -> Angle:
    """Payne and Hanek's method, in f64: multiply a digit at a time, and drop whole turns.

    The digits are those of the quarter turns in one unit of `a`, such as 2/π. Every product is
    exact. All lanes go through all the digits, so none needs a table of its own.
    """
    wide = a.to(F64)
    parts = [wide] if a.element is F32 else [upper_half(wide), wide - upper_half(wide)]

    def next_digit(position: Num, state: list[Num]) -> list[Num]:
        quadrant, high, low, *parts = state
        digit = as_num(digits[0], F64)
        for number, candidate in enumerate(digits[1:], 1):
            digit = select(position.eq(number), candidate, digit)
        for part in parts:
            turns = part * (digit * 0.25)
            total, lost = two_sum(high, 4 * (turns - rint(turns)))
            whole = nearest_integer(total)
            quadrant += whole
            high, low = two_sum(total - whole, low + lost)
        # Left to shrink, the parts would become denormals, which are slow.
        moved = (part * 2.0**-coefficients.DIGIT_BITS for part in parts)
        return [quadrant, high, low, *(select(part < _NEGLIGIBLE, 0, part) for part in moved)]

    zero = wide.like(0)
    quadrant, high, low, *_ = scf.fold(0, len(digits), 1, [zero, zero, zero, *parts], next_digit)
    if a.element is F32:
        high, low = high.to(F32), (high - high.to(F32).to(F64)).to(F32)
    return Angle(_low_bits(quadrant.to(a.element)), *_in_radians(high, low))


def _in_radians(quarters: Num, quarters_low: Num) -> Pair:
    first, second, _ = coefficients.HALF_PI[quarters.element]
    high, low = two_product(quarters, first)
    return high, fma(quarters_low, first, fma(quarters, second, low))


def _low_bits(whole: Num) -> Num:
    return bits(whole + format_of(whole).rounding_shift)
