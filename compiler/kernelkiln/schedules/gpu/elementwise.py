"""Elementwise work on a GPU. A dispatch gets one fast kernel, and `strided` for all else.

The fast one is `transposed` if the spec reads an input across the output's rows. Otherwise it is
`vectorized`: 32-bit indices, and 128-bit accesses wherever an array allows them.
"""

from __future__ import annotations

from functools import partial

from kernelkiln.abi import Group
from kernelkiln.dialects import gpu, scf, seq
from kernelkiln.dialects.num import Num, ceil_div, smaller
from kernelkiln.ir.types import I32, I64
from kernelkiln.options import Options
from kernelkiln.schedules.gpu import bands, nest, transpose
from kernelkiln.schedules.gpu.nest import Addresses, Axes, Walk
from kernelkiln.schedules.gpu.vectors import Line, ThreadVector, Vectorization
from kernelkiln.schedules.lanes import Lanes
from kernelkiln.schedules.sweep_plan import SweepPlan

_VECTORIZED_RANK = 3
"""Enough for an operand that is broadcast on both sides, such as a bias for each channel."""


def schedule(op: seq.DispatchNest, options: Options) -> None:
    plan = SweepPlan.for_layout(op, op.layouts[-1])
    vectorization = Vectorization.choose(op, plan, options, count=1)
    fast: nest.FastKernel | None = None
    if staged := transpose.arrays_to_stage(op, plan, options):
        fast = transpose.Transposed(op, plan, options, staged)
    elif vectorization.elements > 1 and all(array.span for array in plan.last.writes):
        fast = _Vectorized(op, plan, options, vectorization)
    nest.launch_either(fast, partial(_launch_strided, op, plan, options))


def _launch_strided(op: seq.DispatchNest, plan: SweepPlan, options: Options) -> None:
    axes = Axes(op, plan, Group.PARALLEL, options.max_supported_rank)
    walk, threads = Walk(axes, I64), nest.block_size(options)
    blocks = nest.blocks_for(walk.count, threads)
    with (
        axes.outer_loop(nest.first_elements(op, plan)) as (_, data),
        gpu.launch("strided", blocks, threads),
    ):
        lanes = nest.elementwise_scope(op, plan, data)
        first = gpu.block_id().to(I64) * threads + gpu.thread_id().to(I64)
        with scf.loop(first, walk.count, blocks * threads) as position:
            _, addresses = walk.find(data, position)
            nest.read(lanes, plan.last.reads, addresses)
            lanes.run(plan.last.steps)
            nest.write(lanes, plan.last.writes, addresses)


class _Vectorized:
    """A task is one vector. The last of each line may be short."""

    def __init__(
        self, op: seq.DispatchNest, plan: SweepPlan, options: Options, vectorization: Vectorization
    ) -> None:
        self._op, self._plan, self._vectorization = op, plan, vectorization
        self._threads = nest.block_size(options)
        rank = min(options.max_supported_rank, _VECTORIZED_RANK)
        order = bands.crossing_axis_second(Axes(op, plan, Group.PARALLEL, rank))
        self._axes = Axes(op, plan, Group.PARALLEL, rank, order)
        length = self._axes.sizes[0]
        per_line = ceil_div(length, vectorization.width)
        self._walk = Walk(self._axes, I32, [per_line])
        self._bands = bands.Bands(self._axes, per_line, vectorization.width)
        self.applies = (
            self._axes.outer_count.eq(1)
            & (length >= vectorization.width)
            & (self._bands.turns <= nest.MAX_32_BIT_COUNT)
        )

    def launch(self) -> None:
        sweep, per_block = self._plan.last, self._threads * self._vectorization.count
        blocks = nest.blocks_for(self._bands.turns, per_block)
        turns, step = self._bands.turns.to(I32), (blocks * per_block).to(I32)
        count = self._walk.count.to(I32)
        data = nest.first_elements(self._op, self._plan)
        with gpu.launch("vectorized", blocks, self._threads):
            lanes = nest.elementwise_scope(self._op, self._plan, data)
            with scf.loop(gpu.block_id() * per_block + gpu.thread_id(), turns, step) as first:
                tasks = self._bands.tasks([first + n for n in range(0, per_block, self._threads)])
                # All the loads come first, to be in flight together.
                vectors = [self._loaded(lanes, data, smaller(task, count - 1)) for task in tasks]
                for task, vector in zip(tasks, vectors, strict=True):
                    with scf.when(task < count):
                        vector.lanes.run(sweep.steps)
                        vector.write(sweep.writes)

    def _loaded(self, lanes: Lanes, data: Addresses, task: Num) -> ThreadVector:
        width = self._vectorization.width
        (number,), line = self._walk.find(data, task)
        vector = ThreadVector(lanes, width, Line.segment(self._axes, line, number, width))
        vector.read(self._plan.last.reads)
        return vector
