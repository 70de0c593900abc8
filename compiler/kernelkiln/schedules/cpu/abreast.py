"""Reductions and stitched rows on the CPU, several rows at a time (unroll-and-jam).

The lanes lie along a row, and each unrolled copy has a row of its own. The rows share the fixed
costs of a row: the tail, the horizontal reduction, and the arithmetic on per-row values, which fill
one vector. They are far apart in the tile, since memory delivers several streams faster than one.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from kernelkiln.abi import Access, Span
from kernelkiln.dialects import mem, ptr, scf, vector
from kernelkiln.dialects.num import Num, ceil_div, i64, select
from kernelkiln.ir.types import Scalar
from kernelkiln.schedules.cpu.columns import Apart, Columns, for_columns
from kernelkiln.schedules.cpu.lookups import ByRow
from kernelkiln.schedules.cpu.row_sweep import RowSweep
from kernelkiln.schedules.cpu.scans import Scans
from kernelkiln.schedules.cpu.sweeps import cache_length, compute, run_sweeps, slots
from kernelkiln.schedules.cpu.tile import Tile
from kernelkiln.schedules.cpu.vectors import Vectors
from kernelkiln.schedules.lanes import Lanes, Spread, flatten
from kernelkiln.schedules.searches import searched_positions
from kernelkiln.schedules.sweep_plan import Array, Sweep, SweepPlan


def suits(plan: SweepPlan) -> bool:
    """Not if the body computes with positions: that is fast only when the copies are adjacent."""

    def needs_no_ramp(sweep: Sweep, array: Array) -> bool:
        users = [op for op in sweep.steps if array.value in op.uses()]
        if users:
            is_base = all(isinstance(op, mem.Lookup) and op.base is array.value for op in users)
            return is_base and array.value not in sweep.operands
        return array in searched_positions(sweep).values()

    has_rows_to_share = any(array.span & Span.PARALLEL for array in plan.arrays)
    return has_rows_to_share and all(
        needs_no_ramp(sweep, array)
        for sweep in plan.sweeps
        for array in sweep.reads
        if array.access is Access.POSITION
    )


def schedule(plan: SweepPlan, tile: Tile, vectors: Vectors) -> None:
    apart = ceil_div(tile.rows, vectors.rows)
    with scf.loop(0, apart) as first:
        # A copy past the last row repeats the first copy's row.
        later = [first + number * apart for number in range(1, vectors.rows)]
        rows = [first, *(select(row < tile.rows, row, first) for row in later)]
        _JammedRows(plan, tile, vectors, rows).run()


@dataclass(frozen=True, kw_only=True)
class _InStates(Columns):
    """Gathers and scatters the partial results of rows that are not adjacent."""

    rows: list[Num]

    def load(self, row: Num, element: Scalar) -> Spread:
        return _gather(element, [row + number * element.size for number in self.rows])

    def store(self, spread: Spread, row: Num, **attrs: object) -> None:
        _scatter(spread, [row + number * spread[0].element.size for number in self.rows])


class _JammedRows:
    def __init__(self, plan: SweepPlan, tile: Tile, vectors: Vectors, rows: list[Num]) -> None:
        self._plan, self._tile, self._vectors, self._rows = plan, tile, vectors, rows
        self._lanes = tile.scope(vectors).inner(len(rows))
        self._length = cache_length(tile.width)
        starts = slots(plan.cached, tile.cache, self._length * len(rows))
        self._cache = dict(zip(plan.cached, starts, strict=True))
        self._states = _InStates(self._lanes, i64(0), rows=rows)
        self._scans = Scans(plan, tile, self._states, tile.rows)

    def run(self) -> None:
        for array in self._plan.outer_reads:
            if not array.span:
                self._tile.read(self._lanes, [array], i64(0), None)
            else:
                self._lanes.known[array.value] = self._one_of_each_row(array)
        plan, tile, around = self._plan, self._tile, self._scans.carrying
        run_sweeps(plan, tile, self._states, tile.rows, self._reduce, self._finish, around)

    def _one_of_each_row(self, array: Array) -> Spread:
        if array.access is Access.POSITION:
            return [vector.from_elements([ptr.as_integer(at) for at in self._starts(array)])]
        return _gather(array.element, self._starts(array))

    def _starts(self, array: Array) -> list[Num]:
        return [self._tile.row(array, row) for row in self._rows]

    def _reduce(self, sweep: Sweep) -> list[Num]:
        def position(array: Array, columns: Spread) -> Spread:
            step = self._lanes.spread(self._tile.step(array))[0]
            return [self._one_of_each_row(array)[0] + columns[0] * step]

        scope, step = self._along_rows(sweep), partial(self._compute, sweep)
        reduction = RowSweep(self._plan, sweep, scope, self._vectors, step)
        totals = self._lanes.regroup(reduction.run(self._tile.width))
        return flatten(reduction.search.positions(totals, position))

    def _finish(self) -> None:
        tile, last = self._tile, self._plan.last
        with scf.when(tile.is_last):
            for array in self._plan.outer_writes:
                _scatter(self._lanes[array.value], self._starts(array))

        def store(columns: Columns) -> None:
            self._compute(last, columns)
            tile.write(columns, last.writes, self._rows)

        if last.writes:
            repeat = tile.shortest_repeat(self._vectors)
            for_columns(self._along_rows(last), self._vectors, i64(0), tile.width, store, repeat)

    def _along_rows(self, sweep: Sweep) -> Lanes:
        """A scope in which each row's values fill the lanes of its copy."""
        scope = self._lanes.inner(self._vectors.width, self._vectors.copies)
        for value in sweep.of_row:
            (whole,) = self._lanes[value]
            picks = ([copy] * scope.width for copy in range(scope.copies))
            spread = (vector.shuffle(whole, whole, lanes) for lanes in picks)
            scope.known[value] = ByRow(spread, vector.elements(whole))
        return scope

    def _compute(self, sweep: Sweep, columns: Columns) -> Lanes:
        if self._vectors.fills_lines:
            with scf.when(self._tile.prefetches):
                for row in self._rows:
                    self._tile.prefetch(columns.single(), row, sweep, self._plan.busiest)
        in_cache = Apart(columns.lanes, columns.start, distance=self._length)
        scan = partial(self._scans.along, columns)
        return compute(sweep, self._tile, self._rows, columns, in_cache, self._cache, scan)


def _gather(element: Scalar, addresses: list[Num]) -> Spread:
    return [vector.from_elements([ptr.load(element, address) for address in addresses])]


def _scatter(spread: Spread, addresses: list[Num]) -> None:
    for lane, address in enumerate(addresses):
        ptr.store(vector.extract(spread[0], lane), address)
