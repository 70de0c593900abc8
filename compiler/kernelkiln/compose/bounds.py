"""What is known at build time of a Python number's value. A check that it proves is left out."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kernelkiln.ir.extent import Atom, Call, Extent, Variable
from kernelkiln.ir.types import I64, Scalar

_HUGE_BITS = 512
_HUGE = 2**_HUGE_BITS
"""Anything larger counts as infinite, which keeps the bounds of a chain of products short."""


@dataclass(frozen=True)
class Bounds:
    """The least and the greatest value. Each is an int, a float or an infinity."""

    low: float
    high: float

    @staticmethod
    def around(*numbers: float) -> Bounds:
        low, high = min(numbers), max(numbers)
        return Bounds(
            min(low, _HUGE) if low >= -_HUGE else -math.inf,
            max(high, -_HUGE) if high <= _HUGE else math.inf,
        )

    @staticmethod
    def of_type(element: Scalar) -> Bounds:
        if element.kind not in "iu":
            return Bounds(0, 1) if element.kind == "b" else ANY
        return Bounds(np.iinfo(element.dtype).min, np.iinfo(element.dtype).max)

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high)

    def fit(self, element: Scalar) -> bool:
        return self.clipped(element) == self

    def clipped(self, element: Scalar) -> Bounds:
        """After a check that the number fits this type."""
        room = Bounds.of_type(element)
        return Bounds(*(min(max(end, room.low), room.high) for end in (self.low, self.high)))

    def __contains__(self, number: float) -> bool:
        return self.low <= number <= self.high

    def __or__(self, other: Bounds) -> Bounds:
        return Bounds(min(self.low, other.low), max(self.high, other.high))

    def __add__(self, other: Bounds) -> Bounds:
        return Bounds.around(self.low + other.low, self.high + other.high)

    def __neg__(self) -> Bounds:
        return Bounds(-self.high, -self.low)

    def __sub__(self, other: Bounds) -> Bounds:
        return self + -other

    def __mul__(self, other: Bounds) -> Bounds:
        ends = [(a, b) for a in (self.low, self.high) for b in (other.low, other.high)]
        return Bounds.around(*(a * b if a and b else 0 for a, b in ends))

    def __abs__(self) -> Bounds:
        return Bounds(max(self.low, -self.high, 0), self.magnitude)


ANY = Bounds(-math.inf, math.inf)
_ZERO, _ONE = Bounds(0, 0), Bounds(1, 1)


def _quotient(a: Bounds, b: Bounds) -> Bounds:
    if b.low >= 1 and a.magnitude < math.inf:
        return Bounds(min(a.low // b.low, 0), max(a.high // b.low, 0))
    return a | _ZERO if b.low >= 0 else a | -a


def _remainder(_: Bounds, b: Bounds) -> Bounds:
    return Bounds(min(b.low + 1, 0), max(b.high - 1, 0))


def _either_bits(a: Bounds, b: Bounds) -> Bounds:
    both = a | b
    if both.magnitude == math.inf:
        return ANY
    limit = 1 << int(max(both.high, -both.low - 1)).bit_length()
    return Bounds(-limit if both.low < 0 else 0, limit - 1)


def _common_bits(a: Bounds, b: Bounds) -> Bounds:
    masks = [each.high for each in (a, b) if each.low >= 0]
    return Bounds(0, min(masks)) if masks else _either_bits(a, b)


def _power(base: Bounds, exponent: Bounds) -> Bounds:
    """A negative power of an integer lies between -1 and 1."""
    largest, times = max(base.magnitude, 1), max(exponent.high, 0)
    is_huge = largest > 1 and times > 0 and math.log2(largest) * times > _HUGE_BITS
    top = math.inf if is_huge else largest**times if largest > 1 else 1
    return Bounds.around(-top if base.low < 0 else int(base.low >= 1 and exponent.low >= 0), top)


def _power_of_two(exponent: float) -> Bounds:
    return Bounds.around(1 << int(min(max(exponent, 0), _HUGE_BITS)))


OF_INTEGERS: dict[np.ufunc, Callable[..., Bounds]] = {
    np.add: Bounds.__add__,
    np.subtract: Bounds.__sub__,
    np.multiply: Bounds.__mul__,
    np.negative: Bounds.__neg__,
    np.absolute: Bounds.__abs__,
    np.positive: lambda a: a,
    np.invert: lambda a: -a - _ONE,
    np.floor_divide: _quotient,
    np.remainder: _remainder,
    np.power: _power,
    np.left_shift: lambda a, count: a * _power(Bounds(2, 2), count),
    np.right_shift: lambda a, n: _quotient(a, _power_of_two(n.low)),
    np.bitwise_and: _common_bits,
    np.bitwise_or: _either_bits,
    np.bitwise_xor: _either_bits,
    np.minimum: lambda a, b: Bounds(min(a.low, b.low), min(a.high, b.high)),
    np.maximum: lambda a, b: Bounds(max(a.low, b.low), max(a.high, b.high)),
}
"""The bounds of what each makes of Python's integers."""

_IN_EXTENTS = {
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "min": np.minimum,
    "max": np.maximum,
}


def of_extent(extent: Extent) -> Bounds:
    def of_atom(atom: Atom) -> Bounds:
        if isinstance(atom, Call):
            return OF_INTEGERS[_IN_EXTENTS[atom.function]](*map(of_extent, (atom.left, atom.right)))
        room = Bounds.of_type(I64)
        return room if isinstance(atom, Variable) and atom.may_be_negative else Bounds(0, room.high)

    terms = (
        math.prod(map(of_atom, atoms), start=Bounds.around(factor))
        for atoms, factor in extent.terms
    )
    total = sum(terms, _ZERO)
    return Bounds(max(total.low, 0), total.high) if extent.never_negative else total
