"""Vectorized accesses: a thread loads or stores adjacent elements with one instruction."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from kernelkiln.abi import Access
from kernelkiln.dialects import ptr, scf, seq, vector
from kernelkiln.dialects.num import Num, select, smaller, splat
from kernelkiln.ir.types import BOOL, I32, I64, U8, U32, Vector
from kernelkiln.options import Options
from kernelkiln.schedules.gpu import nest
from kernelkiln.schedules.gpu.nest import Addresses, Axes, widened
from kernelkiln.schedules.lanes import Lanes, Spread, flatten
from kernelkiln.schedules.sweep_plan import Array, Sweep, SweepPlan

_ACCESS_BYTES = 16
_MAX_OPS = 4800
"""Limits a thread's unrolled code. The limit is halved for more than one vector a thread.

A larger body waits for arithmetic rather than for memory, and is slow to compile.
"""
_MAX_ELEMENTS = 16
_MAX_BYTES = 256
"""The most that one thread holds in registers, summed over all the arrays."""


@dataclass(frozen=True)
class Vectorization:
    """What a thread takes at a time: `count` vectors of `width` elements."""

    width: int
    count: int

    @staticmethod
    def choose(
        op: seq.DispatchNest, plan: SweepPlan, options: Options, count: int
    ) -> Vectorization:
        """A vector of the widest type fills 128 bits. A small body gets `count` vectors."""
        arrays = [*(array for sweep in plan.sweeps for array in sweep.reads), *plan.last.writes]
        sizes = [a.element.size for a in dict.fromkeys(arrays) if a.access is not Access.POSITION]
        widest = _ACCESS_BYTES // max(sizes, default=_ACCESS_BYTES)
        copies = _MAX_OPS // len(list(op.region.walk()))
        affordable = max(min(copies, widest), min(copies // 2, widest * count))
        room = min(_MAX_BYTES // max(sum(sizes), 1), _MAX_ELEMENTS)
        elements = options.unroll_factor or _power_of_two(min(affordable, room))
        width = min(widest, elements & -elements)
        return Vectorization(width, elements // width)

    @property
    def elements(self) -> int:
        return self.width * self.count


@dataclass(frozen=True)
class Line:
    """A stretch of the innermost of `axes`, of any stride. Its length is an i32, and is not 0."""

    axes: Axes
    start: Addresses
    length: Num

    @staticmethod
    def segment(axes: Axes, whole: Addresses, number: Num, length: int) -> Line:
        """Cut the axis into segments of `length`, and give one. The last may be shorter."""
        first = widened(number) * length
        return Line(axes, axes.moved(whole, first), smaller(axes.sizes[0] - first, length).to(I32))


class ThreadVector:
    """The `width` elements of a line from `first` on. It may reach past the line's end.

    Lanes past the end repeat elements of the line and their positions, so they cannot fault. An
    array that is not contiguous and aligned here is accessed lane by lane. The thread still gets
    the same elements, so the order of a reduction does not depend on alignment.
    """

    def __init__(self, scope: Lanes, width: int, line: Line, first: Num | int = 0) -> None:
        self.lanes, self._strides = scope.inner(width), line.axes.strides
        is_inside = line.length > first
        first = select(is_inside, line.length.like(first), 0)
        self._addresses = line.axes.moved(line.start, first)
        self._readable = smaller(line.length - first, width)
        self._count = select(is_inside, self._readable, 0)

    def read(self, arrays: Iterable[Array]) -> None:
        for array in arrays:
            read = self._positions if array.access is Access.POSITION else self._load
            self.lanes.known[array.value] = [read(array)]

    def write(self, arrays: Iterable[Array]) -> None:
        with scf.when(self._count > 0):
            for array in arrays:
                self._store(array)

    def operands(self, sweep: Sweep) -> list[Spread]:
        """What the sweep reduces, with identities in the lanes past the end."""
        lanes = self.lanes
        numbers = vector.step(lanes.width, I32) if lanes.width > 1 else self._count.like(0)
        is_used = numbers < lanes.spread(self._count)[0]
        pairs = zip(sweep.operands, lanes.identities(sweep), strict=True)
        return [[select(is_used, lanes[operand][0], identity)] for operand, (identity,) in pairs]

    def _positions(self, array: Array) -> Num:
        first, width = ptr.as_integer(self._addresses[array]), self.lanes.width
        if width == 1:
            return first
        steps = smaller(vector.step(width, I32), splat(self._readable - 1, width)).to(U32).to(I64)
        return splat(first, width) + steps * splat(self._strides[array][0], width)

    def _load(self, array: Array) -> Num:
        address, stride, width = self._addresses[array], self._strides[array][0], self.lanes.width
        if width == 1:
            return nest.load(array, address)
        # Bools are loaded as bytes: converting them inside the branch would stall on the load.
        element = U8 if array.element is BOOL else array.element

        def whole() -> list[Num]:
            return [ptr.load(Vector(width, element), address, align=width * element.size)]

        def by_lane() -> list[Num]:
            last = self._readable - 1
            offsets = (
                widened(smaller(last, lane)) * stride if lane else 0 for lane in range(width)
            )
            lanes = [ptr.load(element, address + at, align=element.size) for at in offsets]
            return [vector.from_elements(lanes)]

        (loaded,) = scf.choose(self._is_wide(array), whole, by_lane)
        return loaded.ne(0) if array.element is BOOL else loaded

    def _store(self, array: Array) -> None:
        address, stride, width = self._addresses[array], self._strides[array][0], self.lanes.width
        (stored,), size = self.lanes[array.value], array.element.size

        def whole() -> list[Num]:
            ptr.store(stored, address, align=width * size)
            return []

        def by_lane() -> list[Num]:
            for lane in range(width):
                with scf.when(self._count > lane):
                    ptr.store(vector.extract(stored, lane), address + stride * lane, align=size)
            return []

        if width == 1:
            whole()
        else:
            scf.choose(self._is_wide(array), whole, by_lane)

    def _is_wide(self, array: Array) -> Num:
        width, size = self.lanes.width, array.element.size
        is_aligned = (ptr.as_integer(self._addresses[array]) & (width * size - 1)).eq(0)
        return self._strides[array][0].eq(size) & self._readable.eq(width) & is_aligned


def reduce_vectors(scope: Lanes, sweep: Sweep, vectors: list[ThreadVector]) -> list[Spread]:
    """The sweep's reductions over all the elements of the vectors, as a pairwise tree."""
    width = vectors[0].lanes.width
    parts = [each.operands(sweep) for each in vectors]
    while len(parts) > 1:
        first, second, *rest = parts
        parts = [*rest, scope.inner(width).combine(sweep, first, second)]
    totals = parts[0]
    while width := width // 2:
        low, high = ([[vector.part(v, at, width)] for v in flatten(totals)] for at in (0, width))
        totals = scope.inner(width).combine(sweep, low, high)
    return totals


def _power_of_two(limit: int) -> int:
    return 1 << (max(limit, 1).bit_length() - 1)
