"""The forward transform of each row of a matrix of complex numbers.

Many short rows go through blocks, a row in each lane. Any other row is taken as a matrix, whose
columns and then rows do: Bailey's four-step method. A length with a large prime factor becomes a
convolution of a smooth length, by Bluestein's method. All these are turns of one loop, so that a
program has the code of each butterfly once.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from kernelkiln.compose.fourier import lengths
from kernelkiln.compose.fourier.blocks import Block, Plan
from kernelkiln.compose.fourier.butterflies import WRITTEN_OUT
from kernelkiln.compose.fourier.parts import (
    Memory,
    Parts,
    Read,
    Write,
    branch,
    briefly,
    each_element,
    in_order,
    load,
    on_threads,
    on_vectors,
    side_by_side,
    store,
)
from kernelkiln.compose.fourier.roots import Roots
from kernelkiln.dialects import arith, scf
from kernelkiln.dialects.num import Num, as_num, ceil_div, has, i64, select, smaller
from kernelkiln.ir.types import BOOL, F64, I64

_VECTOR_BYTES = 64
_LONGEST_IN_A_LANE = 2048
"""A block of this length takes 256 KiB."""
_SHORTEST_SPLIT = 24
_GPU_ROWS = 32
"""With so many, a GPU has enough threads without a split."""
_SHARE = 4096
"""The points that a thread takes at a time."""
_STREAMS = 8
"""The lanes that are copied together. Rows may all fall into one set of a cache with 8 ways."""
_ANY_RADIX = (*WRITTEN_OUT, lengths.LARGEST_RADIX)


def transform(memory: Memory, rows: Num, n: Num, read: Read, write: Write, kept: Num) -> None:
    """Reads `n` columns, at least one, and writes the first `kept`."""
    with scf.when(rows > 0):
        _Transform(memory, rows, n).run(read, write, kept)


class _Transform:
    def __init__(self, memory: Memory, rows: Num, n: Num) -> None:
        self._memory, self._rows, self._n = memory, rows, n
        self._radices: Collection[int] = _ANY_RADIX
        self._is_padded: Num | bool
        if (static := arith.constant_of(n.value)) is None:
            self._is_padded = lengths.has_large_factor(n)
        else:
            radices = lengths.radices_of(int(static))
            self._is_padded = radices is None
            self._radices = WRITTEN_OUT if radices is None else radices
        is_padded = _as_flag(self._is_padded)
        self._length = length = select(is_padded, lengths.smooth_length(n * 2 - 1), n)
        self._lanes = _VECTOR_BYTES // memory.part.size

        on_cpu = (rows * 2 > self._lanes) & (length <= _LONGEST_IN_A_LANE)
        fills_lanes = select(has("gpu"), rows >= _GPU_ROWS, on_cpu) | (length < _SHORTEST_SPLIT)
        (self._height,) = scf.choose(
            fills_lanes, lambda: [i64(1)], lambda: [lengths.middle_divisor(length)]
        )
        self._width, self._is_split = length // self._height, self._height > 1
        # Room for idle lanes, in an odd number of blocks, so that rows fall into different sets.
        self._pitch = (ceil_div(self._width, self._lanes) | 1) * self._lanes
        # Padded rows come first, then the chirp's own, then what lies between two phases.
        self._between = select(is_padded, rows + 1, 0)
        count = self._between + select(self._is_split, rows + is_padded.to(I64), 0)
        self._spare = memory.new(memory.whole, count, self._height * self._pitch)

    def run(self, read: Read, write: Write, kept: Num) -> None:
        if self._is_padded is False:
            return self._phases(self._rows, read, write, kept)
        n, rows, spare, is_padded = self._n, self._rows, self._spare, _as_flag(self._is_padded)
        chirp = Roots.in_a_row(
            self._memory, select(is_padded, n, 0), n * 2, lambda k: k * k % (n * 2)
        )
        with in_order(0, is_padded.to(I64) + 1) as turn:
            with scf.when(is_padded):
                branch(turn.eq(0), lambda: self._pad(read, chirp), self._filter)
            count = rows + (is_padded & turn.eq(0)).to(I64)
            wanted = select(is_padded & turn.eq(0), self._length, kept)
            self._phases(count, read, write, wanted)
        with each_element(select(is_padded, rows, 0), 0, kept) as (row, k):
            write(row, k, load(spare, row, k).swapped() * chirp.at(k))
        return None

    def _pad(self, read: Read, chirp: Roots) -> None:
        n, rows, length, spare = self._n, self._rows, self._length, self._spare
        zero = Parts.of(as_num(0, self._memory.part))
        with each_element(rows + 1, 0, length - n) as (row, k):
            store(zero, spare, row, n + k)
        with each_element(rows, 0, n) as (row, k):
            store(read(row, k) * chirp.at(k), spare, row, k)
        scale = (1 / length.to(F64)).to(self._memory.part)
        store(Parts.of(scale), spare, rows, i64(0))
        with on_vectors(1, n) as k:
            weight = chirp.at(k).conjugate() * scale
            store(weight, spare, rows, k)
            store(weight, spare, rows, length - k)

    def _filter(self) -> None:
        # The chirp's spectrum is even, so the mean of its two halves has less rounding error.
        with on_vectors(1, (self._length + 1) >> 1) as k:
            places = k, self._length - k
            low, high = (load(self._spare, self._rows, at) for at in places)
            for at in places:
                store((low + high) * 0.5, self._spare, self._rows, at)
        with each_element(self._rows, 0, self._length) as (row, k):
            product = load(self._spare, row, k) * load(self._spare, self._rows, k)
            store(product.swapped(), self._spare, row, k)

    def _phases(self, rows: Num, read: Read, write: Write, kept: Num) -> None:
        is_split, height, width = self._is_split, self._height, self._width
        with in_order((~is_split).to(I64), 2) as number:
            is_last = number.eq(1)
            length, columns = select(is_last, width, height), select(is_last, height, width)
            sequences = select(is_split, columns, rows)
            lanes = select(has("gpu"), sequences, self._lanes)
            with briefly():
                plan = Plan(self._memory, length, lanes, self._radices)
            across = ceil_div(sequences, lanes)
            turns = self._twiddles(select(is_last, 0, height), lanes, across)
            blocks = across * select(is_split, rows, 1)
            each = ceil_div(i64(_SHARE), length * lanes)
            with on_threads(0, ceil_div(blocks, each)) as share:
                block = Block(plan)
                with in_order(share * each, smaller(share * each + each, blocks)) as at, briefly():
                    group = at % across
                    count = smaller(sequences - group * lanes, lanes)
                    own = _Lanes(plan, is_split, at // across, group, count)
                    self._fill(block, own, read, columns, is_split & is_last)
                    block.transform()
                    branch(
                        is_last,
                        lambda: self._deliver(block, own, write, columns, kept),
                        lambda: self._keep(block, own, turns),
                    )

    def _twiddles(self, height: Num, lanes: Num, groups: Num) -> Roots:
        """Those between the phases are each a product of one for the lane and one for the group."""

        def power(k: Num, at: Num) -> Num:
            place, count = at.to(F64), lanes.to(F64)
            return k.to(F64) * select(place < count, place, (place - count) * count)

        return Roots(self._memory, height, lanes + groups, self._length, power)

    def _fill(self, block: Block, own: _Lanes, read: Read, columns: Num, is_second: Num) -> None:
        plan = own.plan
        # What an idle lane holds might be denormal, and slow.
        with (
            scf.when(own.count < plan.lanes),
            side_by_side(0, plan.length) as point,
            on_vectors(0, plan.lanes) as lane,
        ):
            block.put(point, lane, Parts.of(as_num(0, self._memory.part)))

        def from_source() -> None:
            with own.each(plan.length) as (point, lane, row, column):
                block.put(point, lane, read(row, point * columns + column))

        def from_spare() -> None:
            first_row = select(is_second, self._between, 0)
            down, along = select(is_second, 1, columns), select(is_second, self._pitch, 1)
            with own.each(plan.length) as (point, lane, row, column):
                number = load(self._spare, first_row + row, point * down + column * along)
                block.put(point, lane, number)

        branch(
            self._is_padded is True or is_second | _as_flag(self._is_padded),
            from_spare,
            from_source,
        )

    def _keep(self, block: Block, own: _Lanes, twiddles: Roots) -> None:
        lanes, row = own.plan.lanes, self._between + own.row
        with side_by_side(0, own.plan.length) as k:
            place, of_group = own.plan.place_of(k), twiddles.at(lanes + own.group, k)
            with on_vectors(0, lanes) as lane:
                number = block.get(place, lane) * (twiddles.at(lane, k) * of_group)
                store(number, self._spare, row, k * self._pitch + own.group * lanes + lane)

    def _deliver(self, block: Block, own: _Lanes, write: Write, columns: Num, kept: Num) -> None:
        def into(target: Write) -> None:
            points = ceil_div(kept, columns)
            with own.each(points, lambda k: kept - k * columns) as (k, lane, row, column):
                target(row, k * columns + column, block.get(own.plan.place_of(k), lane))

        def to_spare(row: Num, k: Num, number: Parts) -> None:
            store(number, self._spare, row, k)

        branch(self._is_padded, lambda: into(to_spare), lambda: into(write))


@dataclass(frozen=True)
class _Lanes:
    """The sequences in a block: columns of one row if that is split, and else whole rows."""

    plan: Plan
    is_split: Num
    row: Num
    group: Num
    count: Num

    @contextmanager
    def each(
        self, points: Num, columns_at: Callable[[Num], Num] | None = None
    ) -> Iterator[tuple[Num, Num, Num, Num]]:
        """The point and the lane, with the lane's row and column."""
        first, along = self.group * self.plan.lanes, self.is_split.to(I64)
        streams = select(has("gpu"), self.plan.lanes, _STREAMS)
        with in_order(0, ceil_div(self.count, streams)) as part, side_by_side(0, points) as point:
            end = smaller(part * streams + streams, self.count)
            if columns_at:
                end = select(self.is_split, smaller(end, columns_at(point) - first), end)
            with on_vectors(part * streams, end) as lane:
                number = first + lane
                yield point, lane, self.row + number * (1 - along), number * along


def _as_flag(flag: Num | bool) -> Num:
    return as_num(flag, BOOL)
