"""Elementwise work on the CPU: vectors along each row of a tile."""

from __future__ import annotations

from kernelkiln.dialects import scf
from kernelkiln.dialects.num import select
from kernelkiln.ir.types import I64
from kernelkiln.schedules.cpu_tile import Columns, Tile, Vectors, for_columns
from kernelkiln.schedules.plan import Plan


def schedule(plan: Plan, tile: Tile, vectors: Vectors) -> None:
    sweep, lanes = plan.last, tile.scope(vectors)
    with scf.loop(0, tile.rows) as row:
        tile.read(lanes, plan.outer_reads, row, None)
        lanes.run(sweep.before)

        def compute(columns: Columns) -> None:
            tile.prefetch(columns, row)
            tile.read(columns.lanes, sweep.reads, row, columns)
            columns.lanes.run(sweep.steps)
            tile.write(columns, sweep.writes, row)

        # A loop over the two parts of the row, so that their code is written once.
        aligned = tile.columns_before_alignment(sweep.writes[0], row)
        with scf.loop(aligned.eq(0).to(I64), 2) as part:
            is_head = part.eq(0)
            first, end = select(is_head, 0, aligned), select(is_head, aligned, tile.width)
            for_columns(lanes, vectors, first, end, compute)
