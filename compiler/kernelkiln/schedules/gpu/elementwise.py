"""Elementwise work on a GPU. A dispatch gets one fast kernel, and `strided` for all else.

The fast one is `transposed` if the spec reads an input across the output's rows. Otherwise it is
`vectorized`: 32-bit indices and 128-bit accesses, for arrays that allow them.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial, reduce

from kernelkiln.abi import Group
from kernelkiln.dialects import gpu, scf, seq
from kernelkiln.dialects.num import Num, ceil_div, select, smaller
from kernelkiln.ir.types import I32
from kernelkiln.options import Options
from kernelkiln.schedules.gpu import bands, nest, strided, transpose
from kernelkiln.schedules.gpu.nest import Addresses, Axes, Walk
from kernelkiln.schedules.gpu.stretches import Stretch, all_wide, is_wide, value_of
from kernelkiln.schedules.gpu.vectors import Line, Load, Store, ThreadVector, Vectorization
from kernelkiln.schedules.sweep_plan import SweepPlan

_Stretches = Callable[[], list[tuple[Stretch, Num | None]]]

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
    nest.launch_either(fast, partial(strided.launch, op, plan, options, vectorization.width))


class _Vectorized:
    """A task is one vector. The last of each line may be short.

    Where the arrays are one aligned line, a thread finds its vector with no further test.
    """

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
            & self._gains()
        )

    def _gains(self) -> Num:
        """Lane by lane, a wave would use each cache line in several turns. Bands are worth that."""
        data, width = nest.unshifted(self._op, self._plan), self._vectorization.width
        at_once = (
            step.eq(0) | is_wide(array, width, data[array], step, others)
            for array, (step, *others) in self._axes.strides.items()
        )
        is_banded = self._bands.is_needed
        is_wide_enough = reduce(operator.and_, at_once)
        return is_wide_enough if is_banded is None else is_wide_enough | is_banded

    def launch(self) -> None:
        width, per_block = self._vectorization.width, self._threads * self._vectorization.count
        data, sweep = nest.first_elements(self._op, self._plan), self._plan.last
        is_flat = (self._axes.rank <= 1) & all_wide(width, data, self._axes)
        flat_turns = select(is_flat, self._axes.sizes[0] // width, 0).to(I32)
        count, length = self._walk.count.to(I32), self._axes.sizes[0].to(I32)
        with gpu.launch("vectorized", ceil_div(self._bands.turns, per_block), self._threads):
            lanes = nest.elementwise_scope(self._op, self._plan, data)
            first = gpu.block_id() * per_block + gpu.thread_id()
            turns = [first + n for n in range(0, per_block, self._threads)]
            line, is_other = Line(self._axes, data, length, is_dense=True), turns[-1] >= flat_turns

            def flat() -> list[tuple[Stretch, Num | None]]:
                return [(line.whole(turn, width), None) for turn in turns]

            def others() -> list[tuple[Stretch, Num | None]]:
                return [self._stretch(data, task, count) for task in self._bands.tasks(turns)]

            def loads(stretches: _Stretches, load: Load) -> list[Num]:
                return [load(own, array) for own, _ in stretches() for array in sweep.reads]

            def stores(stretches: _Stretches, store: Store) -> None:
                for scope, (stretch, used) in zip(scopes, stretches(), strict=True):
                    ThreadVector(scope, stretch, used).write(sweep.writes, store)

            # All the loads come first, to be in flight together.
            wide, any_way = (
                partial(loads, flat, Stretch.load_wide),
                partial(loads, others, Stretch.load),
            )
            loaded = iter(scf.choose(is_other, any_way, wide, rare=True))
            scopes = [lanes.inner(width) for _ in turns]
            for scope in scopes:
                scope.known.update({a.value: [value_of(a, next(loaded))] for a in sweep.reads})
                scope.run(sweep.steps)
            scf.either(
                is_other,
                partial(stores, others, Stretch.store),
                partial(stores, flat, Stretch.store_wide),
                rare=True,
            )

    def _stretch(self, data: Addresses, task: Num, count: Num) -> tuple[Stretch, Num]:
        """And how many of its elements are to be written. A task past the last redoes that one."""
        width = self._vectorization.width
        (number,), line = self._walk.find(data, smaller(task, count - 1))
        stretch, used = Line.segment(self._axes, line, number, width).clipped(0, width)
        return stretch, select(task < count, used, 0)
