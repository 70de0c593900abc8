"""Elementwise work on the CPU: vectors along each row of a tile."""

from __future__ import annotations

from kernelkiln.dialects import mem, scf
from kernelkiln.dialects.num import select
from kernelkiln.schedules.cpu_tile import (
    Columns,
    MostlyWhole,
    Tile,
    Vectors,
    for_two_stretches,
    tail_columns,
    whole_iterations,
)
from kernelkiln.schedules.plan import Plan, Sweep

_BULKY_COST, _BULKY_COST_PER_ARRAY = 400, 50


def schedule(plan: Plan, tile: Tile, vectors: Vectors) -> None:
    sweep, lanes = plan.last, tile.scope(vectors)
    # A last iteration that goes over some columns again is quicker than a tail of masked vectors.
    whole, last = whole_iterations(tile.width, vectors), tile.width - vectors.span
    overlaps = tile.may_repeat & (last > 0) & (tile.width - whole > vectors.width)
    with scf.loop(0, tile.rows) as row:
        tile.read(lanes, plan.outer_reads, row, None)
        lanes.run(sweep.before)

        def compute(columns: Columns) -> None:
            tile.prefetch(columns, row)
            tile.read(columns.lanes, sweep.reads, row, columns)
            columns.lanes.run(sweep.steps)
            tile.write(columns, sweep.writes, row)

        if vectors.copies == 1 and _is_bulky(sweep):
            with scf.loop(0, tile.width, vectors.width) as start:
                tail = tail_columns(lanes, vectors, start, tile.width)
                compute(MostlyWhole(tail.lanes, start, tail.count))
            return
        aligned = tile.columns_before_alignment(sweep.writes[0], row)
        pause, resume = select(overlaps, whole, aligned), select(overlaps, last, aligned)
        for_two_stretches(lanes, vectors, pause, resume, tile.width, compute)


def _is_bulky(sweep: Sweep) -> bool:
    """Its arithmetic dwarfs its moves, so a separate tail would only double the time to compile."""
    arrays = len(sweep.reads) + len(sweep.writes)
    gathers = any(
        isinstance(op, mem.Gather) or any(region.find(mem.Gather) for region in op.regions)
        for op in sweep.steps
    )
    return sweep.cost > max(_BULKY_COST, _BULKY_COST_PER_ARRAY * arrays) and not gathers
