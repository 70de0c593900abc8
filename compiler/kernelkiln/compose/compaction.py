"""The positions of the set elements of a vector of bools.

Runs of it are counted side by side. A scan of the counts then tells each run where to write.
"""

from __future__ import annotations

from kernelkiln.compose.procedures import Cursor, procedure, scan
from kernelkiln.dialects import hlo, scf
from kernelkiln.dialects.num import Num, i64, smaller
from kernelkiln.dialects.shape import extent_value
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import ZERO, Extent, axis, call
from kernelkiln.ir.types import I64

_RUN = 256


def set_positions(truths: Value, count: Extent) -> Value:
    """`count` of the truths are set."""
    (length,) = truths.shaped.shape
    runs = (call("floordiv", length + (_RUN - 1), Extent.of(_RUN)),)

    def steps_of(run: Cursor) -> Num:
        return smaller(Num(extent_value(length)) - run.read() * _RUN, _RUN)

    def add_up(cursors: list[Cursor]) -> None:
        total, row, run = cursors

        def step(at: Num, so_far: list[Num]) -> list[Num]:
            return [so_far[0] + row.moved(0, at).read().to(I64)]

        total.write(*scf.fold(0, steps_of(run), 1, [i64(0)], step))

    def gather(cursors: list[Cursor]) -> None:
        found, own, end, row, run = cursors
        origin, last = run.read() * _RUN, smaller(end.read(), Num(extent_value(count)))

        # Every position is written, and a set one stays. That spares an unpredictable branch.
        def step(state: list[Num]) -> list[Num]:
            at, place = state
            found.moved(0, place).write(origin + at)
            return [at + 1, place + row.moved(0, at).read().to(I64)]

        steps = steps_of(run)
        first = [i64(0), end.read() - own.read()]
        scf.repeat(first, lambda state: (state[1] < last) & (state[0] < steps), step)

    each = [axis(0)]
    rows = [(truths, [axis(0) * _RUN]), (hlo.positions(runs), each)]
    (counts,) = procedure(runs, [(hlo.empty(runs, I64), each), *rows], 1, add_up, Extent.of(_RUN))
    (ends,) = scan([counts], 0, lambda a, b: [(Num(*a) + Num(*b)).value], associative=False)
    arrays = [(hlo.empty((count,), I64), [ZERO]), (counts, each), (ends, each), *rows]
    return procedure(runs, arrays, 1, gather, Extent.of(4 * _RUN))[0]
