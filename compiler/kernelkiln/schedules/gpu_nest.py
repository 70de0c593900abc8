"""What the GPU schedules share: a nest as the host sees it, and its arrays as a thread does."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from kernelkiln.abi import Access, Group, Span
from kernelkiln.dialects import gpu, ptr, scf, seq, seqll
from kernelkiln.dialects.num import Num, ceil_div, nums, smaller
from kernelkiln.ir.types import I64, U64
from kernelkiln.options import Options
from kernelkiln.schedules.lanes import Lanes
from kernelkiln.schedules.plan import Array, Plan
from kernelkiln.targets import MODERN_FEATURES

MAX_BLOCKS = 1 << 16
"""Enough to fill any GPU, and far below HIP's limit of 2^32 threads. Blocks loop over the rest."""


def block_size(options: Options) -> int:
    """A power of two, and a whole number of either vendor's waves."""
    return 1 << min(max((options.tile_size or 256) - 1, 63), 1023).bit_length()


def blocks_for(tasks: Num, per_block: Num | int) -> Num:
    return smaller(ceil_div(tasks, per_block), MAX_BLOCKS)


class Axes:
    """The innermost `limit` axes of one group. The host loops over any others."""

    def __init__(self, op: seq.DispatchNest, plan: Plan, group: Group, limit: int) -> None:
        self._nest, self._group, self._limit = Num(op.nest), int(group), limit
        self._arrays = [array for array in plan.arrays if array.span & Span[group.name]]
        self._rank = seqll.NestRank.call(self._nest, self._group)
        self.outer_count = seqll.NestCount.call(self._nest, self._group, limit)
        self._sizes = [seqll.NestSize.call(self._nest, self._group, axis) for axis in range(limit)]
        self._strides = {
            array: [
                seqll.NestStride.call(self._nest, self._group, axis, array.number)
                for axis in range(limit)
            ]
            for array in self._arrays
        }
        self.count = self._sizes[0]
        for size in self._sizes[1:]:
            self.count *= size

    @contextmanager
    def outer_loop(self, data: dict[Array, Num]) -> Iterator[tuple[Num, dict[Array, Num]]]:
        """On the host: each position along the other axes, and the arrays' addresses there."""
        with scf.loop(0, self.outer_count) as position:
            offsets = {
                array: seqll.NestOffset.call(
                    self._nest, self._group, self._limit, array.number, position
                )
                for array in self._arrays
            }
            yield position, _moved(data, offsets)

    def at(self, data: dict[Array, Num], position: Num) -> dict[Array, Num]:
        """In a kernel: the arrays' addresses at a position among these axes."""
        offsets = self._offsets(0, position)
        return _moved(data, dict(zip(self._arrays, offsets, strict=True)))

    def _offsets(self, axis: int, position: Num) -> Sequence[Num]:
        """Division is slow, so it is skipped past the rank that the nest really has."""

        def along(steps: Num) -> list[Num]:
            return [steps * self._strides[array][axis] for array in self._arrays]

        def split() -> list[Num]:
            outer = divide(position, self._sizes[axis])
            parts = along(position - outer * self._sizes[axis]), self._offsets(axis + 1, outer)
            return [near + far for near, far in zip(*parts, strict=True)]

        if axis == self._limit - 1:
            return along(position)
        return scf.choose(self._rank > axis + 1, split, lambda: along(position))


def divide(dividend: Num, divisor: Num) -> Num:
    """For numbers that are not negative, which is cheaper."""
    return (dividend.to(U64) // divisor.to(U64)).to(I64)


def first_elements(op: seq.DispatchNest, plan: Plan) -> dict[Array, Num]:
    return {
        array: ptr.cast(seqll.NestData.call(Num(op.nest), array.number), gpu.GLOBAL)
        for array in plan.arrays
    }


def thread_scope(op: seq.DispatchNest, plan: Plan) -> Lanes:
    lanes = Lanes(MODERN_FEATURES)
    lanes.bind(plan.scalars, nums(op.scalars))
    return lanes


def read(lanes: Lanes, arrays: list[Array], addresses: dict[Array, Num]) -> None:
    for array in arrays:
        address, element = addresses[array], array.element
        if array.access is Access.POSITION:
            lanes.known[array.value] = ptr.as_integer(address)
        else:
            lanes.known[array.value] = ptr.load(element, address, align=element.size)


def write(lanes: Lanes, arrays: list[Array], addresses: dict[Array, Num]) -> None:
    for array in arrays:
        ptr.store(lanes[array.value][0], addresses[array], align=array.element.size)


def _moved(data: dict[Array, Num], offsets: dict[Array, Num]) -> dict[Array, Num]:
    return data | {array: data[array] + offset for array, offset in offsets.items()}
