"""How a block copies a factor into its slabs, where that needs no work on the way.

The factor is wide, has only whole stretches, and lies as its slabs do. Registers are scarce beside
a tile's sums, so a thread's stretches share one level if it lies along the depth, else one line.
"""

from __future__ import annotations

import operator

from kernelkiln.dialects import gpu
from kernelkiln.dialects.num import Num, larger, select, smaller, values
from kernelkiln.ir.types import I32
from kernelkiln.schedules.gpu.nest import Addresses, widened
from kernelkiln.schedules.gpu.products.grid import Tile
from kernelkiln.schedules.gpu.products.multipliers import THREADS
from kernelkiln.schedules.gpu.products.operands import Factor
from kernelkiln.schedules.gpu.products.sides import Side, Spot
from kernelkiln.schedules.gpu.products.slabs import Slab
from kernelkiln.schedules.gpu.stretches import ACCESS_BYTES


class Copies:
    def __init__(self, factor: Factor, slab: Slab, side: Side, first_line: Num, tile: Tile) -> None:
        self._factor, self._slab, self._batch = factor, slab, tile.batch
        rows, length = (slab.lines, slab.depth) if slab.along_depth else (slab.depth, slab.lines)
        per_row, thread = length // factor.width, gpu.thread_id()
        row, column = thread // per_row, thread % per_row * factor.width
        line, self._level = (row, column) if slab.along_depth else (column, row)
        self._offset, self._rows = (
            slab.offset(line, self._level),
            range(0, rows, THREADS // per_row),
        )
        own = first_line + widened(line)
        spots = [side.spot(own + row) for row in (self._rows if slab.along_depth else [0])]
        self._starts = list(map(self._start_of, spots))
        self._lines = larger(smaller(side.count - own, slab.lines), 0).to(I32)
        """That exist, from the thread's first on."""

    def _start_of(self, spot: Spot) -> Addresses:
        batch = list(map(operator.add, self._batch, spot.batch))
        return self._factor.addresses(batch, [spot.position])

    def start(self, memory: Num, first: Num, levels: Num) -> None:
        """Start to fill a slab with the levels from `first` on, and zeros after so many."""
        factor, slab = self._factor, self._slab
        level, left = first + widened(self._level), levels - self._level
        for number, row in enumerate(self._rows):
            if slab.along_depth:
                start, step = factor.at_level(self._starts[number], level), (row, 0)
            else:
                start, step = factor.at_level(self._starts[0], level + row), (0, row)
            size = select((self._lines > step[0]) & (left > step[1]), left.like(ACCESS_BYTES), 0)
            to = memory + slab.moved(self._offset, *step)
            gpu.CopyAsync.build(values([to, *start.values(), size]))
