"""Whether a dispatch that writes an array in place reads an element that another point writes."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from functools import reduce

from kernelkiln.dialects import seq, shape
from kernelkiln.dialects.num import Num
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import Extent, Shape, never_meet


@dataclass(frozen=True)
class Overlap:
    gaps: tuple[Extent, ...] = ()
    """There is no overlap after all if any of these turns out to be 0 or more."""


def overlap_of(read: Value, at: Shape, written: Value, to: Shape, space: Shape) -> Overlap | None:
    """For two buffers that may alias, and their indices over `space`. None if no harm is done."""
    (source, at), (target, to) = _in_base(read, at), _in_base(written, to)
    if source is not target:
        return Overlap()
    # A kernel stores after its last load, so a point may read the very element that it writes.
    if at == to and len({number for entry in to for number in entry.axes()}) == len(space):
        return None
    gaps: list[Extent] = []
    for first, second in zip(at, to, strict=True):
        if never_meet(first, second, space):
            return None
        if (here := _range(first, space)) and (there := _range(second, space)):
            between = [there[0] - here[1] - 1, here[0] - there[1] - 1]
            if any(gap.never_negative for gap in between):
                return None
            # A stencil's windows, which lie a constant apart, overlap in all but tiny arrays.
            if (first.origin() - second.origin()).variables():
                gaps += (gap for gap in between if not (-gap - 1).never_negative)
    return Overlap(tuple(gaps))


def are_harmless(overlaps: list[Overlap]) -> Num:
    """Build the run-time test. Each overlap must have gaps."""

    def has_gap(overlap: Overlap) -> Num:
        return reduce(operator.or_, (Num(shape.extent_value(gap)) >= 0 for gap in overlap.gaps))

    return reduce(operator.and_, map(has_gap, dict.fromkeys(overlaps)))


def _in_base(buffer: Value, index: Shape) -> tuple[Value, Shape]:
    while isinstance(buffer.op, seq.View):
        index = tuple(entry.at(index) for entry in buffer.op.index)
        buffer = buffer.op.operands[0]
    return buffer, index


def _range(entry: Extent, space: Shape) -> tuple[Extent, Extent] | None:
    """Its least and greatest values, unless the sign of a step is unknown."""
    low = high = entry.origin()
    for number in entry.axes():
        step = entry.step(number)
        if space[number].lead:
            return None
        if step.never_negative:
            high += step * (space[number] - 1)
        elif (-step).never_negative:
            low += step * (space[number] - 1)
        else:
            return None
    return low, high
