"""Loops that run vectors along the width of a tile."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from kernelkiln.dialects import ptr, scf, vector
from kernelkiln.dialects.num import Num, i64, larger, select, smaller, splat
from kernelkiln.ir.types import I64, Scalar, integer
from kernelkiln.schedules.cpu.vectors import Vectors
from kernelkiln.schedules.lanes import Lanes, Spread


@dataclass(frozen=True)
class Columns:
    """The columns of a tile that one iteration covers."""

    lanes: Lanes
    start: Num
    count: Num | None = None
    """How many lanes are in use, if perhaps not all. There is only one vector to a row then."""

    def arranged(self, whole: Num) -> Num:
        """Permute from the order of memory to that of the lanes. It is its own inverse."""
        return whole

    def single(self) -> Columns:
        return Columns(self.lanes.inner(copies=1), self.start, self.count)

    def addresses(self, row: Num, size: int) -> list[Num]:
        """Where each copy starts, if a column has so many bytes."""
        first = row + self.start * size
        return [first + copy * self.lanes.width * size for copy in range(self.lanes.copies)]

    def load(self, row: Num, element: Scalar) -> Spread:
        type_ = self.lanes.type_of(element)
        return [ptr.load(type_, at, self.count) for at in self.addresses(row, element.size)]

    def store(self, spread: Spread, row: Num, **attrs: object) -> None:
        for part, address in zip(spread, self.addresses(row, spread[0].element.size), strict=True):
            ptr.store(part, address, self.count, **attrs)

    def in_use(self, like: Scalar) -> Num:
        """A mask of the lanes in use, computed at the width of the values that it will select."""
        counter, width = integer(8 * like.size), self.lanes.width
        count = i64(width) if self.count is None else self.count
        return vector.step(width, counter) < splat(count.to(counter), width)


@dataclass(frozen=True, kw_only=True)
class Apart(Columns):
    """The unrolled copies are `distance` columns apart, instead of adjacent."""

    distance: Num

    def addresses(self, row: Num, size: int) -> list[Num]:
        starts = (self.start + self.distance * copy for copy in range(self.lanes.copies))
        return [row + start * size for start in starts]


class MostlyWhole(Columns):
    """A vector that is partly used only at the end of a row. Only then is it moved under a mask."""

    def load(self, row: Num, element: Scalar) -> Spread:
        return self._either(lambda columns: columns.load(row, element))

    def store(self, spread: Spread, row: Num, **attrs: object) -> None:
        def store_in(columns: Columns) -> Spread:
            columns.store(spread, row, **attrs)
            return []

        self._either(store_in)

    def _either(self, move: Callable[[Columns], Spread]) -> Spread:
        assert self.count is not None
        part, whole = Columns(self.lanes, self.start, self.count), Columns(self.lanes, self.start)
        is_part = self.count < self.lanes.width
        return scf.choose(is_part, partial(move, part), partial(move, whole), rare=True)


class InHalves(Columns):
    """Whole vectors whose two middle quarters have changed places.

    AVX2 shuffles cheaply only within each half of a register, and that leaves the members of
    pairs, such as complex numbers, in this order. Elementwise steps do not mind it.
    """

    def load(self, row: Num, element: Scalar) -> Spread:
        return [self.arranged(each) for each in super().load(row, element)]

    def store(self, spread: Spread, row: Num, **attrs: object) -> None:
        super().store([self.arranged(each) for each in spread], row, **attrs)

    def arranged(self, whole: Num) -> Num:
        quarter = self.lanes.width // 4
        lanes = (number * quarter + lane for number in (0, 2, 1, 3) for lane in range(quarter))
        return vector.shuffle(whole, whole, lanes)


def whole_iterations(width: Num, vectors: Vectors) -> Num:
    """The columns that full, unrolled iterations cover."""
    return (
        width & -vectors.unrolled_width
        if vectors.unrolled_width.bit_count() == 1
        else width - width % vectors.unrolled_width
    )


def tail_columns(lanes: Lanes, vectors: Vectors, start: Num, width: Num) -> Columns:
    count = smaller(width - start, vectors.width)
    columns = Columns(lanes.inner(vectors.width, vectors.rows), start, count)
    columns.lanes.in_use = columns.in_use(I64)
    return columns


def for_columns(
    lanes: Lanes,
    vectors: Vectors,
    first: Num,
    end: Num,
    body: Callable[[Columns], None],
    shortest_repeat: Num | None = None,
    realigns: bool = False,
) -> None:
    """Run `body` on unrolled vectors, then on single ones that may be partly used.

    If `shortest_repeat` columns or more are left, a last unrolled iteration does them instead, and
    overlaps the one before. With `realigns`, `first` may be negative, and the first iteration is
    then moved up to column 0; and a last single vector overlaps too, if it may.
    """
    whole, last = first + whole_iterations(end - first, vectors), end - vectors.unrolled_width
    if shortest_repeat is not None:
        whole = select((end - whole >= shortest_repeat) & (last >= 0), end, whole)
    with scf.loop(first, whole, vectors.unrolled_width) as start:
        if shortest_repeat is not None:
            start = smaller(start, last)
        if realigns:
            start = larger(start, 0)
        body(Columns(lanes.inner(vectors.width, vectors.copies), start))
    with scf.loop(whole, end, vectors.width) as start:
        if realigns and shortest_repeat is not None:
            may_overlap = (shortest_repeat < vectors.unrolled_width) & (end >= vectors.width)
            start = select(may_overlap, smaller(start, end - vectors.width), start)
        body(tail_columns(lanes, vectors, start, end))


def for_cheap_columns(
    lanes: Lanes,
    vectors: Vectors,
    end: Num,
    body: Callable[[Columns], None],
    may_repeat: Num,
    aligned: Num | None,
) -> None:
    """Like `for_columns`, with a third copy of the body for single vectors that need no mask.

    The main loop may start at an `aligned` column, which must lie within a first vector.
    """
    first = i64(0) if aligned is None else aligned
    if aligned is not None:
        with scf.when(aligned > 0):
            body(Columns(lanes.inner(vectors.width, 1), i64(0)))
    whole, last = first + whole_iterations(end - first, vectors), end - vectors.width
    unmasked = select(may_repeat & (last >= 0), end, end & -vectors.width)
    with scf.loop(first, whole, vectors.unrolled_width) as start:
        body(Columns(lanes.inner(vectors.width, vectors.copies), start))
    with scf.loop(whole, unmasked, vectors.width) as start:
        body(Columns(lanes.inner(vectors.width, 1), smaller(start, last)))
    with scf.when(unmasked < end):
        body(tail_columns(lanes, vectors, unmasked, end))


def for_blocks(
    lanes: Lanes,
    vectors: Vectors,
    end: Num,
    longest: int,
    block: Callable[[Num, Num], None],
    tail: Callable[[Columns], None],
    shortest_repeat: Num,
) -> None:
    """Like `for_columns`, but `block` gets the first column and the length of many iterations."""
    whole, last = whole_iterations(end, vectors), end - vectors.unrolled_width
    whole = select((end - whole >= shortest_repeat) & (last >= 0), end, whole)

    def turn(carried: list[Num]) -> list[Num]:
        first = smaller(carried[0], last)
        length = smaller(whole_iterations(end - first, vectors), longest)
        block(first, length)
        return [first + length]

    scf.repeat([i64(0)], lambda carried: carried[0] < whole, turn)
    with scf.loop(whole, end, vectors.width) as start:
        tail(tail_columns(lanes, vectors, start, end))
