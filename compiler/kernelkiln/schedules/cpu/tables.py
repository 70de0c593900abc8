"""Reads a small table from registers, by a permute of each and a tree of blends."""

from __future__ import annotations

from kernelkiln.dialects import ptr, vector
from kernelkiln.dialects.num import Num, i64, select
from kernelkiln.ir.types import BOOL, U8, U32, U64, Scalar, Vector, integer
from kernelkiln.schedules.lanes import Lanes

_MOST_REGISTERS = 4
_BYTES_PERMUTED = 16


def lanes_of_register(lanes: Lanes, element: Scalar, entries: int) -> int:
    """0 unless the level can hold a table of so many entries."""
    if "permute" not in lanes.features or element.kind == "c" or element.size == 2:
        return 0
    room = (64 if "wide_permute" in lanes.features else 32) // element.size
    width = min(_BYTES_PERMUTED if element.size == 1 else room, lanes.width)
    return width if 1 < entries <= width * min(_MOST_REGISTERS, width // 2) else 0


def load(address: Num, element: Scalar, entries: int, width: int) -> list[Num]:
    """It reads nothing beyond the entries."""

    def register(first: int) -> Num:
        count, at = min(entries - first, width), address + first * element.size
        if count.bit_count() > 1 and element.size > 1:
            return ptr.load(Vector(width, element), at, i64(count))
        # Not every level has masked loads of bytes, so two parts overlap.
        half = 1 << (count.bit_length() - 1)
        low, high = (_part(at + start * element.size, element, half) for start in (0, count - half))
        places = (min(lane, count - 1) for lane in range(width))
        return vector.shuffle(low, high, (n if n < half else n + 2 * half - count for n in places))

    return list(map(register, range(0, entries, width)))


def _part(address: Num, element: Scalar, count: int) -> Num:
    if count == 1:
        return vector.from_elements([ptr.load(element, address)])
    return ptr.load(Vector(count, element), address)


def picked(registers: list[Num], index: Num) -> Num:
    element, width = registers[0].element, vector.lane_count(registers[0])

    def in_one(own: Num) -> Num:
        own = own.to(integer(8 * element.size, signed=False))
        order, bit = _order(own & width - 1), width
        found = [_permuted(register, order) for register in registers]
        while len(found) > 1:
            # A blend reads the sign bit.
            is_upper = (own << own.element.bits - bit.bit_length()).to(
                integer(own.element.bits)
            ) < 0
            pairs = zip(found[1::2], found[::2], strict=False)
            found = [*(select(is_upper, *pair) for pair in pairs), *found[len(found) & -2 :]]
            bit *= 2
        return found[0]

    firsts = range(0, vector.lane_count(index), width)
    return vector.joined([in_one(vector.part(index, at, width)) for at in firsts])


def _order(index: Num) -> Num:
    if index.element is not U64:
        return index
    return vector.bitcast(index * 2 | ((index * 2 + 1) << 32), U32)


def _permuted(register: Num, order: Num) -> Num:
    if order.element is not U8:
        return vector.permute(register, order)
    width = vector.lane_count(order)
    whole = [lane % width for lane in range(_BYTES_PERMUTED)]
    operands = (vector.shuffle(own, own, whole) for own in (register.to(U8), order))
    found = vector.part(vector.permute(*operands), 0, width)
    return found.ne(0) if register.element is BOOL else found.to(register.element)
