"""What the GPU schedules share: a nest as the host sees it, and its arrays as a thread does."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Protocol

from kernelkiln.abi import MAX_RANK, Access, Group, Span
from kernelkiln.dialects import gpu, ptr, scf, seq, seqll
from kernelkiln.dialects.num import Num, as_num, ceil_div, i64, larger, nums, select, smaller
from kernelkiln.ir.types import I32, I64, U32, U64, Scalar
from kernelkiln.options import Options
from kernelkiln.schedules.lanes import Lanes
from kernelkiln.schedules.sweep_plan import Array, SweepPlan
from kernelkiln.targets.gpus import GPU_FEATURES

Addresses = dict[Array, Num]

_THREADS, MAX_THREADS = 256, 1024
MAX_BLOCKS = 1 << 16
"""Enough to fill any GPU, and far below HIP's limit of 2^32 threads. Blocks loop over the rest."""
MAX_32_BIT_COUNT = 1 << 30
"""A 32-bit position below it can take one more step of a grid-stride loop."""


class FastKernel(Protocol):
    applies: Num
    """On the host: whether it can take this nest."""

    def launch(self) -> None: ...


def launch_either(fast: FastKernel | None, launch_general: Callable[[], None]) -> None:
    if fast is None:
        launch_general()
        return
    with scf.when(fast.applies):
        fast.launch()
    with scf.when(~fast.applies):
        launch_general()


def block_size(options: Options) -> int:
    """For kernels whose threads work alone."""
    return min(options.tile_size or _THREADS, MAX_THREADS)


def cooperative_block_size(options: Options) -> int:
    """A power of two, and a whole number of either vendor's waves."""
    return 1 << (max(block_size(options), 64) - 1).bit_length()


def blocks_for(tasks: Num, per_block: Num | int) -> Num:
    return smaller(ceil_div(tasks, per_block), MAX_BLOCKS)


def widened(index: Num) -> Num:
    """An index that is not negative, as i64."""
    return index.to(U32).to(I64) if index.type is I32 else index


class Divisor:
    """Made on the host. A GPU has no instruction that divides, so it multiplies instead."""

    def __init__(self, divisor: Num, index: Scalar) -> None:
        unsigned = U32 if index is I32 else U64
        self._divisor = divisor.to(index)
        largest = as_num((1 << index.bits) - 1, unsigned)
        self._reciprocal = largest // larger(self._divisor.to(unsigned), 1)

    def divide(self, dividend: Num) -> tuple[Num, Num]:
        """The quotient and the remainder of a number that is not negative."""
        # The reciprocal is rounded down, so the estimate is right or one too small.
        unsigned = dividend.to(self._reciprocal.element)
        estimate = _high_product(unsigned, self._reciprocal).to(dividend.element)
        rest = dividend - estimate * self._divisor
        is_short = rest >= self._divisor
        quotient = estimate + is_short.to(dividend.element)
        return quotient, select(is_short, rest - self._divisor, rest)


def _high_product(a: Num, b: Num) -> Num:
    if a.type is U32:
        return a.to(U64) * b.to(U64) >> 32
    (a_low, a_high), (b_low, b_high) = ((n & 0xFFFFFFFF, n >> 32) for n in (a, b))
    first = a_high * b_low + (a_low * b_low >> 32)
    second = a_low * b_high + (first & 0xFFFFFFFF)
    return a_high * b_high + (first >> 32) + (second >> 32)


class Axes:
    """The innermost axes of one group, `limit` at most. The host loops over any others."""

    def __init__(
        self,
        op: seq.DispatchNest,
        plan: SweepPlan,
        group: Group,
        limit: int,
        order: Sequence[Num] = (),
    ) -> None:
        """`order` permutes the axes: it lists their numbers in the nest, innermost first."""
        self._nest, self._group = Num(op.nest), int(group)
        self._limit = min(limit, highest_rank(op, group))
        numbers = order or [i64(number) for number in range(self._limit)]
        self.rank = seqll.NestRank.call(self._nest, self._group)
        self.outer_count = seqll.NestCount.call(self._nest, self._group, self._limit)
        self.sizes = [seqll.NestSize.call(self._nest, self._group, axis) for axis in numbers]
        self.strides = {
            array: [
                seqll.NestStride.call(self._nest, self._group, axis, array.number)
                for axis in numbers
            ]
            for array in plan.arrays
            if array.span & Span[group.name]
        }
        self.count = reduce(operator.mul, self.sizes)

    @contextmanager
    def outer_loop(self, data: Addresses, extra: Num | int = 0) -> Iterator[tuple[Num, Addresses]]:
        """On the host: each position along the other axes, and the arrays' addresses there.

        `extra` positions follow the last, and begin again at the first address.
        """
        with scf.loop(0, self.outer_count + extra) as position:
            offsets = {
                array: seqll.NestOffset.call(
                    self._nest, self._group, self._limit, array.number, position
                )
                for array in self.strides
            }
            yield position, _moved(data, offsets)

    def moved(self, data: Addresses, steps: Num, axis: int = 0) -> Addresses:
        steps = widened(steps)
        return _moved(data, {array: steps * own[axis] for array, own in self.strides.items()})


class Walk:
    """Turns a linear index over some axes into addresses. The host makes it, for a kernel."""

    def __init__(self, axes: Axes, index: Scalar, inner: Sequence[Num] = ()) -> None:
        """`inner` replaces the extents of the innermost axes, to count them in vectors or tiles."""
        sizes = [*inner, *axes.sizes[len(inner) :]]
        self.count = reduce(operator.mul, sizes)
        self._axes, self._inner = axes, len(inner)
        self._rank = axes.rank.to(I32)
        self._divisors = [Divisor(size, index) for size in sizes[:-1]]

    def find(self, data: Addresses, position: Num) -> tuple[list[Num], Addresses]:
        """Its coordinates on the `inner` axes, and the arrays' addresses where those are 0."""
        found = self._find(0, position, [], data)
        addresses = zip(self._axes.strides, found[self._inner :], strict=True)
        return found[: self._inner], data | dict(addresses)

    def _find(self, axis: int, position: Num, inner: list[Num], data: Addresses) -> list[Num]:
        """Past the rank that the nest really has, nothing is divided or multiplied."""

        def advanced(coordinate: Num) -> tuple[list[Num], Addresses]:
            if axis < self._inner:
                return [*inner, coordinate], data
            return inner, self._axes.moved(data, coordinate, axis)

        def finish() -> list[Num]:
            coordinates, addresses = advanced(position)
            return [*coordinates, *(addresses[array] for array in self._axes.strides)]

        def split() -> list[Num]:
            outer, own = self._divisors[axis].divide(position)
            return self._find(axis + 1, outer, *advanced(own))

        if axis == len(self._divisors):
            return finish()
        if axis + 1 < self._inner:
            return split()
        return scf.choose(self._rank > axis + 1, split, finish)


def highest_rank(op: seq.DispatchNest, group: Group) -> int:
    """The most axes that the group can have at run time."""
    space = op.arrays[0].shaped
    axes = [n for n in range(len(space.shape)) if (n in op.reduced) == (group is Group.REDUCED)]
    return MAX_RANK if space.lead and 0 in axes else max(len(axes), 1)


def unshifted(op: seq.DispatchNest, plan: SweepPlan) -> Addresses:
    """The host knows these. A shift may come from device memory."""
    return {
        array: ptr.cast(seqll.NestData.call(Num(op.nest), array.number), gpu.GLOBAL)
        for array in plan.arrays
    }


def first_elements(op: seq.DispatchNest, plan: SweepPlan) -> Addresses:
    data = unshifted(op, plan)
    return _moved(data, {a: Num(op.shifts[a.number]) for a in data if a.number in op.shifted})


def thread_scope(op: seq.DispatchNest, plan: SweepPlan) -> Lanes:
    lanes = Lanes(GPU_FEATURES)
    lanes.bind(plan.scalars, nums(op.scalars))
    return lanes


def elementwise_scope(op: seq.DispatchNest, plan: SweepPlan, data: Addresses) -> Lanes:
    """A scope in which the loop-invariant values are already computed."""
    lanes = thread_scope(op, plan)
    read(lanes, plan.outer_reads, data)
    lanes.run(plan.last.before)
    return lanes


def read(lanes: Lanes, arrays: Iterable[Array], addresses: Addresses) -> None:
    for array in arrays:
        lanes.known[array.value] = load(array, addresses[array])


def load(array: Array, address: Num) -> Num:
    if array.access is Access.POSITION:
        return ptr.as_integer(address)
    return ptr.load(array.element, address, align=array.element.size)


def write(lanes: Lanes, arrays: Iterable[Array], addresses: Addresses) -> None:
    for array in arrays:
        ptr.store(lanes[array.value][0], addresses[array], align=array.element.size)


def _moved(data: Addresses, offsets: dict[Array, Num]) -> Addresses:
    return data | {array: data[array] + offset for array, offset in offsets.items()}
