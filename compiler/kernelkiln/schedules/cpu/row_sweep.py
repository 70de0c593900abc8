"""One reducing sweep along one row: unrolled vectors, then a tail, then the lanes combined."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce

from kernelkiln.dialects import scf, vector
from kernelkiln.dialects.num import Num, i64, select
from kernelkiln.ir.types import I64, Scalar
from kernelkiln.schedules.cpu import extremes
from kernelkiln.schedules.cpu.columns import Apart, Columns, tail_columns, whole_iterations
from kernelkiln.schedules.cpu.counting import longest_row
from kernelkiln.schedules.cpu.search import Search
from kernelkiln.schedules.cpu.vectors import Vectors
from kernelkiln.schedules.lanes import Lanes, Spread, flatten
from kernelkiln.schedules.searches import searched_positions
from kernelkiln.schedules.sweep_plan import Sweep, SweepPlan

COSTLIEST_IN_STREAMS = 12
"""A costlier sweep does not wait for memory."""
SHORTEST_ROW_IN_STREAMS = 8192
FEWEST_LOCATED_ITERATIONS = 16
"""With fewer, it does not pay to first find the iteration that holds the extreme."""


class RowSweep:
    def __init__(
        self,
        plan: SweepPlan,
        sweep: Sweep,
        lanes: Lanes,
        vectors: Vectors,
        compute: Callable[[Columns], Lanes],
    ) -> None:
        """`compute` runs the sweep's steps on some columns, perhaps more than once."""
        self.search = Search(sweep, vectors, longest_row(plan, across=False))
        self._sweep, self._narrowed, self._compute = sweep, self.search.narrowed, compute
        self._lanes, self._vectors = lanes, vectors
        self._wide = lanes.inner(vectors.width, vectors.copies)
        self._searches = bool(searched_positions(sweep))
        is_only = len(plan.reducing) == 1 and not plan.last.writes and vectors.rows == 1
        is_light = sweep.cost <= COSTLIEST_IN_STREAMS and not sweep.has_positions
        # Cores with AVX-512 read one stream faster than several that are so short.
        self._reads_streams = is_only and is_light and not (vectors.fills_lines or sweep.scans)

    def run(self, width: Num) -> list[Num]:
        """The sweep's results, with a column in place of each searched position."""
        whole = whole_iterations(width, self._vectors)
        is_extreme = extremes.is_extreme(self._sweep) and not self._sweep.scans
        if is_extreme and len(self._sweep.results) == 1:
            totals = self._find(whole)
        elif not (is_extreme and self._searches):
            totals = self._fold(whole)
        elif self._vectors.rows > 1:
            winners, has_nan = self._winners(whole)
            found = flatten(self.search.plus_lane(self._wide, winners))
            totals = scf.choose(has_nan, partial(self._fold, whole), lambda: found, rare=True)
        else:
            is_long = whole >= FEWEST_LOCATED_ITERATIONS * self._vectors.unrolled_width
            totals = scf.choose(is_long, partial(self._locate, whole), partial(self._fold, whole))
        may_overlap = self._vectors.rows > 1 and not self._sweep.scans
        add_tail = self._add_last_vector if may_overlap else self._add_vectors
        return self._combine_lanes(add_tail(totals, whole, width))

    def _find(self, whole: Num) -> list[Num]:
        ([first, *others],), nans = extremes.find(self._wide, self._sweep, *self._loop(whole))
        if self._vectors.rows == 1:
            return [select(nans, math.nan, reduce(extremes.better(self._sweep), others, first))]
        again = partial(self._fold, whole)
        return scf.choose(vector.any_lane(nans), again, lambda: [first, *others], rare=True)

    def _fold(self, whole: Num) -> list[Num]:
        (bounds, elements), wide, sweep = self._loop(whole), self._wide, self._narrowed
        if self._vectors.rows == 1 and sweep.steps and not self._searches:
            # The steps hide one accumulator's latency, and more would take their registers.
            def combined(at: Num) -> list[Spread]:
                return [[each] for each in _combine_copies(wide, sweep, elements(at))]

            return flatten(self.search.fold(wide.inner(copies=1), bounds, combined))
        totals = self.search.plus_lane(wide, self.search.fold(wide, bounds, elements))
        return _combine_copies(wide, sweep, totals) if self._vectors.rows == 1 else flatten(totals)

    def _loop(self, whole: Num) -> tuple[extremes.Bounds, Callable[[Num], list[Spread]]]:
        return (i64(0), whole, i64(self._vectors.unrolled_width)), partial(self._elements, whole)

    def _winners(self, whole: Num) -> tuple[list[Spread], Num]:
        scope = self._wide.inner(copies=self._vectors.rows)
        return extremes.locate(scope, self._narrowed, *self._loop(whole))

    def _locate(self, whole: Num) -> list[Num]:
        """Find the iteration with the extreme, then search only that. With a NaN, search all."""
        winners, has_nan = self._winners(whole)
        winner = self._combine_lanes(flatten(winners))[1].to(I64)
        first, end = (
            select(has_nan, 0, winner),
            select(has_nan, whole, winner + self._vectors.unrolled_width),
        )
        nothing = flatten(self._wide.inner(copies=1).identities(self._narrowed))
        return self._add_vectors(nothing, first, end)

    def _elements(self, whole: Num, at: Num) -> list[Spread]:
        columns = Columns(self._wide.inner(), at)
        scope = self._compute(_in_streams(columns, whole) if self._reads_streams else columns)
        return self.search.terms(scope)

    def _add_vectors(self, totals: list[Num], first: Num, end: Num) -> list[Num]:
        def add(start: Num, totals: list[Num]) -> list[Num]:
            columns = tail_columns(self._lanes, self._vectors, start, end)
            return self._add(totals, columns, columns.in_use)

        return scf.fold(first, end, self._vectors.width, totals, add)

    def _add_last_vector(self, totals: list[Num], first: Num, end: Num) -> list[Num]:
        """The tail of jammed rows. Each is at least a vector long, so the last can overlap."""
        columns = Columns(self._wide.inner(), end - self._vectors.width)
        done = replace(columns, count=first - columns.start)
        add = partial(self._add, totals, columns, lambda like: ~done.in_use(like))
        return scf.choose(first < end, add, lambda: totals)

    def _add(
        self, totals: list[Num], columns: Columns, is_new: Callable[[Scalar], Num]
    ) -> list[Num]:
        scope = self._compute(columns)
        operands = self.search.terms(scope)
        found = self.search.numbered(operands, self.search.columns(scope, columns.start))
        used = [
            [select(is_new(each.element), each, idle[0]) for each in spread]
            for spread, idle in zip(found, scope.identities(self._narrowed), strict=True)
        ]
        return flatten(scope.combine(self._narrowed, scope.regroup(totals), used))

    def _combine_lanes(self, flat: list[Num]) -> list[Num]:
        """The horizontal reduction, to one lane a row. Rows pair up first, so no lane is idle."""
        width, rows = self._vectors.width, self._vectors.rows
        scope = self._lanes.inner(width, rows)
        totals = scope.regroup(flat)
        while scope.copies > 1:
            scope = scope.inner(copies=scope.copies // 2)
            sides = ([_zipped(total, side, rows) for total in totals] for side in (0, 1))
            totals = scope.combine(self._narrowed, *sides)
        while (width := width // 2) >= rows:
            halves = ([[vector.part(total[0], at, width)] for total in totals] for at in (0, width))
            totals = scope.inner(width).combine(self._narrowed, *halves)
        return flatten(totals)


def _in_streams(columns: Columns, length: Num) -> Columns:
    """Each copy takes a part of a long row, as memory delivers several streams faster than one."""
    lanes, is_long = columns.lanes, length >= SHORTEST_ROW_IN_STREAMS
    if lanes.copies.bit_count() > 1:
        return columns
    shift = select(is_long, i64(lanes.copies.bit_length() - 1), 0)
    return Apart(
        lanes, columns.start >> shift, distance=select(is_long, length >> shift, lanes.width)
    )


def _combine_copies(lanes: Lanes, sweep: Sweep, totals: list[Spread]) -> list[Num]:
    single = lanes.inner(copies=1)
    copies = [single.regroup(copy) for copy in zip(*totals, strict=True)]
    while len(copies) > 1:
        copies.append(single.combine(sweep, copies.pop(0), copies.pop(0)))
    return flatten(copies[0])


def _zipped(total: Spread, side: int, rows: int) -> Spread:
    """The even or the odd lanes of each two vectors, in the order of the cheapest shuffles."""
    width = vector.lane_count(total[0])
    lanes = [
        source + group + lane
        for group in range(0, width, rows)
        for source in (0, width)
        for lane in range(side, rows, 2)
    ]
    return [vector.shuffle(a, b, lanes) for a, b in zip(total[::2], total[1::2], strict=True)]
