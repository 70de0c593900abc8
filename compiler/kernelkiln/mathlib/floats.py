"""The anatomy of floats, and the pieces that the functions are made of."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kernelkiln.dialects import scf
from kernelkiln.dialects.num import Num, Operand, apply, fma
from kernelkiln.ir.types import F32, F64, I32, I64, Scalar


@dataclass(frozen=True)
class Format:
    integer: Scalar
    """Of the same width."""
    fraction_bits: int
    bias: int
    ln2_high: float
    """So short that its product with any exponent is exact."""
    ln2_low: float

    @property
    def smallest_normal(self) -> float:
        return math.ldexp(1, 1 - self.bias)

    @property
    def rounding_shift(self) -> float:
        """Adding this rounds a small number to an integer, which lands in the sum's low bits."""
        return math.ldexp(1.5, self.fraction_bits)


_FORMATS = {
    F32: Format(I32, 23, 127, 0.693145751953125, 1.4286068203094173e-06),
    F64: Format(I64, 52, 1023, 0.6931471803691238, 1.9082149292705877e-10),
}


def format_of(x: Num) -> Format:
    return _FORMATS[x.element]


def bits(x: Num) -> Num:
    return x.bitcast(format_of(x).integer)


def copysign(magnitude: Operand, sign: Num) -> Num:
    return apply("arith.copysign", magnitude, sign)


def horner(x: Num, coefficients: Sequence[float]) -> Num:
    """The polynomial with these coefficients, lowest power first."""
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = fma(total, x, coefficient)
    return total


def unless_rare(is_rare: Num, usual: Num, rare: Callable[[], Num]) -> Num:
    """`usual`, but for the inputs that take a branch which is almost never entered."""
    return scf.choose(is_rare, lambda: [rare()], lambda: [usual], rare=True)[0]
