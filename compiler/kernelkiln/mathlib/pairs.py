"""Twice the precision of a float, as the unevaluated sum of a high and a low part.

All of it is exact with and without FMA, as long as nothing overflows or underflows.
"""

from __future__ import annotations

from kernelkiln.dialects import scf
from kernelkiln.dialects.num import Num, Operand, apply, has
from kernelkiln.mathlib.floats import bits, format_of, upper_half

Pair = tuple[Num, Num]


def two_sum(a: Num, b: Operand) -> Pair:
    """The rounded sum, and what the rounding lost."""
    high = a + b
    b_part = high - a
    return high, (a - (high - b_part)) + (b - b_part)


def ordered_two_sum(big: Operand, small: Num) -> Pair:
    """`two_sum` in half the steps, where `big` has no bit below the last place of `small`."""
    high = big + small
    return high, (big - high) + small


def two_product(a: Num, b: Operand) -> Pair:
    """The rounded product, and what the rounding lost."""
    b = a.like(b)
    high = a * b
    (low,) = scf.choose(
        has("fma"), lambda: [_exact_fma(a, b, -high)], lambda: [_product_error(a, b, high)]
    )
    return high, low


def residual(target: Operand, a: Num, b: Operand) -> Num:
    """`target - a * b` in one rounding, for a product within a factor of 2 of the target, or 0."""
    b = a.like(b)
    return scf.choose(
        has("fma"),
        lambda: [_exact_fma(-a, b, target)],
        lambda: [(target - a * b) - _product_error(a, b, a * b)],
    )[0]


def _exact_fma(a: Num, b: Num, c: Operand) -> Num:
    return apply("arith.exact_fma", a, b, c)


def _product_error(a: Num, b: Num, product: Num) -> Num:
    """Dekker's method: the products of halves are exact."""
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    return (a_high * b_high - product) + a_high * b_low + a_low * b_high + a_low * b_low


def _halves(x: Num) -> Pair:
    """Rounding the upper half, and not cutting it, saves the lower half the odd bit of an f64."""
    high = upper_half((bits(x) + (1 << format_of(x).fraction_bits // 2)).bitcast(x.element))
    return high, x - high
