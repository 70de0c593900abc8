"""Counts of small numbers. Each team counts a part of them in shared memory."""

from __future__ import annotations

from kernelkiln.compose.procedures import Cursor, read, write
from kernelkiln.compose.teams.team import Shared, Team, beyond, ceiling, in_teams
from kernelkiln.dialects import hlo, scf
from kernelkiln.dialects.mem import LARGEST_TEAM
from kernelkiln.dialects.num import Num, as_num, smaller
from kernelkiln.dialects.shape import extent_value
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import ZERO, Extent, call
from kernelkiln.ir.types import I32, I64

MOST_BINS = 8192
_IN_FLIGHT = 8
_TILE = LARGEST_TEAM * _IN_FLIGHT
_TEAMS = 2048
"""So many keep a large device busy to the end."""
_NUMBERS_PER_BIN = 4
"""Of a part, so that clearing and adding up its bins costs little."""


def by_parts(numbers: Value, bins: Extent) -> Value:
    """A row of counts for each part. A number may also be `bins`, and is then not counted."""
    (length,) = numbers.shaped.shape
    least = call("max", ceiling(length, _TEAMS), bins * _NUMBERS_PER_BIN + 1)
    size = ceiling(least, _TILE) * _TILE
    parts = ceiling(length, size)

    def count(team: Team, cursors: list[Cursor]) -> None:
        totals = Shared([I32], min(bins.static or MOST_BINS, MOST_BINS) + 1)
        slots, own = Num(extent_value(bins)).to(I32), Num(extent_value(size))
        with team.each(slots) as slot:
            totals.write(slot, [as_num(0, I32)])
        team.wait()
        first = team.part * own
        stop = smaller(first + own, Num(extent_value(length)))
        with scf.loop(beyond(first, team.member), stop, _TILE) as start:
            places = [start + step for step in range(0, _TILE, LARGEST_TEAM)]
            found = [read(cursors[1:], 0, smaller(place, stop - 1))[0] for place in places]
            for place, number in zip(places, found, strict=True):
                totals.add(number.to(I32), (place < stop).to(I32))
        team.wait()
        with team.each(slots) as slot:
            row = [cursors[0].moved(0, team.part)]
            write(row, 1, slot.to(I64), [totals.read(slot)[0].to(I64)])

    arrays = [(hlo.empty((parts, bins), I64), [ZERO, ZERO]), (numbers, [ZERO])]
    return in_teams((), parts, arrays, 1, Extent.of(LARGEST_TEAM), count)[0]
