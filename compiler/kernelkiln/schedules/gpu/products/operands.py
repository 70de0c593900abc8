"""A product's factors and its result, as the host sees them: arrays, strides, and their code."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from kernelkiln.abi import Access, Group, Span
from kernelkiln.dialects import gpu, matmul, ptr, seq, seqll, shape
from kernelkiln.dialects.num import Num, as_num, nums
from kernelkiln.ir.core import Value
from kernelkiln.ir.types import BOOL, I32, I64
from kernelkiln.schedules.gpu import nest
from kernelkiln.schedules.gpu.nest import Addresses, Divisor, widened
from kernelkiln.schedules.gpu.stretches import ACCESS_BYTES, is_wide
from kernelkiln.schedules.gpu.vectors import size_of
from kernelkiln.schedules.lanes import Lanes
from kernelkiln.schedules.sweep_plan import Array, SweepPlan
from kernelkiln.targets.gpus import GPU_FEATURES

BATCH_AXES = 2
"""That a kernel covers. The host loops over any others."""
_BATCH = int(Group.PARALLEL)
_WIDEST_RESULT = 4


class Nest:
    """The arrays of a `seq.matmul_nest`, by their numbers."""

    def __init__(self, op: matmul.OfNest) -> None:
        self.op, self.steps = op, op.region.find(seq.DispatchNest)
        self.outer_count = seqll.NestCount.call(op.nest, _BATCH, BATCH_AXES)
        self.batch = [seqll.NestSize.call(op.nest, _BATCH, axis) for axis in range(BATCH_AXES)]
        batch_rank, strides = len(op.arrays[0].shaped.shape), iter(nums(op.operands[4:]))
        ranks = [2] * 3
        self._firsts: dict[seq.DispatchNest, int] = {}
        for step in self.steps:
            self._firsts[step] = len(ranks)
            own = len(step.arrays[0].shaped.shape) - batch_rank
            ranks += [2 if step.feeds is None else own] * len(step.arrays)
        self.strides = [[next(strides) for _ in range(rank)] for rank in ranks]

    def step_for(self, factor: int | None) -> seq.DispatchNest | None:
        return next((step for step in self.steps if step.feeds == factor), None)

    def arrays_of(self, step: seq.DispatchNest, plan: SweepPlan) -> list[Array]:
        return [replace(own, number=self._firsts[step] + own.number) for own in plan.arrays]

    def batch_strides(self, number: int) -> list[Num]:
        axes = range(BATCH_AXES)
        return [seqll.NestStride.call(self.op.nest, _BATCH, axis, number) for axis in axes]

    def start(self, number: int, outer: Num) -> Num:
        offset = seqll.NestOffset.call(self.op.nest, _BATCH, BATCH_AXES, number, outer)
        return seqll.NestData.call(self.op.nest, number) + offset


class Operand:
    """What the factors and the result have in common. A thread takes `width` elements at a time."""

    width: int
    strides: dict[Array, list[Num]]

    def __init__(self, arrays: Nest, number: int, outer: Num) -> None:
        """`number` is 0 or 1 for a factor, and 2 for the result."""
        self.element = arrays.op.arrays[number].element
        self._step = step = arrays.step_for(number if number < 2 else None)
        own = Array(number, Access.READ, Span.PARALLEL, Value(self.element), False, None)
        self._plan = step and SweepPlan(step, (), cache=False)
        self._listed = arrays.arrays_of(step, self._plan) if step and self._plan else [own]
        self._views = dict(zip(self._listed, step.arrays, strict=True)) if step else {}
        self._arrays, self._outer = arrays, outer

    def _locate(self, used: Iterable[Array], uniform_axis: int | None) -> None:
        """`uniform_axis` is the one of the step's views along which a thread's elements lie."""
        self.batch = {own: self._arrays.batch_strides(own.number) for own in used}
        self.data = {
            own: ptr.cast(self._arrays.start(own.number, self._outer), gpu.GLOBAL)
            for own in self.batch
        }
        self.uniform = [
            own
            for own, view in self._views.items()
            if uniform_axis is not None and uniform_axis not in seq.varying_axes(view)
        ]

    def _is_wide_along(self, axis: int) -> Num:
        tests = (
            is_wide(own, self.width, self.data[own], steps[axis], self._others(own, axis))
            for own, steps in self.strides.items()
            if own not in self.uniform
        )
        return reduce(operator.and_, tests, as_num(True, BOOL))

    def _others(self, array: Array, axis: int) -> list[Num]:
        return [*self.batch[array], *self.strides[array][:axis], *self.strides[array][axis + 1 :]]

    def addresses(self, batch: Sequence[Num], position: Sequence[Num]) -> Addresses:
        """In a kernel: at these coordinates of the batch, and of the first axes."""

        def offset(own: Array) -> Num:
            strides = self.batch[own] + self.strides[own]
            first, *others = (a * b for a, b in zip([*batch, *position], strides, strict=False))
            return sum(others, first)

        return {own: start + offset(own) for own, start in self.data.items()}

    def scope(self) -> Lanes:
        """In a kernel. What is the same for all elements has been computed."""
        if not (self._step and self._plan):
            return Lanes(GPU_FEATURES)
        lanes = nest.thread_scope(self._step, self._plan)
        lanes.run(self._plan.last.before)
        return lanes

    def compute(self, lanes: Lanes) -> None:
        lanes.run(self._plan.last.steps if self._plan else ())


class Factor(Operand):
    """Its axes are the line, and then those of the depth, from the innermost."""

    def __init__(self, arrays: Nest, side: int, outer: Num) -> None:
        super().__init__(arrays, side, outer)
        step, lines = self._step, arrays.op.sizes[side]
        self.width = ACCESS_BYTES // self.element.size
        self.reads = self._listed[:-1] if step else self._listed
        self.value = self._listed[-1].value
        self.strides = {own: list(arrays.strides[own.number]) for own in self.reads}
        self._divisors: list[Divisor] = []
        self.ways: tuple[bool, ...] = True, False
        """What `along_depth` may be."""
        if step:
            self._split_depth(step)
        else:
            (strides,) = self.strides.values()
            if side:
                strides.reverse()
            across, down = strides
            self.along_depth = (abs(down) <= abs(across)) | lines.eq(1)
            self._locate(self.reads, None)
        along_lines = self._is_wide_along(0) & ~self.along_depth
        self.is_wide = self._is_wide_along(1) & self.along_depth | along_lines
        self.is_copied = [own.value for own in self.reads] == [self.value] and not self.uniform
        """Its elements are stored as they are, as are those of a convolution's windows."""

    def _split_depth(self, step: seq.DispatchNest) -> None:
        """A thread's elements must not straddle two runs of the innermost axis."""
        space, count = step.arrays[0].shaped.shape, len(self.strides[self.reads[0]]) - 1
        along_depth = step.along_depth and (count == 1 or (space[-1].static or 1) % self.width == 0)
        self.along_depth, self.ways = as_num(along_depth, BOOL), (along_depth,)
        axes = {len(space) - 1, len(space) - 1 - count}
        # The other way would change which arrays are uniform, unless none is.
        is_open = all(axes <= set(seq.varying_axes(self._views[own])) for own in self.reads)
        if step.along_depth and count > 1 and space[-1].static is None and is_open:
            self.along_depth = (Num(shape.extent_value(space[-1])) % self.width).eq(0)
            self.ways = True, False
        self.strides = {own: [line, *rest[::-1]] for own, (line, *rest) in self.strides.items()}
        self._index = I32 if all(extent.static for extent in space[-count:]) else I64
        inner = (Num(shape.extent_value(extent)) for extent in space[:-count:-1])
        self._divisors = [Divisor(size, self._index) for size in inner]
        self._locate(self.reads, len(space) - 1 - count * (not along_depth))

    def at_level(self, addresses: Addresses, level: Num) -> Addresses:
        coordinates = [level.to(self._index) if self._divisors else level]
        for divisor in self._divisors:
            coordinates[-1:] = reversed(divisor.divide(coordinates[-1]))
        wide = list(map(widened, coordinates))
        return {
            own: address + reduce(operator.add, map(operator.mul, wide, self.strides[own][1:]))
            for own, address in addresses.items()
        }


class Result(Operand):
    """Its axes are the row and the column."""

    def __init__(self, arrays: Nest, outer: Num) -> None:
        super().__init__(arrays, 2, outer)
        count = self._step.read_count if self._step else 0
        reads, self.writes = self._listed[:count], self._listed[count:]
        home = seq.base_of(arrays.op.arrays[2])
        sums = [own for own in reads if seq.base_of(self._views[own]) is home]
        self.reads = [own for own in reads if own not in sums]
        self.sums = [own.value for own in (sums if self._step else self.writes)]
        """The values of its code that stand for the product."""
        used = self.reads + self.writes
        sizes = (own.element.size for own in used if own.access is not Access.POSITION)
        self.width = min(ACCESS_BYTES // max(sizes), _WIDEST_RESULT)
        self.strides = {own: arrays.strides[own.number] for own in used}
        has_columns = self._step and static(arrays.op.sizes[1]) != 1
        space = self._views[used[0]].shaped.shape if has_columns else ()
        self._locate(used, len(space) - 1 if space else None)
        self.is_wide = self._is_wide_along(1)
        self.cost = size_of(self._step) if self._step else 0


def static(size: Num) -> int | None:
    return size.value.op.value.static if isinstance(size.value.op, shape.ExtentOf) else None


@dataclass(frozen=True)
class Operands:
    left: Factor
    right: Factor
    result: Result

    @staticmethod
    def at(arrays: Nest, outer: Num) -> Operands:
        return Operands(Factor(arrays, 0, outer), Factor(arrays, 1, outer), Result(arrays, outer))
