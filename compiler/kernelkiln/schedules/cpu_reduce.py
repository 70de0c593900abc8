"""Reductions and stitched rows on the CPU.

Usually a tile holds whole rows, and one call runs every sweep while they are in the cache. Longer
rows come in pieces, one sweep at a time. The call then leaves that sweep's partial results in a
*state*, the runtime merges the states pairwise, and later calls read the totals from there.
A state holds each result for all the tile's rows, then the next result.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from functools import partial, reduce

from kernelkiln import abi
from kernelkiln.dialects import ptr, scf, vector
from kernelkiln.dialects.num import Num, i64, select
from kernelkiln.ir.core import Value
from kernelkiln.ir.types import PTR
from kernelkiln.schedules.cpu_search import Search
from kernelkiln.schedules.cpu_tile import (
    Columns,
    Tile,
    Vectors,
    for_columns,
    tail_columns,
    whole_iterations,
)
from kernelkiln.schedules.lanes import Lanes, Spread, flatten
from kernelkiln.schedules.plan import Array, Plan, Sweep


def along_rows(plan: Plan, tile: Tile, vectors: Vectors) -> None:
    """Lanes lie along a row, and are combined with each other at the end of each sweep."""
    lanes = tile.scope(vectors)
    cache = dict(
        zip(plan.cached, _slots(plan.cached, tile.cache, _padded(tile.width)), strict=True)
    )

    with scf.loop(0, tile.rows) as row:

        def compute(sweep: Sweep, columns: Columns) -> Lanes:
            if sweep is plan.busiest:
                tile.prefetch(columns, row)
            # The cache is padded, so whole vectors of it can be used even in a tail.
            return _compute(sweep, tile, row, columns, Columns(columns.lanes, columns.start), cache)

        def reduce_row(sweep: Sweep) -> list[Num]:
            search = Search(sweep, vectors.lane_bytes, is_long=bool(plan.cached))
            totals = _reduce_along(
                lanes, vectors, sweep, search, tile.width, partial(compute, sweep)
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
                for_columns(lanes, vectors, i64(0), tile.width, store)

        def store(columns: Columns) -> None:
            compute(plan.last, columns)
            tile.write(columns, plan.last.writes, row)

        tile.read(lanes, plan.outer_reads, row, None)
        _run_sweeps(plan, tile, Columns(lanes, row), tile.rows, reduce_row, finish)


def _reduce_along(
    lanes: Lanes,
    vectors: Vectors,
    sweep: Sweep,
    search: Search,
    width: Num,
    compute: Callable[[Columns], Lanes],
) -> list[Num]:
    """The sweep's results for one row, with a column in place of each searched position."""
    wide = lanes.inner(vectors.width, vectors.copies)
    narrowed, whole = search.narrowed, whole_iterations(width, vectors)

    def elements(start: Num) -> list[Spread]:
        scope = compute(Columns(wide.inner(), start))
        return [scope[operand] for operand in sweep.operands]

    def add_tail(start: Num, totals: list[Num]) -> list[Num]:
        columns = tail_columns(lanes, vectors, start, width)
        scope = compute(columns)
        found = search.numbered([scope[v] for v in sweep.operands], search.columns(scope, start))
        pairs = zip(flatten(found), flatten(scope.identities(narrowed)), strict=True)
        used = [[select(columns.in_use(each.element), each, idle)] for each, idle in pairs]
        return flatten(scope.combine(narrowed, scope.regroup(totals), used))

    totals = search.plus_lane(wide, search.fold(wide, (i64(0), whole, i64(vectors.span)), elements))
    single = _combine_copies(wide, narrowed, totals)
    return _combine_lanes(lanes, narrowed, scf.fold(whole, width, vectors.width, single, add_tail))


def across_rows(plan: Plan, tile: Tile, vectors: Vectors) -> None:
    """Each lane has a row of its own, which runs down the tile."""
    cache = dict(
        zip(plan.cached, _slots(plan.cached, tile.cache, tile.rows * vectors.span), strict=True)
    )

    def run(columns: Columns) -> None:
        lanes = columns.lanes

        def compute(sweep: Sweep, position: Num) -> Columns:
            here = Columns(lanes.inner(), columns.start, columns.count)
            if sweep is plan.busiest:
                tile.prefetch(here, position, by_strips=True)
            _compute(
                sweep, tile, position, here, Columns(here.lanes, position * vectors.span), cache
            )
            return here

        def position_at(array: Array, numbers: Spread) -> Spread:
            top = lanes.inner()
            tile.read(top, [array], i64(0), columns)
            parts = zip(top[array.value], numbers, lanes.spread(tile.pitch(array)), strict=True)
            return [first + number * pitch for first, number, pitch in parts]

        def reduce_rows(sweep: Sweep) -> list[Num]:
            def elements(position: Num) -> list[Spread]:
                scope = compute(sweep, position).lanes
                return [scope[operand] for operand in sweep.operands]

            search = Search(sweep, vectors.lane_bytes)
            totals = search.fold(lanes, (i64(0), tile.rows, i64(1)), elements)
            return flatten(search.positions(totals, position_at))

        def finish() -> None:
            with scf.when(tile.is_first):
                for array in plan.outer_writes:
                    columns.store(lanes[array.value], tile.row(array, 0))
            if plan.last.writes:
                with scf.loop(0, tile.rows) as position:
                    tile.write(compute(plan.last, position), plan.last.writes, position)

        tile.read(lanes, plan.outer_reads, i64(0), columns)
        # States are padded, so whole vectors of them can be used even in a tail.
        _run_sweeps(plan, tile, Columns(lanes, columns.start), tile.width, reduce_rows, finish)

    for_columns(tile.scope(vectors), vectors, i64(0), tile.width, run)


def merge(plan: Plan, vectors: Vectors, number: Num, into: Num, other: Num, rows: Num) -> None:
    """Combine two states of one sweep."""
    lanes = Lanes(vectors.level.features, vectors.width)
    for own, sweep in enumerate(plan.reducing):
        with scf.when(number.eq(own)), scf.loop(0, rows, vectors.width) as start:
            columns = Columns(lanes, start)
            first, second = (_load_state(sweep, columns, state, rows) for state in (into, other))
            _store_state(sweep, columns, into, rows, lanes.combine(sweep, first, second))


def _run_sweeps(
    plan: Plan,
    tile: Tile,
    rows: Columns,
    row_count: Num,
    reduce_sweep: Callable[[Sweep], list[Num]],
    finish: Callable[[], None],
) -> None:
    """Run what `tile.sweep` asks for. `rows` says which of the state's rows the lanes hold."""
    lanes, is_whole = rows.lanes, tile.sweep < 0
    for number, sweep in enumerate(plan.reducing):
        lanes.run(sweep.before)
        users = [later for later, other in enumerate(plan.sweeps) if number in other.needs]
        is_wanted = reduce(operator.or_, [tile.sweep.eq(n) for n in (number, *users)], is_whole)
        own = scf.choose(
            is_wanted, partial(reduce_sweep, sweep), partial(_identities, lanes, sweep)
        )

        def through_state(
            number: int = number, sweep: Sweep = sweep, own: list[Num] = own
        ) -> list[Num]:
            state = ptr.unpack(PTR, tile.states, number)
            with scf.when(tile.sweep.eq(number)):
                _store_state(sweep, rows, state, row_count, lanes.regroup(own))
            return flatten(_load_state(sweep, rows, state, row_count))

        totals = scf.choose(tile.sweep >= number, through_state, partial(list, own))
        is_per_lane = lanes.width > 1
        lanes.bind(sweep.results, lanes.regroup(totals) if is_per_lane else totals)
    with scf.when(is_whole | tile.sweep.eq(len(plan.reducing))):
        lanes.run(plan.last.before)
        finish()


def _identities(lanes: Lanes, sweep: Sweep) -> list[Num]:
    return flatten(lanes.identities(sweep))


def _compute(
    sweep: Sweep, tile: Tile, row: Num, columns: Columns, in_cache: Columns, cache: dict[Value, Num]
) -> Lanes:
    lanes = columns.lanes
    tile.read(lanes, sweep.reads, row, columns)
    lanes.bind(sweep.restored, [in_cache.load(cache[v], v.element) for v in sweep.restored])
    lanes.run(sweep.steps)
    for value in sweep.saved:
        in_cache.store(lanes[value], cache[value])
    return lanes


def _padded(count: Num) -> Num:
    return (count + (abi.MAX_LANES - 1)) & -abi.MAX_LANES


def _slots(values: list[Value], base: Num, count: Num) -> Iterator[Num]:
    """Where each value's `count` elements start, when they are laid end to end."""
    offset = 0
    for value in values:
        yield base + count * offset
        offset += value.element.size


def _load_state(sweep: Sweep, rows: Columns, state: Num, count: Num) -> list[Spread]:
    slots = zip(sweep.results, _slots(sweep.results, state, _padded(count)), strict=True)
    return [rows.load(slot, result.element) for result, slot in slots]


def _store_state(sweep: Sweep, rows: Columns, state: Num, count: Num, totals: list[Spread]) -> None:
    for total, slot in zip(totals, _slots(sweep.results, state, _padded(count)), strict=True):
        rows.store(total, slot)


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
