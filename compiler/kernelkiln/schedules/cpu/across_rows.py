"""Reductions and stitched rows on the CPU, with a row in each lane: for columns and short rows."""

from __future__ import annotations

from functools import partial

from kernelkiln import abi
from kernelkiln.dialects import ptr, scf
from kernelkiln.dialects.num import Num, i64
from kernelkiln.ir.types import PTR
from kernelkiln.schedules.cpu.columns import Columns, MostlyWhole, for_columns, whole_iterations
from kernelkiln.schedules.cpu.scans import Scans
from kernelkiln.schedules.cpu.search import Search
from kernelkiln.schedules.cpu.sweeps import compute, load_state, run_sweeps, slots, store_state
from kernelkiln.schedules.cpu.tile import Tile
from kernelkiln.schedules.cpu.vectors import Vectors
from kernelkiln.schedules.lanes import Spread, flatten
from kernelkiln.schedules.sweep_plan import Array, Sweep, SweepPlan

_LIGHT = 6


def schedule(plan: SweepPlan, tile: Tile, vectors: Vectors) -> None:
    cache = dict(
        zip(
            plan.cached,
            slots(plan.cached, tile.cache, tile.rows * vectors.unrolled_width),
            strict=True,
        )
    )

    def run(columns: Columns) -> None:
        lanes, own = columns.lanes, tile.with_rings(columns)
        # States are padded, so whole vectors of them can be used even in a tail.
        in_states = Columns(lanes, columns.start)
        scans = Scans(plan, tile, in_states, tile.width)

        def step(sweep: Sweep, position: Num) -> Columns:
            here = Columns(lanes.inner(), columns.start, columns.count)
            tile.prefetch(here, position, sweep, plan.busiest)
            in_cache = Columns(here.lanes, position * vectors.unrolled_width)
            scan = partial(scans.across, here.lanes, position)
            compute(sweep, own, position, here, in_cache, cache, scan)
            return here

        def prefetch_for_tail(sweep: Sweep) -> None:
            """A loop of its own: a branch would slow the tail's short loop down."""
            if columns.count is not None and vectors.fills_lines:
                with scf.when(tile.prefetches, rare=True), scf.loop(0, tile.rows) as position:
                    tile.prefetch(Columns(lanes, columns.start), position, sweep, plan.busiest)

        def position_at(array: Array, numbers: Spread) -> Spread:
            top = lanes.inner()
            tile.read(top, [array], i64(0), columns)
            parts = zip(top[array.value], numbers, lanes.spread(tile.pitch(array)), strict=True)
            return [first + number * pitch for first, number, pitch in parts]

        def reduce_rows(sweep: Sweep) -> list[Num]:
            def elements(position: Num) -> list[Spread]:
                return search.terms(step(sweep, position).lanes)

            prefetch_for_tail(sweep)
            search = Search(sweep, vectors, abi.LONGEST_PIECE_ACROSS)
            totals = search.fold(lanes, (i64(0), tile.rows, i64(1)), elements)
            return flatten(search.positions(totals, position_at))

        def finish() -> None:
            scans.start_states(lanes)
            if plan.last.writes or plan.last.carries:
                prefetch_for_tail(plan.last)
                with scf.loop(0, tile.rows) as position:
                    here = step(plan.last, position)
                    # Before AVX-512, a store under a mask takes as long as a dozen others.
                    if here.count is not None and not vectors.fills_lines:
                        here = MostlyWhole(here.lanes, here.start, here.count)
                    own.write(here, plan.last.writes, position)
            with scf.when(tile.is_last):
                scans.end_states(lanes)
                for array in plan.outer_writes:
                    columns.store(lanes[array.value], tile.row(array, 0))

        tile.read(lanes, plan.outer_reads, i64(0), columns)
        run_sweeps(plan, tile, in_states, tile.width, reduce_rows, finish, scans.carrying)

    first, repeat = tile.first_strip(vectors), tile.shortest_repeat(vectors)
    for number, sweep in enumerate(plan.reducing):
        if _is_light(sweep, vectors):
            is_due = tile.adds & tile.sweep.eq(number) & tile.rows.eq(abi.WIDE_PIECE_ROWS)
            added = partial(_add_piece, plan, number, tile, vectors)
            (first,) = scf.choose(is_due, added, partial(list, [first]))
    for_columns(tile.scope(vectors), vectors, first, tile.width, run, repeat, realigns=True)


def _is_light(sweep: Sweep, vectors: Vectors) -> bool:
    is_plain = not (sweep.has_positions or sweep.restored or sweep.saved or sweep.scans)
    # Threads split the columns at multiples of MAX_LANES. Whether a column takes the fast path
    # must not depend on that split, or its rounding would.
    is_plain &= abi.MAX_LANES % vectors.unrolled_width == 0
    return is_plain and sweep.cost <= _LIGHT and "fma" in vectors.level.features


def _add_piece(plan: SweepPlan, number: int, tile: Tile, vectors: Vectors) -> list[Num]:
    """A fast path that adds `WIDE_PIECE_ROWS` rows to the state, fully unrolled.

    The runtime passes a wide tile in pieces of so few rows that the general loops' overhead would
    dominate. Gives the first column that is left to those loops.
    """
    sweep, whole = plan.sweeps[number], whole_iterations(tile.width, vectors)
    states = [ptr.word_at(PTR, tile.states, each) for each in range(number + 1)]
    search = Search(sweep, vectors, abi.WIDE_PIECE_ROWS)
    with scf.loop(0, whole, vectors.unrolled_width) as start:
        lanes = tile.scope(vectors).inner(vectors.width, vectors.copies)
        columns = Columns(lanes, start)
        tile.read(lanes, plan.outer_reads, i64(0), columns)
        for each, state in zip(plan.sweeps, states, strict=False):
            lanes.run(each.before)
            lanes.bind(each.results, load_state(each, columns, state, tile.width))
        totals: list[Spread] = []
        for row in range(abi.WIDE_PIECE_ROWS):
            here = Columns(lanes.inner(), start)
            compute(sweep, tile, i64(row), here, here, {})
            found = search.terms(here.lanes)
            totals = lanes.combine(search.narrowed, totals, found) if row else found
        earlier = [lanes[result] for result in sweep.results]
        totals = lanes.combine(sweep, earlier, search.widened(totals))
        store_state(sweep, columns, states[number], tile.width, totals)
    return [whole]
