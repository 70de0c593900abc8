"""Elementwise work on the CPU: vectors along each row of a tile."""

from __future__ import annotations

from functools import partial

from kernelkiln.abi import Access
from kernelkiln.dialects import mem, scf
from kernelkiln.dialects.num import Num, i64
from kernelkiln.schedules import cpu_stages
from kernelkiln.schedules.cpu_columns import (
    Columns,
    InHalves,
    MostlyWhole,
    for_blocks,
    for_columns,
    tail_columns,
)
from kernelkiln.schedules.cpu_sweeps import compute
from kernelkiln.schedules.cpu_tile import Tile
from kernelkiln.schedules.cpu_vectors import BULKY, Vectors
from kernelkiln.schedules.plan import Plan, Sweep

_BULKY_COST_PER_ARRAY = 50
_AVX2_BYTES = 32


def schedule(plan: Plan, tile: Tile, vectors: Vectors) -> None:
    sweep, lanes = plan.last, tile.scope(vectors)
    repeat = tile.shortest_repeat(vectors)
    is_complex = vectors.level.vector_bytes == _AVX2_BYTES and _is_mostly_complex(sweep)
    stages = cpu_stages.split(sweep, vectors)
    buffers = cpu_stages.buffers(stages, vectors)
    with scf.loop(0, tile.rows) as row:
        tile.read(lanes, plan.outer_reads, row, None)
        lanes.run(sweep.before)

        def run(stage: Sweep, columns: Columns, in_block: Num | None = None) -> None:
            if is_complex and columns.count is None:
                columns = InHalves(columns.lanes, columns.start)
            if stage is sweep or stage is stages[0]:
                tile.prefetch(columns, row, sweep, sweep)
            compute(
                stage,
                tile,
                row,
                columns,
                Columns(columns.lanes, i64(0) if in_block is None else in_block),
                buffers,
            )
            if stage.writes:
                tile.write(columns, stage.writes, row)

        def run_block(first: Num, length: Num) -> None:
            for stage in stages:
                with scf.loop(0, length, vectors.span) as at:
                    run(stage, Columns(lanes.inner(vectors.width, vectors.copies), first + at), at)

        if vectors.copies == 1 and _is_bulky(sweep):
            with scf.loop(0, tile.width, vectors.width) as start:
                tail = tail_columns(lanes, vectors, start, tile.width)
                run(sweep, MostlyWhole(tail.lanes, start, tail.count))
        elif len(stages) > 1:
            block = cpu_stages.BLOCK_ITERATIONS * vectors.span
            for_blocks(lanes, vectors, tile.width, block, run_block, partial(run, sweep), repeat)
        else:
            for_columns(lanes, vectors, i64(0), tile.width, partial(run, sweep), repeat)


def _is_mostly_complex(sweep: Sweep) -> bool:
    """Positions are made in the lanes' own order, so there must be none."""
    arrays = sweep.reads + sweep.writes
    has_positions = any(array.access is Access.POSITION for array in arrays)
    return not has_positions and 2 * sum(array.element.kind == "c" for array in arrays) >= len(
        arrays
    )


def _is_bulky(sweep: Sweep) -> bool:
    """Its arithmetic dwarfs its moves, so a separate tail would only double the time to compile."""
    arrays = len(sweep.reads) + len(sweep.writes)
    gathers = any(
        isinstance(op, mem.Gather) or any(region.find(mem.Gather) for region in op.regions)
        for op in sweep.steps
    )
    return sweep.cost > max(BULKY, _BULKY_COST_PER_ARRAY * arrays) and not gathers
