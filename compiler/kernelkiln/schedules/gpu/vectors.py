"""The vectors of a thread: how many it takes, and what it computes on each."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from kernelkiln.abi import Access
from kernelkiln.dialects import arith, ptr, scf, seq, vector
from kernelkiln.dialects.num import Num, as_num, i64, select, smaller
from kernelkiln.ir.types import BOOL, I32
from kernelkiln.options import Options
from kernelkiln.schedules.gpu.nest import Addresses, Axes, widened
from kernelkiln.schedules.gpu.stretches import ACCESS_BYTES, Stretch, value_of
from kernelkiln.schedules.lanes import Lanes, Spread, flatten
from kernelkiln.schedules.searches import searched_positions
from kernelkiln.schedules.sweep_plan import Array, Sweep, SweepPlan

Load = Callable[[Stretch, Array], Num]
Store = Callable[[Stretch, Array, Num], None]

_MAX_OPS = 3200
"""Limits a thread's unrolled code. It is halved for a few vectors that could do as one.

A larger body waits for arithmetic rather than for memory, and is slow to compile.
"""
_MAX_BYTES = 512
"""The most that one thread moves, summed over all the arrays."""


@dataclass(frozen=True)
class Vectorization:
    """What a thread takes at a time: `count` vectors of `width` elements."""

    width: int
    count: int

    @staticmethod
    def choose(
        op: seq.DispatchNest, plan: SweepPlan, options: Options, *, count: int, most: int = 16
    ) -> Vectorization:
        """A vector of the widest type fills 128 bits.

        A small body gets `count` vectors, if those have at `most` so many elements.
        """
        arrays = [*(array for sweep in plan.sweeps for array in sweep.reads), *plan.last.writes]
        sizes = [a.element.size for a in dict.fromkeys(arrays) if a.access is not Access.POSITION]
        widest = ACCESS_BYTES // max(sizes, default=ACCESS_BYTES)
        copies = _MAX_OPS // size_of(op)
        affordable = max(min(copies, widest), min(copies * most // 32, widest * count))
        room = min(_MAX_BYTES * most // 32 // max(sum(sizes), 1), most)
        elements = options.unroll_factor or _power_of_two(min(affordable, room))
        width = min(widest, elements & -elements)
        return Vectorization(width, elements // width)

    @property
    def elements(self) -> int:
        return self.width * self.count


def size_of(op: seq.DispatchNest) -> int:
    """About how many instructions its body has."""
    return sum(not isinstance(inner, arith.Constant | scf.Yield) for inner in op.region.walk())


@dataclass(frozen=True)
class Line:
    """A part of the innermost of `axes`, of any stride. Its length is an i32, and is not 0."""

    axes: Axes
    start: Addresses
    length: Num
    is_dense: bool = False
    """Each array is known to step by its element's size."""

    @staticmethod
    def segment(axes: Axes, whole: Addresses, number: Num, length: int) -> Line:
        """Cut the axis into segments of `length`, and give one. The last may be shorter."""
        first = widened(number) * length
        return Line(axes, axes.moved(whole, first), smaller(axes.sizes[0] - first, length).to(I32))

    def whole(self, number: Num, width: int) -> Stretch:
        """Cut it into stretches of `width`, and give one that is known to be in the line."""
        return self._stretch(number, width, number.like(width))

    def clipped(self, number: Num | int, width: int) -> tuple[Stretch, Num]:
        """Any stretch, and how much of it is in the line. One past the end is the first instead."""
        left = self.length - self.length.like(number) * width
        count = smaller(select(left > 0, left, self.length), width)
        stretch = self._stretch(select(left > 0, left.like(number), 0), width, count)
        return stretch, select(left > 0, count, 0)

    def _stretch(self, number: Num, width: int, count: Num) -> Stretch:
        steps = {array: strides[0] for array, strides in self.axes.strides.items()}
        if self.is_dense:
            in_memory = (array for array in steps if array.access is not Access.POSITION)
            steps |= {array: steps[array].like(array.element.size) for array in in_memory}
        addresses = {a: self.start[a] + widened(number) * (steps[a] * width) for a in steps}
        return Stretch(width, addresses, steps, count)


class ThreadVector:
    """The values at a stretch. Only the first `used` lanes count, or for None all of them."""

    def __init__(self, scope: Lanes, stretch: Stretch, used: Num | None = None) -> None:
        self.lanes, self.stretch, self._used = scope.inner(stretch.width), stretch, used

    def take(self, arrays: Iterable[Array], loaded: Iterable[Num]) -> None:
        for array, own in zip(arrays, loaded, strict=True):
            self.lanes.known[array.value] = [value_of(array, own)]

    def read(self, arrays: list[Array], load: Load = Stretch.load) -> None:
        self.take(arrays, [load(self.stretch, array) for array in arrays])

    def write(self, arrays: Iterable[Array], store: Store = Stretch.store) -> None:
        def store_all() -> None:
            for array in arrays:
                store(self.stretch, array, self.lanes[array.value][0])

        if self._used is None:
            store_all()
        else:
            with scf.when(self._used > 0):
                store_all()

    @property
    def is_whole(self) -> Num:
        return as_num(True, BOOL) if self._used is None else self._used.eq(self.lanes.width)

    def operands(self, sweep: Sweep) -> list[Spread]:
        """What the sweep reduces, with identities in the lanes that do not count."""
        lanes = self.lanes
        if self._used is None:
            return [lanes[operand] for operand in sweep.operands]
        numbers = vector.step(lanes.width, I32) if lanes.width > 1 else self._used.like(0)
        is_used = numbers < lanes.spread(self._used)[0]
        pairs = zip(sweep.operands, lanes.identities(sweep), strict=True)
        return [[select(is_used, lanes[operand][0], identity)] for operand, (identity,) in pairs]


def reduce_vectors(scope: Lanes, sweep: Sweep, vectors: list[ThreadVector]) -> list[Spread]:
    """The sweep's reductions over all the elements of adjacent vectors, as a pairwise tree."""
    masked = partial(_reduce_lanes, scope, sweep, vectors)
    if all(len(op.results) == 1 for op in sweep.reductions):
        return scope.regroup(masked())
    whole = partial(_reduce_neighbours, scope, sweep, vectors)
    return scope.regroup(scf.choose(~vectors[-1].is_whole, masked, whole, rare=True))


def _reduce_lanes(scope: Lanes, sweep: Sweep, vectors: list[ThreadVector]) -> list[Num]:
    width = vectors[0].lanes.width
    parts = [each.operands(sweep) for each in vectors]
    while len(parts) > 1:
        first, second, *rest = parts
        parts = [*rest, scope.inner(width).combine(sweep, first, second)]
    totals = parts[0]
    while width := width // 2:
        low, high = ([[vector.part(v, at, width)] for v in flatten(totals)] for at in (0, width))
        totals = scope.inner(width).combine(sweep, low, high)
    return flatten(totals)


def _reduce_neighbours(scope: Lanes, sweep: Sweep, vectors: list[ThreadVector]) -> list[Num]:
    """Of whole vectors. Counts and positions are constants here, so much of a combiner folds."""
    searched, stretch = searched_positions(sweep), vectors[0].stretch

    def operands(own: ThreadVector, lane: int, number: int) -> list[Spread]:
        wholes = (own.lanes[value][0] for value in sweep.operands)
        parts = (vector.extract(whole, lane) if stretch.width > 1 else whole for whole in wholes)
        return [[i64(number) if slot in searched else part] for slot, part in enumerate(parts)]

    def tree(parts: list[list[Spread]]) -> list[Spread]:
        half = len(parts) // 2
        return scope.combine(sweep, tree(parts[:half]), tree(parts[half:])) if half else parts[0]

    lanes = itertools.product(vectors, range(stretch.width))
    totals = flatten(tree([operands(*lane, number) for number, lane in enumerate(lanes)]))
    for slot, array in searched.items():
        totals[slot] = (
            ptr.as_integer(stretch.addresses[array]) + totals[slot] * stretch.steps[array]
        )
    return totals


def _power_of_two(limit: int) -> int:
    return 1 << (max(limit, 1).bit_length() - 1)
