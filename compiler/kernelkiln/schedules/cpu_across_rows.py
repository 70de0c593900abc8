"""Reductions and stitched rows on the CPU, with a row in each lane: for columns and short rows."""

from __future__ import annotations

from kernelkiln.dialects import scf
from kernelkiln.dialects.num import Num, i64
from kernelkiln.schedules.cpu_columns import Columns, for_columns
from kernelkiln.schedules.cpu_search import Search
from kernelkiln.schedules.cpu_sweeps import compute, run_sweeps, slots
from kernelkiln.schedules.cpu_tile import Tile
from kernelkiln.schedules.cpu_vectors import Vectors
from kernelkiln.schedules.lanes import Spread, flatten
from kernelkiln.schedules.plan import Array, Plan, Sweep


def schedule(plan: Plan, tile: Tile, vectors: Vectors) -> None:
    cache = dict(
        zip(plan.cached, slots(plan.cached, tile.cache, tile.rows * vectors.span), strict=True)
    )

    def run(columns: Columns) -> None:
        lanes = columns.lanes

        def step(sweep: Sweep, position: Num) -> Columns:
            here = Columns(lanes.inner(), columns.start, columns.count)
            tile.prefetch(here, position, sweep, plan.busiest)
            compute(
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
                scope = step(sweep, position).lanes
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
                    tile.write(step(plan.last, position), plan.last.writes, position)

        tile.read(lanes, plan.outer_reads, i64(0), columns)
        # States are padded, so whole vectors of them can be used even in a tail.
        run_sweeps(plan, tile, Columns(lanes, columns.start), tile.width, reduce_rows, finish)

    first, repeat = tile.first_strip(vectors), tile.shortest_repeat(vectors)
    for_columns(tile.scope(vectors), vectors, first, tile.width, run, repeat, realigns=True)
