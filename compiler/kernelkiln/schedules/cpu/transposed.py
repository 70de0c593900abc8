"""Arrays whose elements are adjacent along a row, in a kernel that has a row in each lane.

Every few steps, the kernel transposes a small block of each between memory and a ring on the stack.
Unlike the runtime's packing, that overlaps with the steps, and lets prefetches go out evenly.
"""

from __future__ import annotations

from kernelkiln import abi
from kernelkiln.abi import Access
from kernelkiln.dialects import ptr, scf, vector
from kernelkiln.dialects.num import Num, i64, select, smaller
from kernelkiln.ir.types import PTR, Vector
from kernelkiln.schedules.cpu.columns import Columns
from kernelkiln.schedules.lanes import Spread
from kernelkiln.schedules.sweep_plan import Array

_ZIPPED_BYTES = 16
"""One instruction zips two vectors only within each part of this size."""


class Ring:
    """For one array, and the lanes of one iteration. A row has at least `abi.LONGEST_RING`."""

    def __init__(
        self, array: Array, direction: int, rows: Columns, data: Num, step: Num, length: Num
    ) -> None:
        """`step` is the bytes from a lane's row to the next, and `direction` 1 or -1 along it."""
        self._element, self._direction, self._rows = array.element, direction, rows
        self._is_read, self._length = array.access is Access.READ, length
        self._first, self._step = data + rows.start * step, step
        self._lanes = rows.lanes.width * rows.lanes.copies
        self._side = min(_ZIPPED_BYTES // array.element.size, rows.lanes.width, abi.LONGEST_RING)
        self._slots = max(self._side, abi.LONGEST_RING // 2)
        size = self._slots * self._lanes * array.element.size
        self._memory, self._spare = ptr.stack(size, align=abi.CACHE_LINE), ptr.stack(_ZIPPED_BYTES)

    def load(self, position: Num) -> Spread:
        with scf.when((position & self._slots - 1).eq(0)):
            self._move_block(smaller(position, self._length - self._slots))
        return self._slot(position).load(self._memory, self._element)

    def store(self, position: Num, elements: Spread) -> None:
        self._slot(position).store(elements, self._memory)
        done = position + 1
        with scf.when((done & self._slots - 1).eq(0) | done.eq(self._length)):
            self._move_block(done - self._slots)

    def _slot(self, position: Num) -> Columns:
        return Columns(self._rows.lanes, (position & self._slots - 1) * self._lanes)

    def _move_block(self, first: Num) -> None:
        for done in range(0, self._slots, self._side):
            positions = [first + done + n for n in range(self._side)][:: self._direction]
            lowest = ptr.hide(self._first + positions[0] * (self._direction * self._element.size))
            slots = list(map(self._slot, positions))
            (self._fill if self._is_read else self._drain)(slots, self._addresses(lowest))

    def _addresses(self, lowest: Num) -> list[list[Num]]:
        """By copy and lane. The lanes that are not in use get some spare bytes."""
        width, count, addresses = self._rows.lanes.width, self._rows.count, []
        for lane in range(self._lanes):
            addresses.append(lowest if count is None else self._if(i64(lane) < count, lowest))
            lowest = ptr.hide(lowest + self._step)
        return [addresses[at : at + width] for at in range(0, self._lanes, width)]

    def _if(self, is_used: Num, address: Num) -> Num:
        return ptr.cast(select(is_used, *map(ptr.as_integer, (address, self._spare))), PTR)

    def _fill(self, slots: list[Columns], addresses: list[list[Num]]) -> None:
        side, size = self._side, self._element.size
        for copy, own in enumerate(addresses):
            runs = [ptr.load(Vector(side, self._element), address) for address in own]
            lines = transposed_squares([vector.joined(runs[n::side]) for n in range(side)])
            for slot, line in zip(slots, lines, strict=True):
                ptr.store(line, slot.addresses(self._memory, size)[copy])

    def _drain(self, slots: list[Columns], addresses: list[list[Num]]) -> None:
        side, type_ = self._side, self._rows.lanes.type_of(self._element)
        for copy, own in enumerate(addresses):
            places = (slot.addresses(self._memory, self._element.size)[copy] for slot in slots)
            lines = transposed_squares([ptr.load(type_, place) for place in places])
            for lane, address in enumerate(own):
                ptr.store(vector.part(lines[lane % side], lane - lane % side, side), address)


def transposed_squares(rows: Spread) -> Spread:
    """Transpose each square of neighbouring lanes. Shuffles so near are the cheapest."""
    count, width = len(rows), vector.lane_count(rows[0])
    if count * rows[0].element.size > _ZIPPED_BYTES:
        return _by_swaps(rows)

    def zipped(first: int) -> list[int]:
        places = (
            square + first + n for square in range(0, width, count) for n in range(count // 2)
        )
        return [place + source for place in places for source in (0, width)]

    for _ in range(count.bit_length() - 1):
        pairs = zip(rows, rows[count // 2 :], strict=False)
        rows = [vector.shuffle(*pair, zipped(first)) for pair in pairs for first in (0, count // 2)]
    return rows


def _by_swaps(rows: Spread) -> Spread:
    """Each round has one bit of the rows' numbers change places with that bit of the lanes'."""
    width = vector.lane_count(rows[0])
    for bit in (1 << n for n in range(len(rows).bit_length() - 1)):
        rows = [
            vector.shuffle(
                rows[row & ~bit],
                rows[row | bit],
                (lane & ~bit | row & bit | (width if lane & bit else 0) for lane in range(width)),
            )
            for row in range(len(rows))
        ]
    return rows
