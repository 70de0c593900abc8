"""Elementwise work on the CPU: vectors along each row of a tile."""

from __future__ import annotations

from kernelkiln.dialects import scf
from kernelkiln.schedules.cpu_tile import Columns, Tile, Vectors, for_columns
from kernelkiln.schedules.plan import Plan


def schedule(plan: Plan, tile: Tile, vectors: Vectors) -> None:
    sweep, lanes = plan.last, tile.scope(vectors)
    with scf.loop(0, tile.rows) as row:
        tile.read(lanes, plan.outer_reads, row, None)
        lanes.run(sweep.before)

        def compute(columns: Columns) -> None:
            tile.read(columns.lanes, sweep.reads, row, columns)
            columns.lanes.run(sweep.steps)
            tile.write(columns, sweep.writes, row)

        for_columns(lanes, vectors, tile.width, compute)
