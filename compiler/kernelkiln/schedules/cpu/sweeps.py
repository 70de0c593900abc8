"""What both CPU schedules of reductions share: which sweeps a call runs, and their states.

Usually a tile holds whole rows, and one call runs every sweep while they are in the cache. Longer
rows come in pieces, one sweep at a time. The call then leaves that sweep's partial results in a
*state*, the runtime merges the states pairwise, and later calls read the totals from there.
A state holds each result for all the tile's rows, then the next result.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial, reduce
from typing import Any

from kernelkiln import abi
from kernelkiln.dialects import fuse, ptr, scf
from kernelkiln.dialects.num import Num
from kernelkiln.ir.core import Value
from kernelkiln.ir.types import PTR
from kernelkiln.schedules.cpu.columns import Columns
from kernelkiln.schedules.cpu.tile import Rows, Tile
from kernelkiln.schedules.cpu.vectors import Vectors
from kernelkiln.schedules.lanes import Lanes, Spread, flatten
from kernelkiln.schedules.sweep_plan import Sweep, SweepPlan


def merge(plan: SweepPlan, vectors: Vectors, number: Num, into: Num, other: Num, rows: Num) -> None:
    """Combine two states of one sweep."""
    lanes = Lanes(vectors.level.features, vectors.width)
    for own, sweep in enumerate(plan.reducing):
        with scf.when(number.eq(own)), scf.loop(0, rows, vectors.width) as start:
            columns = Columns(lanes, start)
            first, second = (load_state(sweep, columns, state, rows) for state in (into, other))
            store_state(sweep, columns, into, rows, lanes.combine(sweep, first, second))


def run_sweeps(
    plan: SweepPlan,
    tile: Tile,
    rows: Columns,
    row_count: Num,
    reduce_sweep: Callable[[Sweep], list[Num]],
    finish: Callable[[], None],
    around: Callable[[Sweep], AbstractContextManager[object]] = nullcontext,
) -> None:
    """Run what `tile.sweep` asks for. `rows` says which of the state's rows the lanes hold."""
    lanes, is_whole = rows.lanes, tile.sweep < 0
    is_per_lane = lanes.width > 1

    def reduced(sweep: Sweep) -> list[Num]:
        with around(sweep):
            return reduce_sweep(sweep)

    for number, sweep in enumerate(plan.reducing):
        lanes.run(sweep.before)
        users = [later for later, other in enumerate(plan.sweeps) if number in other.needs]
        is_wanted = reduce(operator.or_, [tile.sweep.eq(n) for n in (number, *users)], is_whole)
        own = scf.choose(is_wanted, partial(reduced, sweep), partial(_identities, lanes, sweep))

        def through_state(
            number: int = number, sweep: Sweep = sweep, own: list[Num] = own
        ) -> list[Num]:
            state = ptr.word_at(PTR, tile.states, number)
            with scf.when(tile.sweep.eq(number)):

                def added() -> list[Num]:
                    earlier = load_state(sweep, rows, state, row_count)
                    return flatten(lanes.combine(sweep, earlier, lanes.regroup(own)))

                total = scf.choose(tile.adds, added, partial(list, own)) if is_per_lane else own
                store_state(sweep, rows, state, row_count, lanes.regroup(total))
            return flatten(load_state(sweep, rows, state, row_count))

        totals = scf.choose(tile.sweep >= number, through_state, partial(list, own))
        lanes.bind(sweep.results, lanes.regroup(totals) if is_per_lane else totals)
    with scf.when(is_whole | tile.sweep.eq(len(plan.reducing))), around(plan.last):
        lanes.run(plan.last.before)
        finish()


def _identities(lanes: Lanes, sweep: Sweep) -> list[Num]:
    return flatten(lanes.identities(sweep))


def compute(
    sweep: Sweep,
    tile: Tile,
    row: Rows,
    columns: Columns,
    in_cache: Columns,
    cache: dict[Value, Num],
    scan: Callable[[Any], None] | None = None,
) -> Lanes:
    """A value is loaded just before its first use, and saved at once, which spares registers."""
    lanes, saved = columns.lanes, set(sweep.saved)
    unread, unrestored = (
        {array.value: array for array in sweep.reads},
        dict.fromkeys(sweep.restored),
    )

    def fetch(values: Iterable[Value]) -> None:
        for value in values:
            if value in unread:
                tile.read(lanes, [unread.pop(value)], row, columns)
            elif value in unrestored:
                del unrestored[value]
                lanes.known[value] = in_cache.load(cache[value], value.element)

    for op in sweep.steps:
        fetch(op.uses())
        if scan and isinstance(op, fuse.Scan | fuse.Previous | fuse.Carry):
            scan(op)
        else:
            lanes.run([op])
        for value in filter(saved.__contains__, op.results):
            in_cache.store(lanes[value], cache[value])
    fetch([*unread, *unrestored])
    return lanes


def cache_length(width: Num) -> Num:
    """For one row. A vector of the cache can start at any column, even in a tail."""
    return padded(width + abi.MAX_LANES)


def padded(count: Num) -> Num:
    return (count + (abi.MAX_LANES - 1)) & -abi.MAX_LANES


def slots(values: list[Value], base: Num, count: Num) -> Iterator[Num]:
    """Where each value's `count` elements start, when they are laid end to end."""
    offset = 0
    for value in values:
        yield base + count * offset
        offset += value.element.size


def load_state(sweep: Sweep, rows: Columns, state: Num, count: Num) -> list[Spread]:
    pairs = zip(sweep.results, slots(sweep.results, state, padded(count)), strict=True)
    return [rows.load(slot, result.element) for result, slot in pairs]


def store_state(sweep: Sweep, rows: Columns, state: Num, count: Num, totals: list[Spread]) -> None:
    for total, slot in zip(totals, slots(sweep.results, state, padded(count)), strict=True):
        rows.store(total, slot)
