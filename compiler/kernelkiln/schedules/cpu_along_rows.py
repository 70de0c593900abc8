"""Reductions and stitched rows on the CPU, with the lanes along each row.

A row's last sweep mostly waits for divisions and stores, and the others for other units. So the
bulk of it is put off, and runs inside a sweep of the next row.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from kernelkiln import abi
from kernelkiln.dialects import ptr, scf, vector
from kernelkiln.dialects.num import Num, i64, select
from kernelkiln.ir.types import I64, U64
from kernelkiln.schedules import cpu_extremes
from kernelkiln.schedules.cpu_columns import Columns, tail_columns, whole_iterations
from kernelkiln.schedules.cpu_search import Search, searched_positions
from kernelkiln.schedules.cpu_sweeps import compute, run_sweeps, slots
from kernelkiln.schedules.cpu_tile import Tile
from kernelkiln.schedules.cpu_vectors import Vectors
from kernelkiln.schedules.lanes import Lanes, Spread, flatten
from kernelkiln.schedules.plan import Plan, Sweep

COSTLIEST_PUT_OFF = 40
"""A costlier last sweep keeps the processor busy by itself, and is not worth a second copy."""
COSTLIEST_STREAMED = 12
"""A costlier sweep does not wait for memory."""
FEWEST_LOCATED_ITERATIONS = 16
"""With fewer, finding the winning one first does not pay."""
STREAMS = 4
SHORTEST_STREAM = 2048


def schedule(plan: Plan, tile: Tile, vectors: Vectors) -> None:
    _Rows(plan, tile, vectors).run()


class _Rows:
    def __init__(self, plan: Plan, tile: Tile, vectors: Vectors) -> None:
        self._plan, self._tile, self._vectors = plan, tile, vectors
        self._lanes, self._host = tile.scope(vectors), _host_of_last_sweep(plan)
        # A vector of the cache can start at any column, even in a tail.
        length = (tile.width + 2 * abi.MAX_LANES - 1) & -abi.MAX_LANES
        self._cache = dict(zip(plan.cached, slots(plan.cached, tile.cache, length), strict=True))
        self._of_row = [array.value for array in plan.outer_reads]
        self._of_row += [result for sweep in plan.reducing for result in sweep.results]

    def run(self) -> None:
        """The loop carries the columns of the row before that are left to do, and its values."""
        first = self._lanes.inner()
        self._tile.read(first, self._plan.outer_reads, i64(0), None)
        for sweep in self._plan.reducing:
            first.bind(sweep.results, flatten(first.identities(sweep)))
        nothing_left = [i64(0), i64(0), *(first[value][0] for value in self._of_row)]
        scf.fold(0, self._tile.rows, 1, nothing_left if self._host else [], self._row)

    def _row(self, row: Num, left: list[Num]) -> list[Num]:
        plan, tile, lanes = self._plan, self._tile, self._lanes.inner()
        catch_up = self._catching_up(row - 1, left) if self._host else None

        def reduce_row(sweep: Sweep) -> list[Num]:
            def step(columns: Columns) -> Lanes:
                if sweep is self._host and catch_up and columns.count is None:
                    catch_up(columns.start)
                return self._compute(sweep, row, columns)

            search = Search(sweep, self._vectors.lane_bytes, is_long=bool(plan.cached))
            is_only = len(plan.reducing) == 1 and not plan.last.writes
            is_streamed = (
                is_only and sweep.cost <= COSTLIEST_STREAMED and not searched_positions(sweep)
            )
            # Locating visits an iteration twice, which must not store the row before twice.
            is_extreme = cpu_extremes.is_extreme(sweep) and not (
                sweep is self._host and searched_positions(sweep)
            )
            totals = _reduce(
                lanes,
                self._vectors,
                sweep,
                search,
                tile.width,
                step,
                is_streamed=is_streamed,
                is_extreme=is_extreme,
            )
            found = search.positions(
                lanes.regroup(totals), lambda array, at: [tile.position(array, row, *at)]
            )
            return flatten(found)

        def finish() -> None:
            with scf.when(tile.is_first):
                for array in plan.outer_writes:
                    ptr.store(lanes[array.value][0], tile.row(array, row))
            if plan.last.writes:
                tile.for_columns_outside(
                    lanes, self._vectors, first, end, partial(self._store, row)
                )

        first, end = self._columns_put_off(row)
        tile.read(lanes, plan.outer_reads, row, None)
        run_sweeps(plan, tile, Columns(lanes, row), tile.rows, reduce_row, finish)
        return [first, end, *(lanes[value][0] for value in self._of_row)] if self._host else []

    def _columns_put_off(self, row: Num) -> tuple[Num, Num]:
        tile = self._tile
        first = tile.start_row(row, self._vectors) if self._plan.last.writes else i64(0)
        if not self._host:
            return first, first
        has_next = (tile.sweep < 0) & (row + 1 < tile.rows)
        return first, first + select(
            has_next, whole_iterations(tile.width - first, self._vectors), 0
        )

    def _catching_up(self, row: Num, left: list[Num]) -> Callable[[Num], None]:
        """What stores one iteration's worth of `row`, given how many columns are done."""
        (first, end, *of_row), lanes = left, self._lanes.inner()
        lanes.bind(self._of_row, of_row)
        for sweep in self._plan.sweeps:
            lanes.run(sweep.before)

        def catch_up(done: Num) -> None:
            with scf.when(done < end - first):
                wide = lanes.inner(self._vectors.width, self._vectors.copies)
                self._store(row, Columns(wide, first + done))

        return catch_up

    def _compute(self, sweep: Sweep, row: Num, columns: Columns) -> Lanes:
        self._tile.prefetch(columns, row, sweep, self._host or self._plan.busiest)
        in_cache = Columns(columns.lanes, columns.start)
        return compute(sweep, self._tile, row, columns, in_cache, self._cache)

    def _store(self, row: Num, columns: Columns) -> None:
        self._compute(self._plan.last, row, columns)
        self._tile.write(columns, self._plan.last.writes, row)


def _host_of_last_sweep(plan: Plan) -> Sweep | None:
    """It must come before the cache loses any value of the row before."""
    last, hosts = plan.last, []
    for sweep in plan.reducing if last.writes and last.cost <= COSTLIEST_PUT_OFF else ():
        hosts.append(sweep)
        if any(value in last.restored for value in sweep.saved):
            break
    return max(reversed(hosts), key=lambda sweep: sweep.cost, default=None)


def _reduce(
    lanes: Lanes,
    vectors: Vectors,
    sweep: Sweep,
    search: Search,
    width: Num,
    step: Callable[[Columns], Lanes],
    *,
    is_streamed: bool,
    is_extreme: bool,
) -> list[Num]:
    """The sweep's results for one row, with a column in place of each searched position."""
    wide = lanes.inner(vectors.width, vectors.copies)
    narrowed, whole = search.narrowed, whole_iterations(width, vectors)

    def elements(at: Num) -> list[Spread]:
        scope = step(Columns(wide.inner(), _in_streams(at, whole, vectors) if is_streamed else at))
        return [scope[operand] for operand in sweep.operands]

    def add_vector(start: Num, totals: list[Num], *, is_tail: bool) -> list[Num]:
        whole_vector = Columns(lanes.inner(vectors.width, 1), start)
        columns = tail_columns(lanes, vectors, start, width) if is_tail else whole_vector
        scope = step(columns)
        found = search.numbered([scope[v] for v in sweep.operands], search.columns(scope, start))
        pairs = zip(flatten(found), flatten(scope.identities(narrowed)), strict=True)
        used = [[select(columns.in_use(each.element), each, idle)] for each, idle in pairs]
        return flatten(scope.combine(narrowed, scope.regroup(totals), used))

    bounds = i64(0), whole, i64(vectors.span)

    def all_but_tail() -> list[Num]:
        if is_extreme and len(sweep.results) == 1:
            totals = cpu_extremes.find(wide, sweep, bounds, elements)
        else:
            totals = search.plus_lane(wide, search.fold(wide, bounds, elements))
        return _combine_copies(wide, narrowed, totals)

    def winning_iteration() -> list[Num]:
        """The full combiner sees only that, unless there is a NaN to find."""
        winners, has_nan = cpu_extremes.locate(wide, narrowed, bounds, elements)
        winner = _combine_lanes(lanes, narrowed, winners)[1].to(I64)
        first, end = select(has_nan, 0, winner), select(has_nan, whole, winner + vectors.span)
        nothing = flatten(lanes.inner(vectors.width, 1).identities(narrowed))
        return scf.fold(first, end, vectors.width, nothing, partial(add_vector, is_tail=False))

    if is_extreme and searched_positions(sweep):
        is_long = whole >= FEWEST_LOCATED_ITERATIONS * vectors.span
        single = scf.choose(is_long, winning_iteration, all_but_tail)
    else:
        single = all_but_tail()
    single = scf.fold(whole, width, vectors.width, single, partial(add_vector, is_tail=True))
    return _combine_lanes(lanes, narrowed, single)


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
        halves = [[[_part(total, start, width)] for total in totals] for start in (0, width)]
        totals = flatten(scalar.inner(width).combine(sweep, *halves))
    return totals


def _part(whole: Num, start: int, width: int) -> Num:
    if width == 1:
        return vector.extract(whole, start)
    return vector.shuffle(whole, whole, range(start, start + width))
