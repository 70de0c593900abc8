"""One reducing sweep along one row: unrolled vectors, then a tail, then the lanes combined."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from kernelkiln.dialects import scf, vector
from kernelkiln.dialects.num import Num, i64, select
from kernelkiln.ir.types import I64, U64
from kernelkiln.schedules import cpu_extremes
from kernelkiln.schedules.cpu_columns import Columns, tail_columns, whole_iterations
from kernelkiln.schedules.cpu_search import Search, searched_positions
from kernelkiln.schedules.cpu_vectors import Vectors
from kernelkiln.schedules.lanes import Lanes, Spread, flatten
from kernelkiln.schedules.plan import Plan, Sweep

COSTLIEST_STREAMED = 12
"""A costlier sweep does not wait for memory."""
STREAMS = 4
SHORTEST_STREAM = 2048
FEWEST_LOCATED_ITERATIONS = 16
"""With fewer, finding the winning one first does not pay."""


class RowSweep:
    def __init__(
        self,
        plan: Plan,
        sweep: Sweep,
        lanes: Lanes,
        vectors: Vectors,
        compute: Callable[[Columns], Lanes],
    ) -> None:
        """`compute` runs the sweep's steps on some columns, perhaps more than once."""
        self.search = Search(sweep, vectors.lane_bytes, is_long=bool(plan.cached))
        self._sweep, self._narrowed, self._compute = sweep, self.search.narrowed, compute
        self._lanes, self._vectors = lanes, vectors
        self._wide = lanes.inner(vectors.width, vectors.copies)
        self._searches = bool(searched_positions(sweep))
        is_only = len(plan.reducing) == 1 and not plan.last.writes
        self._is_streamed = is_only and sweep.cost <= COSTLIEST_STREAMED and not self._searches

    def run(self, width: Num) -> list[Num]:
        """The sweep's results, with a column in place of each searched position."""
        whole = whole_iterations(width, self._vectors)
        if self._searches and cpu_extremes.is_extreme(self._sweep):
            is_long = whole >= FEWEST_LOCATED_ITERATIONS * self._vectors.span
            totals = scf.choose(is_long, partial(self._locate, whole), partial(self._fold, whole))
        else:
            totals = self._fold(whole)
        totals = self._add_vectors(totals, whole, width)
        return _combine_lanes(self._lanes, self._narrowed, totals)

    def _fold(self, whole: Num) -> list[Num]:
        bounds, elements = (i64(0), whole, i64(self._vectors.span)), partial(self._elements, whole)
        if cpu_extremes.is_extreme(self._sweep) and len(self._sweep.results) == 1:
            totals = cpu_extremes.find(self._wide, self._sweep, bounds, elements)
        else:
            totals = self.search.plus_lane(
                self._wide, self.search.fold(self._wide, bounds, elements)
            )
        return _combine_copies(self._wide, self._narrowed, totals)

    def _locate(self, whole: Num) -> list[Num]:
        """The full combiner sees only the iteration that won, unless there is a NaN to find."""
        span, elements = i64(self._vectors.span), partial(self._elements, whole)
        winners, has_nan = cpu_extremes.locate(
            self._wide, self._narrowed, (i64(0), whole, span), elements
        )
        winner = _combine_lanes(self._lanes, self._narrowed, winners)[1].to(I64)
        first, end = select(has_nan, 0, winner), select(has_nan, whole, winner + span)
        nothing = flatten(self._wide.inner(copies=1).identities(self._narrowed))
        return self._add_vectors(nothing, first, end)

    def _elements(self, whole: Num, at: Num) -> list[Spread]:
        start = _in_streams(at, whole, self._vectors) if self._is_streamed else at
        scope = self._compute(Columns(self._wide.inner(), start))
        return [scope[operand] for operand in self._sweep.operands]

    def _add_vectors(self, totals: list[Num], first: Num, end: Num) -> list[Num]:
        def add(start: Num, totals: list[Num]) -> list[Num]:
            columns = tail_columns(self._lanes, self._vectors, start, end)
            scope = self._compute(columns)
            operands = [scope[operand] for operand in self._sweep.operands]
            found = self.search.numbered(operands, self.search.columns(scope, start))
            pairs = zip(flatten(found), flatten(scope.identities(self._narrowed)), strict=True)
            used = [[select(columns.in_use(each.element), each, idle)] for each, idle in pairs]
            return flatten(scope.combine(self._narrowed, scope.regroup(totals), used))

        return scf.fold(first, end, self._vectors.width, totals, add)


def _in_streams(at: Num, length: Num, vectors: Vectors) -> Num:
    """Takes turns among several parts of a long row, as memory delivers those faster than one."""
    part = whole_iterations(length // STREAMS, vectors)
    end, turn = select(part < SHORTEST_STREAM, 0, part * STREAMS), at.bitcast(U64) // vectors.span
    moved = (turn % STREAMS).bitcast(I64) * part + (turn // STREAMS).bitcast(I64) * vectors.span
    return select(at < end, moved, at)


def _combine_copies(lanes: Lanes, sweep: Sweep, totals: list[Spread]) -> list[Num]:
    single = lanes.inner(copies=1)
    copies = [single.regroup(copy) for copy in zip(*totals, strict=True)]
    while len(copies) > 1:
        copies.append(single.combine(sweep, copies.pop(0), copies.pop(0)))
    return flatten(copies[0])


def _combine_lanes(scalar: Lanes, sweep: Sweep, totals: list[Num]) -> list[Num]:
    width = vector.lane_count(totals[0])
    while (width := width // 2) > 0:
        halves = [[[vector.part(total, start, width)] for total in totals] for start in (0, width)]
        totals = flatten(scalar.inner(width).combine(sweep, *halves))
    return totals
