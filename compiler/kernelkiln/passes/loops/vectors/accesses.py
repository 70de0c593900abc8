"""Loads and stores for the lanes of a vector. A lane that is masked off touches no array."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from kernelkiln.dialects import ptr, scf, seq, vector
from kernelkiln.dialects.num import Num, i64, select, splat
from kernelkiln.ir.core import Value
from kernelkiln.ir.types import I64, PTR, Scalar, Vector
from kernelkiln.passes.loops.lower_accesses import address_of
from kernelkiln.passes.loops.vectors.shapes import Pattern
from kernelkiln.targets.cpus import CpuLevel

_LARGEST_ELEMENT = 16


@dataclass(frozen=True)
class Ramp:
    """Lane k has `first + k * step`."""

    first: Num
    step: Num


Lanes = Num | Ramp
"""A value in all the lanes. A scalar is the same in each."""


def spread(lanes: Lanes, width: int) -> Num:
    if isinstance(lanes, Ramp):
        return splat(lanes.first, width) + vector.step(width, I64) * splat(lanes.step, width)
    return lanes if isinstance(lanes.type, Vector) else splat(lanes, width)


def stride_of(array: Value, axis: int) -> Num:
    return Num(seq.Stride.build([array], [I64], axis=axis).result)


def has_masks(level: CpuLevel, element: Scalar) -> bool:
    return element.size in level.masked_sizes and element.kind != "c"


class Memory:
    """If the last index differs among the lanes, the array's last axis must be contiguous."""

    def __init__(self, level: CpuLevel, width: int) -> None:
        self._level, self._width = level, width

    def load(
        self, array: Value, pattern: Pattern, indices: Sequence[Lanes], mask: Num | None
    ) -> Num:
        element = array.element

        def by_lanes() -> list[Num]:
            addresses = self._addresses(array, indices, mask)
            return [vector.from_elements([ptr.load(element, at) for at in addresses])]

        def whole(limit: Num | None = None) -> list[Num]:
            lowest, limit = self._lowest(array, pattern, indices), self._turned(limit, pattern)
            return [self._in_order(ptr.load(Vector(self._width, element), lowest, limit), pattern)]

        if pattern in (Pattern.STRIDED, Pattern.SCATTERED):
            return by_lanes()[0]
        if pattern is Pattern.MOSTLY_FORWARD:
            last = spread(indices[-1], self._width)
            is_astray = last.ne(spread(Ramp(vector.extract(last, 0), i64(1)), self._width))
            is_astray = is_astray if mask is None else is_astray | ~mask
            return scf.choose(vector.any_lane(is_astray), by_lanes, whole, rare=True)[0]
        if mask is None or has_masks(self._level, element):
            return whole(mask)[0]
        return scf.choose(vector.any_lane(~mask), by_lanes, whole)[0]

    def store(
        self,
        array: Value,
        pattern: Pattern,
        value: Num,
        indices: Sequence[Lanes],
        mask: Num | None,
    ) -> None:
        def by_lanes() -> list[Num]:
            self.write(value, self._addresses(array, indices, mask))
            return []

        def whole(limit: Num | None = None) -> list[Num]:
            lowest = self._lowest(array, pattern, indices)
            ptr.store(self._in_order(value, pattern), lowest, self._turned(limit, pattern))
            return []

        if pattern not in (Pattern.FORWARD, Pattern.BACKWARD):
            by_lanes()
        elif mask is None or has_masks(self._level, value.element):
            whole(mask)
        else:
            with scf.when(vector.any_lane(mask)):
                scf.choose(vector.any_lane(~mask), by_lanes, whole)

    def write(self, value: Num, addresses: Sequence[Num]) -> None:
        for lane, address in enumerate(addresses):
            ptr.store(vector.extract(value, lane), address)

    def pointers(self, addresses: Num, mask: Num | None) -> list[Num]:
        """Lanes that are masked off get a spare element of ours, which saves a branch for each."""
        if mask is not None:
            spare = ptr.as_integer(ptr.stack(_LARGEST_ELEMENT))
            addresses = select(mask, addresses, splat(spare, self._width))
        return [ptr.cast(vector.extract(addresses, lane), PTR) for lane in range(self._width)]

    def _addresses(self, array: Value, indices: Sequence[Lanes], mask: Num | None) -> list[Num]:
        width, step, offsets = self._width, i64(0), []
        for axis, index in enumerate(indices):
            is_last = axis == len(indices) - 1
            stride = i64(array.element.size) if is_last else stride_of(array, axis)
            if isinstance(index, Ramp):
                step += index.step * stride
            elif isinstance(index.type, Vector):
                offsets.append((index, stride))
        firsts = [i64(0) if _is_vector(index) else _first(index) for index in indices]
        base = address_of(array, firsts)
        if mask is not None:
            addresses = spread(Ramp(ptr.as_integer(base), step), width)
            for index, stride in offsets:
                addresses += index * splat(stride, width)
            return self.pointers(addresses, mask)
        # Scalar arithmetic, since few targets multiply 64-bit lanes well.
        return [
            base
            + sum((vector.extract(index, lane) * stride for index, stride in offsets), step * lane)
            for lane in range(width)
        ]

    def _lowest(self, array: Value, pattern: Pattern, indices: Sequence[Lanes]) -> Num:
        *outer, last = map(_first, indices)
        last = last - (self._width - 1) if pattern is Pattern.BACKWARD else last
        return address_of(array, [*outer, i64(0)]) + last * array.element.size

    def _in_order(self, lanes: Num, pattern: Pattern) -> Num:
        if pattern is not Pattern.BACKWARD:
            return lanes
        return vector.shuffle(lanes, lanes, reversed(range(self._width)))

    def _turned(self, mask: Num | None, pattern: Pattern) -> Num | None:
        return None if mask is None else self._in_order(mask, pattern)


def _is_vector(lanes: Lanes) -> bool:
    return isinstance(lanes, Num) and isinstance(lanes.type, Vector)


def _first(lanes: Lanes) -> Num:
    if isinstance(lanes, Ramp):
        return lanes.first
    return vector.extract(lanes, 0) if _is_vector(lanes) else lanes
