"""The scans of a fused body. Each takes its row in order, so that it rounds as NumPy does.

With a row in each lane, a scan is one step on vectors. Along rows it goes column by column, with a
lane for each of the rows abreast, while the steps around it stay on whole vectors.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from kernelkiln.dialects import fuse, ptr, scf, vector
from kernelkiln.dialects.num import Num, i64
from kernelkiln.ir.core import Op, Value
from kernelkiln.ir.types import Vector
from kernelkiln.schedules.cpu.columns import Columns
from kernelkiln.schedules.cpu.sweeps import padded, slots
from kernelkiln.schedules.cpu.tile import Tile
from kernelkiln.schedules.cpu.transposed import transposed_squares
from kernelkiln.schedules.lanes import Lanes, Spread, flatten
from kernelkiln.schedules.sweep_plan import Sweep, SweepPlan


class Scans:
    """Their running totals lie on the stack, from which LLVM moves them to registers."""

    def __init__(self, plan: SweepPlan, tile: Tile, rows: Columns, row_count: Num) -> None:
        """`rows` says which of the tile's rows the lanes hold, as for `run_sweeps`."""
        self._plan, self._tile, self._rows, self._row_count = plan, tile, rows, row_count
        self._whole = Columns(rows.lanes, i64(0))
        count = rows.lanes.width * rows.lanes.copies
        self._totals = {value: ptr.stack(count * value.element.size) for value in plan.carried}

    @contextmanager
    def carrying(self, sweep: Sweep) -> Iterator[None]:
        """Around a sweep: it goes on from where it ended in the piece before."""
        if not sweep.scans:
            yield
            return
        plan, tile = self._plan, self._tile
        owners = [each for each in plan.sweeps for op in each.scans for _ in op.results]
        places = slots(plan.carried, tile.carries, padded(self._row_count))
        triples = zip(owners, plan.carried, places, strict=True)
        own = {value: place for owner, value, place in triples if owner is sweep}
        with scf.when(~tile.is_first):
            for value, place in own.items():
                self._whole.store(self._rows.load(place, value.element), self._totals[value])
        yield
        with scf.when(tile.sweep >= 0):
            for value, place in own.items():
                self._rows.store(self._whole.load(self._totals[value], value.element), place)

    def start_states(self, lanes: Lanes) -> None:
        """Those of a recurrence, in its first piece."""
        with scf.when(self._tile.is_first):
            for op in self._plan.last.scans:
                if isinstance(op, fuse.Previous):
                    self._keep(op, [lanes[op.operands[0]]])

    def end_states(self, lanes: Lanes) -> None:
        for op in self._plan.last.carries:
            lanes.bind(op.results, [self._total(op.operands[0])])

    def across(self, lanes: Lanes, position: Num, op: Op) -> None:
        if isinstance(op, fuse.Carry):
            self._whole.store(lanes[op.operands[1]], self._totals[op.operands[0]])
        elif isinstance(op, fuse.Scan):
            totals = self._begin(lanes, position, op, [lanes[value] for value in op.operands])
            self._keep(op, totals)
            lanes.bind(op.results, totals)
        else:
            lanes.bind(op.results, [self._total(op.result)])

    def along(self, columns: Columns, op: fuse.Scan) -> None:
        """Each copy has a row. Only a row's last vector may be partly used."""
        lanes, rows = columns.lanes, self._rows.lanes
        first, *others = zip(*(_by_column(lanes[value]) for value in op.operands), strict=True)
        totals = [self._begin(rows, columns.start, op, list(first))]
        for elements in others:
            totals.append(_combined(rows, op, totals[-1], list(elements)))
        self._keep(op, totals[-1])
        lanes.bind(op.results, map(_by_row, zip(*totals, strict=True)))

    def _begin(
        self, lanes: Lanes, position: Num, op: fuse.Scan, elements: list[Spread]
    ) -> list[Spread]:
        def going_on() -> list[Num]:
            return flatten(_combined(lanes, op, list(map(self._total, op.results)), elements))

        is_start = self._tile.is_first & position.eq(0)
        return lanes.regroup(scf.choose(is_start, partial(flatten, elements), going_on, rare=True))

    def _total(self, value: Value) -> Spread:
        return self._whole.load(self._totals[value], value.element)

    def _keep(self, op: Op, totals: list[Spread]) -> None:
        for value, total in zip(op.results, totals, strict=True):
            self._whole.store(total, self._totals[value])


def _combined(
    lanes: Lanes, op: fuse.Scan, totals: list[Spread], elements: list[Spread]
) -> list[Spread]:
    return [lanes.spread(each) for each in lanes.call(op.region, totals + elements)]


def _by_column(rows: Spread) -> list[Spread]:
    """For each lane, the short vector of its elements in all the rows."""
    count, width, turned = len(rows), vector.lane_count(rows[0]), transposed_squares(rows)
    return [[vector.part(own, at, count)] for at in range(0, width, count) for own in turned]


def _by_row(columns: Sequence[Spread]) -> Spread:
    parts = flatten(columns)
    if not isinstance(parts[0].type, Vector):
        return [vector.from_elements(parts)]
    count = vector.lane_count(parts[0])
    return transposed_squares([vector.joined(parts[number::count]) for number in range(count)])
