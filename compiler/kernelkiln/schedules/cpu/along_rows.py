"""Reductions and stitched rows on the CPU, with the lanes along each row.

The loop over rows is software-pipelined. A row's last sweep mostly waits for divisions and stores,
and the other sweeps for other execution units. So most of the last sweep is delayed, and runs
inside a sweep of the next row, the *carrier*.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from kernelkiln.dialects import ptr, scf
from kernelkiln.dialects.num import Num, i64, select
from kernelkiln.ir.types import I64
from kernelkiln.schedules.cpu.columns import Columns, for_columns, whole_iterations
from kernelkiln.schedules.cpu.row_sweep import RowSweep
from kernelkiln.schedules.cpu.scans import Scans
from kernelkiln.schedules.cpu.sweeps import cache_length, compute, run_sweeps, slots
from kernelkiln.schedules.cpu.tile import Tile
from kernelkiln.schedules.cpu.vectors import Vectors
from kernelkiln.schedules.lanes import Lanes, Spread, flatten
from kernelkiln.schedules.sweep_plan import Array, Sweep, SweepPlan

COSTLIEST_PIPELINED = 40
"""A costlier last sweep keeps the processor busy by itself, and is not worth a second copy."""


def schedule(plan: SweepPlan, tile: Tile, vectors: Vectors) -> None:
    _Rows(plan, tile, vectors).run()


class _Rows:
    def __init__(self, plan: SweepPlan, tile: Tile, vectors: Vectors) -> None:
        self._plan, self._tile, self._vectors = plan, tile, vectors
        self._lanes, self._carrier = tile.scope(vectors), _carrier_of_last_sweep(plan)
        length = cache_length(tile.width)
        self._cache = dict(zip(plan.cached, slots(plan.cached, tile.cache, length), strict=True))
        self._of_row = [array.value for array in plan.outer_reads]
        self._of_row += [result for sweep in plan.reducing for result in sweep.results]

    def run(self) -> None:
        """The loop carries the previous row's range of delayed columns, and its per-row values."""
        first = self._lanes.inner()
        self._tile.read(first, self._plan.outer_reads, i64(0), None)
        for sweep in self._plan.reducing:
            first.bind(sweep.results, flatten(first.identities(sweep)))
        nothing_left = [i64(0), i64(0), *(first[value][0] for value in self._of_row)]
        scf.fold(0, self._tile.rows, 1, nothing_left if self._carrier else [], self._row)

    def _row(self, row: Num, left: list[Num]) -> list[Num]:
        plan, tile, lanes = self._plan, self._tile, self._lanes.inner()
        scans = Scans(plan, tile, Columns(lanes, row), tile.rows)
        catch_up = self._catching_up(scans, row - 1, left) if self._carrier else None

        def reduce_row(sweep: Sweep) -> list[Num]:
            def step(columns: Columns) -> Lanes:
                if sweep is self._carrier and catch_up and columns.count is None:
                    catch_up(columns.start)
                return self._compute(scans, sweep, row, columns)

            reduction = RowSweep(plan, sweep, lanes, self._vectors, step)
            totals = lanes.regroup(reduction.run(tile.width))
            return flatten(reduction.search.positions(totals, position))

        def position(array: Array, column: Spread) -> Spread:
            return [tile.position(array, row, *column)]

        def finish() -> None:
            with scf.when(tile.is_last):
                for array in plan.outer_writes:
                    ptr.store(lanes[array.value][0], tile.row(array, row))
            if plan.last.writes:
                # If every column is delayed, this skips the per-row divisions and roots too.
                with scf.when(end - first < tile.width):
                    self._store_outside(scans, lanes, row, first, end)

        first, end = self._delayed_columns(row)
        tile.read(lanes, plan.outer_reads, row, None)
        run_sweeps(plan, tile, Columns(lanes, row), tile.rows, reduce_row, finish, scans.carrying)
        return [first, end, *(lanes[value][0] for value in self._of_row)] if self._carrier else []

    def _delayed_columns(self, row: Num) -> tuple[Num, Num]:
        tile = self._tile
        first = tile.start_row(row, self._vectors) if self._plan.last.writes else i64(0)
        if not self._carrier:
            return first, first
        has_next = (tile.sweep < 0) & (row + 1 < tile.rows)
        bulk = whole_iterations(tile.width - first, self._vectors)
        return first, first + select(has_next, bulk, 0)

    def _catching_up(self, scans: Scans, row: Num, left: list[Num]) -> Callable[[Num], None]:
        """A function that runs one iteration of the delayed last sweep, at a given offset."""
        (first, end, *of_row), lanes = left, self._lanes.inner()
        lanes.bind(self._of_row, of_row)
        for sweep in self._plan.sweeps:
            lanes.run(sweep.before)

        def catch_up(done: Num) -> None:
            with scf.when(done < end - first):
                wide = lanes.inner(self._vectors.width, self._vectors.copies)
                self._store(scans, row, Columns(wide, first + done))

        return catch_up

    def _compute(self, scans: Scans, sweep: Sweep, row: Num, columns: Columns) -> Lanes:
        self._tile.prefetch(columns, row, sweep, self._carrier or self._plan.busiest)
        in_cache = Columns(columns.lanes, columns.start)
        scan = partial(scans.along, columns)
        return compute(sweep, self._tile, row, columns, in_cache, self._cache, scan)

    def _store_outside(self, scans: Scans, lanes: Lanes, row: Num, pause: Num, resume: Num) -> None:
        """The columns before `pause`, then those from `resume` on, with the code written once."""
        vectors, repeat = self._vectors, self._tile.shortest_repeat(self._vectors)
        with scf.loop(pause.eq(0).to(I64), 2) as stretch:
            is_head = stretch.eq(0)
            first, end = select(is_head, 0, resume), select(is_head, pause, self._tile.width)
            for_columns(lanes, vectors, first, end, partial(self._store, scans, row), repeat)

    def _store(self, scans: Scans, row: Num, columns: Columns) -> None:
        self._compute(scans, self._plan.last, row, columns)
        self._tile.write(columns, self._plan.last.writes, row)


def _carrier_of_last_sweep(plan: SweepPlan) -> Sweep | None:
    """The costliest sweep that runs before the previous row's cached values are overwritten."""
    last, candidates = plan.last, []
    can_wait = last.writes and last.cost <= COSTLIEST_PIPELINED and not last.scans
    for sweep in plan.reducing if can_wait else ():
        candidates.append(sweep)
        if any(value in last.restored for value in sweep.saved):
            break
    return max(reversed(candidates), key=lambda sweep: sweep.cost, default=None)
