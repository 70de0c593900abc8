"""Procedures whose points each have a team of threads, and the memory that a team shares."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from kernelkiln.compose.procedures import Cursor, numbered
from kernelkiln.dialects import gpu, mem, scf
from kernelkiln.dialects.num import Num, smaller
from kernelkiln.dialects.shape import extent_value
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import ONE, Extent, Shape, call
from kernelkiln.ir.types import I32, I64, Scalar

_WAVE = 64
"""Of either vendor, or a multiple of it."""


class Shared:
    """Room for `count` items, each of one number for every element type. Places are i32."""

    def __init__(self, elements: Sequence[Scalar], count: int) -> None:
        self._planes = [
            (element, mem.Shared.build((), [gpu.SHARED], bytes=count * element.size).result)
            for element in elements
        ]

    def read(self, place: Num) -> list[Num]:
        return [
            Num(mem.ReadShared.build([plane, place.value], [element]).result)
            for element, plane in self._planes
        ]

    def write(self, place: Num, item: Sequence[Num]) -> None:
        for (_, plane), number in zip(self._planes, item, strict=True):
            mem.WriteShared.build([number.value, plane, place.value])

    def add(self, place: Num, term: Num) -> None:
        """Atomically, to an item that is one integer."""
        ((_, plane),) = self._planes
        mem.AddShared.build([term.value, plane, place.value])


@dataclass(frozen=True)
class Team:
    size: Num
    member: Num
    part: Num
    """Which of the row's parts it has, as an i64."""

    @staticmethod
    def wait() -> None:
        """For all members, and for what they have written."""
        mem.Barrier.build()

    @contextmanager
    def each(self, count: Num) -> Iterator[Num]:
        """This member's share of the places below `count`."""
        with scf.loop(self.member, count, self.size) as place:
            yield place

    def fetch(self, into: Shared, count: Num, each: int, item: Callable[[Num], list[Num]]) -> None:
        """Fill `count` places: one at least, and for `each` member so many at most. Then wait."""
        places = [self.member + self.size * turn for turn in range(each)]
        # All the loads come first, to be in flight together.
        items = [item(smaller(place, count - 1)) for place in places]
        for place, own in zip(places, items, strict=True):
            with scf.when(place < count):
                into.write(place, own)
        self.wait()


def in_teams(
    rows: Shape,
    parts: Extent,
    arrays: Sequence[tuple[Value, Sequence[Extent]]],
    changed: int,
    members: Extent,
    body: Callable[[Team, list[Cursor]], None],
) -> list[Value]:
    """As `procedure`, with a team for each part of each row. It has `members`, if it can."""
    waves = call("min", ceiling(members, _WAVE), Extent.of(mem.LARGEST_TEAM // _WAVE))
    size = call("max", waves, ONE) * _WAVE

    def run(cursors: list[Cursor], part: Num) -> None:
        member = Num(mem.Member.build((), [I32]).result)
        body(Team(Num(extent_value(size)).to(I32), member, part), cursors)

    return numbered((*rows, parts), arrays, changed, run, size, has_teams=True)


def ceiling(dividend: Extent, divisor: Extent | int) -> Extent:
    return call("floordiv", dividend + divisor - 1, Extent.of(divisor))


def at_most(count: Num, most: int) -> Num:
    """An i64 that is not negative, as an i32."""
    return smaller(count, most).to(I32)


def beyond(start: Num, place: Num) -> Num:
    return start + place.to(I64)
