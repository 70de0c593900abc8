"""Tables of roots of unity. Each is computed by itself, so no error grows along a table."""

from __future__ import annotations

import math
from collections.abc import Callable

from kernelkiln.compose.fourier.parts import Memory, Parts, on_vectors, side_by_side
from kernelkiln.dialects import memref
from kernelkiln.dialects.num import Num, ceil_div, i64, select
from kernelkiln.ir.types import F32, F64, I32, Scalar

_RUN = 8
"""A row has a multiple of so many entries, so that its loop is whole vectors."""


class Roots:
    """`exp(-2j * pi * power(row, column) / period)`. The power is a whole number in an f64."""

    def __init__(
        self, memory: Memory, rows: Num, columns: Num, period: Num, power: Callable[[Num, Num], Num]
    ) -> None:
        runs = ceil_div(columns, _RUN)
        self._pitch = runs * _RUN
        self._table = memory.new(memory.part, rows * self._pitch * 2)
        with (
            side_by_side(0, rows) as row,
            side_by_side(0, runs) as run,
            on_vectors(0, _RUN) as lane,
        ):
            column = run * _RUN + lane
            root = _root(power(row, column), period.to(F64), memory.part)
            for part, at in zip(root, self._places(row, column), strict=True):
                memref.store(part, self._table, [at])

    @staticmethod
    def in_a_row(
        memory: Memory, count: Num, period: Num, power: Callable[[Num], Num] = lambda k: k
    ) -> Roots:
        return Roots(memory, i64(1), count, period, lambda _, column: power(column).to(F64))

    def at(self, column: Num, row: Num | int = 0) -> Parts:
        return Parts(*(memref.load(self._table, [at]) for at in self._places(i64(row), column)))

    def _places(self, row: Num, column: Num) -> tuple[Num, Num]:
        start = row * self._pitch * 2
        return start + column, start + self._pitch + column


def _root(power: Num, period: Num, part: Scalar) -> Parts:
    """Whole quarter turns come off exactly, which they would not from a rounded angle."""
    quarters = (power * (4 / period) + 0.5).to(I32)
    angle = (power * 4 - quarters.to(F64) * period) * (math.pi / 2 / period)
    square, terms = angle * angle, 5 if part is F32 else 8
    sine = (angle + angle * _series(square, 3, terms)).to(part)
    cosine = (1 + _series(square, 2, terms)).to(part)
    is_odd, is_opposite = (quarters & 1).ne(0), (quarters & 2).ne(0)
    re, im = select(is_odd, -sine, cosine), select(is_odd, cosine, sine)
    return Parts(select(is_opposite, -re, re), select(is_opposite, im, -im))


def _series(square: Num, first: int, terms: int) -> Num:
    """Taylor's, for an eighth of a turn: `-square / first! + square**2 / (first + 2)! - ...`"""
    *others, last = ((-1) ** (k + 1) / math.factorial(first + 2 * k) for k in range(terms))
    total: Num = square * last
    for factor in reversed(others):
        total = (total + factor) * square
    return total
