"""Arithmetic with about twice the precision of a complex number's parts.

The formulas for complex functions have too many steps to stay within 3 ULP otherwise. For c64, an
f64 is enough. For c128, a `Wide` carries the rounding errors in a second f64.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import wraps

from kernelkiln.dialects.num import Num, Operand, apply, as_num, fma, larger, select
from kernelkiln.ir.types import F64
from kernelkiln.mathlib.complex.numbers import Complex, complex_expansion, is_finite
from kernelkiln.mathlib.floats import copysign
from kernelkiln.mathlib.pairs import ordered_two_sum, residual, two_product, two_sum

LN2 = Fraction("0.69314718055994530941723212145817656808")
LN10 = Fraction("2.3025850929940456840179914546843642076")


@dataclass(frozen=True)
class Precision:
    """Makes `Wide` numbers."""

    is_paired: bool

    def __call__(self, number: Wide | Operand | Fraction) -> Wide:
        if isinstance(number, Wide):
            return number
        if isinstance(number, Fraction):
            rest = float(number - Fraction(float(number)))
            return self.pair(as_num(float(number), F64), as_num(rest, F64))
        return Wide(self, as_num(number, F64), None)

    def pair(self, high: Num, low: Num) -> Wide:
        return Wide(self, high, low if self.is_paired else None)


PLAIN, PAIRED = Precision(False), Precision(True)


@dataclass(frozen=True)
class Wide:
    """`high + low`. It must stay finite, and loses its extra precision near the denormals."""

    wide: Precision
    high: Num
    low: Num | None

    def rounded(self) -> Num:
        # The sum would turn -0.0 into 0.0.
        return self.high if self.low is None else copysign(self.high + self.low, self.high)

    def each(self, exact: Callable[[Num], Num]) -> Wide:
        """For a change of sign, or a scaling by a power of two."""
        return Wide(self.wide, exact(self.high), None if self.low is None else exact(self.low))

    def scaled(self, power_of_two: Operand) -> Wide:
        return self.each(lambda part: part * power_of_two)

    def __neg__(self) -> Wide:
        return self.each(lambda part: -part)

    def __add__(self, other: Wide | Operand) -> Wide:
        """Accurate even where the high parts cancel."""
        other = self.wide(other)
        if not self.wide.is_paired:
            return self.wide(self.high + other.high)
        high, low = two_sum(self.high, other.high)
        lows = [part for part in (self.low, other.low) if part is not None]
        for part in two_sum(*lows) if len(lows) == 2 else lows:
            high, low = ordered_two_sum(high, low + part)
        return self.wide.pair(high, low)

    def __sub__(self, other: Wide | Operand) -> Wide:
        return self + -self.wide(other)

    def __mul__(self, other: Wide | Operand) -> Wide:
        other = self.wide(other)
        if not self.wide.is_paired:
            return self.wide(self.high * other.high)
        high, low = two_product(self.high, other.high)
        for first, second in ((self, other), (other, self)):
            if first.low is not None:
                low = fma(first.low, second.high, low)
        return self.wide.pair(high, low)

    def __truediv__(self, other: Wide | Operand) -> Wide:
        other = self.wide(other)
        quotient = self.high / other.high
        if not self.wide.is_paired:
            return self.wide(quotient)
        rest = self._plus_low(residual(self.high, quotient, other.high))
        if other.low is not None:
            rest = fma(-quotient, other.low, rest)
        return self.wide.pair(quotient, rest / other.high)

    def square(self) -> Wide:
        return self * self

    def sqrt(self) -> Wide:
        root = apply("arith.sqrt", self.high)
        if not self.wide.is_paired:
            return self.wide(root)
        rest = self._plus_low(residual(self.high, root, root))
        return self.wide.pair(root, rest / larger(root + root, math.ulp(0)))

    def log1p(self) -> Wide:
        logarithm = apply("math.log1p", self.high)
        return Wide(self.wide, logarithm, None if self.low is None else self.low / (1 + self.high))

    def _plus_low(self, number: Num) -> Num:
        return number if self.low is None else number + self.low


def either(condition: Num, if_true: Wide, if_false: Wide) -> Wide:
    high = select(condition, if_true.high, if_false.high)
    lows = [high.like(0) if each.low is None else each.low for each in (if_true, if_false)]
    return if_true.wide.pair(high, select(condition, *lows))


def angle(y: Wide, x: Wide) -> Wide:
    """`arctan2`. Its arguments may be infinite."""
    theta = apply("math.arctan2", y.high, x.high)
    shifts = [w.low / w.high * sign for w, sign in ((y, 1), (x, -1)) if w.low is not None]
    if not shifts:
        return y.wide(theta)
    slope = y.high / x.high
    correction = sum(shifts[1:], shifts[0]) * slope / fma(slope, slope, 1)
    return y.wide.pair(theta, select(is_finite(correction), correction, 0))


def norm(z: Complex, wide: Precision) -> Wide:
    """The square of the modulus."""
    return wide(z.re).square() + wide(z.im).square()


def norm_minus_one(z: Complex, wide: Precision) -> Wide:
    """Near the unit circle the larger square, less one, is exact."""
    x, y = z.each(abs)
    return wide(select(x < y, y, x)).square() - 1 + wide(select(x < y, x, y)).square()


def exponent_of(z: Complex) -> Num:
    """The k that puts the larger part of z / 2^k between 1/2 and 1."""
    return apply("math.frexp_exponent", larger(abs(z.re), abs(z.im)))


def ldexp(x: Num, exponent: Operand) -> Num:
    return apply("math.ldexp", x, exponent)


def scaled(z: Complex, exponent: Num) -> Complex:
    return z.each(lambda part: ldexp(part, exponent))


def widely(function: Callable[..., Complex]) -> Callable[..., Complex]:
    """Makes one for both types of a function of f64 parts and a `Precision`."""

    @wraps(function)
    def expand(*operands: Complex) -> Complex:
        part = operands[0].re.element
        return function(*(z.to(F64) for z in operands), PAIRED if part is F64 else PLAIN).to(part)

    return expand


def in_f64(function: Callable[..., Complex]) -> Callable[..., Complex]:
    """Registers such a function as an expansion."""
    complex_expansion(widely(function))
    return function
