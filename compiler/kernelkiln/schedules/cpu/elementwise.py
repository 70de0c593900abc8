"""Elementwise work on the CPU: vectors along each row of a tile."""

from __future__ import annotations

from dataclasses import dataclass

from kernelkiln.dialects import mem, scf
from kernelkiln.dialects.num import Num, i64
from kernelkiln.ir.core import Value
from kernelkiln.schedules.cpu.columns import (
    Columns,
    InHalves,
    MostlyWhole,
    for_blocks,
    for_cheap_columns,
    for_columns,
    tail_columns,
    whole_iterations,
)
from kernelkiln.schedules.cpu.stages import BLOCK_ITERATIONS, split_into_stages, stage_buffers
from kernelkiln.schedules.cpu.sweeps import compute
from kernelkiln.schedules.cpu.tile import Tile
from kernelkiln.schedules.cpu.vectors import BULKY, CHEAP, Vectors
from kernelkiln.schedules.lanes import Lanes
from kernelkiln.schedules.sweep_plan import Sweep, SweepPlan

_BULKY_COST_PER_ARRAY = 50
_AVX2_BYTES = 32


def schedule(plan: SweepPlan, tile: Tile, vectors: Vectors) -> None:
    stages = split_into_stages(plan.last, vectors)
    buffers = stage_buffers(stages, vectors)
    lanes, repeat = tile.scope(vectors), tile.shortest_repeat(vectors)
    tile.for_each_row(lambda row: _Row(plan, row, vectors, lanes, stages, buffers).run(repeat))


@dataclass(frozen=True)
class _Row:
    plan: SweepPlan
    tile: Tile
    vectors: Vectors
    lanes: Lanes
    stages: list[Sweep]
    buffers: dict[Value, Num]

    def run(self, repeat: Num) -> None:
        sweep, tile, lanes, vectors = self.plan.last, self.tile, self.lanes, self.vectors
        tile.read(lanes, self.plan.outer_reads, i64(0), None)
        lanes.run(sweep.before)
        if vectors.fills_lines and vectors.copies > 1:
            self._prefetch_for_tail()
        if vectors.copies == 1 and _is_bulky(sweep):
            with scf.loop(0, tile.width, vectors.width) as start:
                tail = tail_columns(lanes, vectors, start, tile.width)
                self._run_all(MostlyWhole(tail.lanes, start, tail.count))
        elif len(self.stages) > 1:
            longest = BLOCK_ITERATIONS * vectors.unrolled_width
            for_blocks(lanes, vectors, tile.width, longest, self._run_block, self._run_all, repeat)
        elif sweep.cost <= CHEAP:
            aligned = tile.aligned_column(vectors)
            for_cheap_columns(lanes, vectors, tile.width, self._run_all, tile.may_repeat, aligned)
        else:
            for_columns(lanes, vectors, i64(0), tile.width, self._run_all, repeat)

    def _prefetch_for_tail(self) -> None:
        sweep, tile, vectors = self.plan.last, self.tile, self.vectors
        with scf.when(tile.prefetches, rare=True):
            first = whole_iterations(tile.width, vectors)
            with scf.loop(first, tile.width, vectors.width) as start:
                tile.prefetch(Columns(self.lanes.inner(vectors.width), start), i64(0), sweep, sweep)

    def _run_block(self, first: Num, length: Num) -> None:
        for stage in self.stages:
            with scf.loop(0, length, self.vectors.unrolled_width) as at:
                scope = self.lanes.inner(self.vectors.width, self.vectors.copies)
                self._run(stage, Columns(scope, first + at), at)

    def _run_all(self, columns: Columns) -> None:
        self._run(self.plan.last, columns, i64(0))

    def _run(self, stage: Sweep, columns: Columns, at: Num) -> None:
        sweep, tile, row, lanes = self.plan.last, self.tile, i64(0), columns.lanes
        has_halves = self.vectors.level.vector_bytes == _AVX2_BYTES and columns.count is None
        if has_halves and _is_mostly_pairs(sweep, tile):
            columns = InHalves(lanes, columns.start)
        is_first = stage is sweep or stage is self.stages[0]
        if is_first and lanes.copies == self.vectors.copies:
            tile.prefetch(columns, row, sweep, sweep)
        compute(stage, tile, row, columns, Columns(lanes, at), self.buffers)
        if stage.writes:
            tile.write(columns, stage.writes, row)


def _is_mostly_pairs(sweep: Sweep, tile: Tile) -> bool:
    """Whether `InHalves` pays. It permutes the lanes, so it cannot serve a body with positions."""
    arrays = sweep.reads + sweep.writes
    pairs = [a for a in arrays if a.element.kind == "c" or len(tile.bundles.get(a.number, ())) == 2]
    return 2 * len(pairs) >= len(arrays) and not sweep.has_positions


def _is_bulky(sweep: Sweep) -> bool:
    """Whether arithmetic dwarfs loads and stores, so that a separate tail would only add code."""
    arrays = len(sweep.reads) + len(sweep.writes)
    gathers = any(
        isinstance(op, mem.Gather) or any(region.find(mem.Gather) for region in op.regions)
        for op in sweep.steps
    )
    return sweep.cost > max(BULKY, _BULKY_COST_PER_ARRAY * arrays) and not gathers
