"""Repeats each element of a vector as often as the data says, on the CPU."""

from __future__ import annotations

from kernelkiln.compose.procedures import Cursor, procedure
from kernelkiln.dialects import hlo, scf
from kernelkiln.dialects.num import Num, i64, larger, select, smaller
from kernelkiln.dialects.shape import extent_value
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import ONE, ZERO, Extent, axis, call

_RUNS_OF_A_POINT = 256
_BLOCK = 8
"""A run is written in whole blocks, so a short one takes no branch. The next covers the excess."""


def in_runs(elements: Value, ends: Value, total: Extent) -> Value:
    """Each element fills the result from the end before its own. No end is negative."""
    (length,) = ends.shaped.shape
    points = call("floordiv", length + (_RUNS_OF_A_POINT - 1), Extent.of(_RUNS_OF_A_POINT))

    def body(cursors: list[Cursor]) -> None:
        into, source, limits, number = cursors
        first = number.read() * _RUNS_OF_A_POINT
        last = smaller(first + _RUNS_OF_A_POINT, Num(extent_value(length)))

        def end_of(run: Num) -> Num:
            return smaller(limits.moved(0, run).read(), Num(extent_value(total)))

        def step(run: Num, start: list[Num]) -> list[Num]:
            _fill(into, source.moved(0, run).read(), start[0], stop := end_of(run), room)
            return [stop]

        room = end_of(last - 1)
        scf.fold(first, last, 1, [select(first > 0, end_of(larger(first - 1, 0)), i64(0))], step)

    arrays = [(array, [ZERO]) for array in (hlo.empty((total,), elements.element), elements, ends)]
    arrays.append((hlo.positions((points,)), [axis(0)]))
    steps = call("floordiv", total, call("max", points * 4, ONE)) + 2 * _RUNS_OF_A_POINT
    return procedure((points,), arrays, 1, body, steps)[0]


def _fill(into: Cursor, element: Num, start: Num, stop: Num, room: Num) -> None:
    """From `room` on, the result is another point's."""
    reach = larger(stop, start + 1)

    def in_blocks() -> None:
        with scf.loop(start, reach, _BLOCK) as block:
            for place in range(_BLOCK):
                into.moved(0, block + place).write(element)

    def exactly() -> None:
        with scf.loop(start, stop) as place:
            into.moved(0, place).write(element)

    scf.either(reach <= room - _BLOCK, in_blocks, exactly)
