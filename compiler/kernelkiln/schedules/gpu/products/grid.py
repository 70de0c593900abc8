"""Where each block's tile lies in the result."""

from __future__ import annotations

from dataclasses import dataclass

from kernelkiln.dialects.num import Num, ceil_div, select
from kernelkiln.ir.types import I64
from kernelkiln.schedules.gpu.nest import Divisor
from kernelkiln.schedules.gpu.products.sides import Sides
from kernelkiln.targets.matrix_cores import Place

_NEIGHBOURS = 8
"""The rows of tiles that run together, and so share the right factor in the cache."""


@dataclass(frozen=True)
class Tile:
    row: Num
    column: Num
    batch: list[Num]


class Grid:
    """Made on the host. A kernel's own division would be a call, which stalls `wgmma`."""

    def __init__(self, sides: Sides, shape: Place) -> None:
        self._shape, self._down = shape, ceil_div(sides.rows.count, shape[0])
        across = ceil_div(sides.columns.count, shape[1])
        self.count = self._down * across * sides.batch[0] * sides.batch[1]
        self._all, self._matrix, self._inner, self._band, self._last_rows = (
            Divisor(size, I64)
            for size in (
                self.count,
                self._down * across,
                sides.batch[0],
                across * _NEIGHBOURS,
                self._down % _NEIGHBOURS,
            )
        )

    def find(self, number: Num) -> tuple[Num, Tile]:
        """In a kernel: how often so many go round the whole grid, and the tile that comes next."""
        rounds, number = self._all.divide(number)
        matrix, number = self._matrix.divide(number)
        band, number = self._band.divide(number)
        top, (column, row) = band * _NEIGHBOURS, self._last_rows.divide(number)
        is_whole = top + _NEIGHBOURS <= self._down
        row = top + select(is_whole, number % _NEIGHBOURS, row)
        column = select(is_whole, number // _NEIGHBOURS, column)
        outer, inner = self._inner.divide(matrix)
        return rounds, Tile(row * self._shape[0], column * self._shape[1], [inner, outer])
