"""The order in which threads take vectors when an array runs across the lines.

That is so when the caller passes an array transposed, which only its strides tell. If a wave went
along one line, each of its loads from that array would use one element of every 32-byte sector
that it fetches. So it goes across a band of lines first, and uses whole sectors of every array.
"""

from __future__ import annotations

import operator
from functools import reduce

from kernelkiln.abi import Access
from kernelkiln.dialects import scf
from kernelkiln.dialects.num import Num, as_num, ceil_div, i64, select
from kernelkiln.ir.types import BOOL, I32
from kernelkiln.schedules.gpu.nest import Axes, Divisor

_FEWEST_LINES, _MOST_LINES = 8, 16
"""The height of a band. At 16, a wave of 32 still takes two vectors (a sector) from each line."""


def crossing_axis_second(axes: Axes) -> list[Num]:
    """An order of the axes that puts second the one along which a transposed array is dense."""
    if len(axes.sizes) < 3:
        return []
    second = select(_is_crossed(axes, 2) & ~_is_crossed(axes, 1), i64(2), 1)
    return [i64(0), second, 3 - second]


class Bands:
    """Maps the number of a thread's vector (a turn) to a task, band by band. Made on the host."""

    def __init__(self, axes: Axes, per_line: Num, width: int) -> None:
        """Tasks are numbered line by line. Each is a vector of `width` elements."""
        self._lines = min(max(2 * width, _FEWEST_LINES), _MOST_LINES)
        lines = reduce(operator.mul, axes.sizes[1:], i64(1))
        self.is_needed = _is_crossed(axes, 1) if len(axes.sizes) > 1 else None
        if self.is_needed is not None:
            self.is_needed &= lines >= self._lines
            lines = select(self.is_needed, ceil_div(lines, self._lines) * self._lines, lines)
        self.turns = lines * per_line
        self._per_line, self._per_band = per_line.to(I32), Divisor(per_line * self._lines, I32)

    def tasks(self, turns: list[Num]) -> list[Num]:
        """In a kernel. A turn that has nothing to do gets a task past the last."""
        if self.is_needed is None:
            return turns
        return scf.choose(self.is_needed, lambda: list(map(self._task, turns)), lambda: turns)

    def _task(self, turn: Num) -> Num:
        band, within = self._per_band.divide(turn)
        line = band * self._lines + (within & (self._lines - 1))
        return line * self._per_line + (within >> (self._lines.bit_length() - 1))


def _is_crossed(axes: Axes, axis: int) -> Num:
    """Whether some array is denser along this axis than along the lines."""
    crossings = (
        strides[axis].ne(0) & (abs(strides[axis]) < abs(strides[0]))
        for array, strides in axes.strides.items()
        if array.access is not Access.POSITION
    )
    return reduce(operator.or_, crossings, as_num(False, BOOL))
