"""A scan in tiles of shared memory, by one team for a row or by several.

With several, a first launch finds the total of each part but the last. In the second, a team adds
up the totals before its own part, and then scans the part. The order depends on the shape alone.

At every level, what comes before a block is combined with each of its results. So a block ends on
just the total that the next begins from, and rounding cannot make a sum fall.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, chain

from kernelkiln.compose.procedures import Combine, Cursor, apart, read, write
from kernelkiln.compose.teams.team import Shared, Team, at_most, beyond, ceiling, in_teams
from kernelkiln.dialects import gpu, hlo, scf
from kernelkiln.dialects.mem import LARGEST_TEAM
from kernelkiln.dialects.num import Num, as_num, i64, nums, smaller, values
from kernelkiln.dialects.shape import extent_value
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import ONE, ZERO, Extent, call, product
from kernelkiln.ir.types import BOOL, I32, Scalar

_TEAMS = 1024
"""So many fill a large device."""


def run_length(operands: Sequence[Value]) -> int:
    """The neighbours that a member scans alone, or 0 if the elements are too large for a team.

    It is odd, so that the members use different banks of shared memory.
    """
    room = gpu.MAX_SHARED // LARGEST_TEAM // sum(operand.element.size for operand in operands) - 1
    return next((length for length in (7, 5, 3, 1) if length <= room), 0)


def scan_into(
    into: Sequence[Value], operands: Sequence[Value], along: int, combine: Combine, is_due: Extent
) -> list[Value]:
    """`into` is left as it is unless `is_due`, which is 0 or 1."""
    shape, count, run = operands[0].shaped.shape, len(operands), run_length(operands)
    (rows, index), length = apart(shape, [along]), shape[along]
    wanted = call("max", call("floordiv", Extent.of(_TEAMS), call("max", product(rows), ONE)), ONE)
    tile = LARGEST_TEAM * run
    size = call("max", ceiling(length, wanted * tile), ONE) * tile
    parts = ceiling(length, size) * is_due
    earlier = call("max", parts - 1, ZERO)
    elements = [operand.element for operand in operands]

    def add_up(team: Team, cursors: list[Cursor]) -> None:
        tiles, own = _Tiles(team, elements, run, along, combine), Num(extent_value(size))
        source = [row.moved(along, team.part * own) for row in cursors[count:]]
        _, *total = tiles.scan(source, own)
        with scf.when(team.member.eq(0)):
            write(cursors[:count], along, team.part, total)

    def finish(team: Team, cursors: list[Cursor]) -> None:
        tiles, own = _Tiles(team, elements, run, along, combine), Num(extent_value(size))
        moved = [row.moved(along, team.part * own) for row in cursors[: 2 * count]]
        left = smaller(Num(extent_value(length)) - team.part * own, own)
        before = tiles.total(cursors[2 * count :], team.part)
        tiles.scan(moved[count:], left, moved[:count], before)

    members = ceiling(length, run)
    totals = [hlo.empty((*shape[:along], earlier, *shape[along + 1 :]), own) for own in elements]
    arrays = [(array, index) for array in (*totals, *operands)]
    totals = in_teams(rows, earlier, arrays, count, members, add_up)
    arrays = [(array, index) for array in (*into, *operands, *totals)]
    return in_teams(rows, parts, arrays, count, members, finish)


class _Tiles:
    """A combiner need have no identity. So a carry is a bool, and totals that count if it holds."""

    def __init__(
        self, team: Team, elements: list[Scalar], run: int, along: int, combine: Combine
    ) -> None:
        self._team, self._elements, self._run = team, elements, run
        self._along, self._combine = along, combine
        self._tile = Shared(elements, LARGEST_TEAM * run)
        self._ends = Shared(elements, LARGEST_TEAM)

    def total(self, source: list[Cursor], length: Num) -> list[Num]:
        """A carry of so many elements, which one member combines in order."""
        zero = as_num(0, I32)

        def step(at: Num, total: list[Num]) -> list[Num]:
            return self._combined(total, self._tile.read(at))

        def one(start: Num, carry: list[Num]) -> list[Num]:
            count = self._fetch(source, start, length)
            with scf.when(self._team.member.eq(0)):
                first = self._after(carry, self._tile.read(zero))
                self._tile.write(zero, scf.fold(zero + 1, count, 1, first, step))
            self._team.wait()
            total = self._tile.read(zero)
            self._team.wait()
            return [as_num(True, BOOL), *total]

        return self._over_tiles(length, one)

    def scan(
        self,
        source: list[Cursor],
        length: Num,
        into: Sequence[Cursor] = (),
        before: Sequence[Num] = (),
    ) -> list[Num]:
        """Gives the carry of its own elements. The results also have the carry from `before`."""
        team = self._team

        def one(start: Num, carry: list[Num]) -> list[Num]:
            count = self._fetch(source, start, length)
            self._scan_tile(count, keeps=bool(into))
            if into:
                with team.each(count) as at:
                    total = self._after(before, self._after(carry, self._tile.read(at)))
                    write(into, self._along, beyond(start, at), total)
            total = self._after(carry, self._tile.read(count - 1))
            team.wait()
            return [as_num(True, BOOL), *total]

        return self._over_tiles(length, one)

    def _over_tiles(self, length: Num, one: Callable[[Num, list[Num]], list[Num]]) -> list[Num]:
        step = beyond(i64(0), self._team.size * self._run)
        return scf.fold(0, length, step, [as_num(False, BOOL), *self._zeros()], one)

    def _fetch(self, source: list[Cursor], start: Num, length: Num) -> Num:
        """Gives how many elements the tile has."""
        team, run, along = self._team, self._run, self._along
        count = smaller(at_most(length - start, LARGEST_TEAM * run), team.size * run)
        team.fetch(self._tile, count, run, lambda at: read(source, along, beyond(start, at)))
        return count

    def _scan_tile(self, count: Num, *, keeps: bool) -> None:
        """In place. Unless it `keeps` them all, only the last result of each run is made.

        A member has its run in registers. Blocks of runs are joined in pairs, as by Sklansky.
        """
        team, member, run = self._team, self._team.member, self._run
        places = [member * run + step for step in range(run)]
        is_busy, made = places[0] < count, run if keeps else 1

        def alone() -> list[Num]:
            items = (self._tile.read(smaller(place, count - 1)) for place in places)
            return published(list(accumulate(items, self._combined))[-made:])

        def published(items: list[list[Num]]) -> list[Num]:
            self._ends.write(member, items[-1])
            return list(chain.from_iterable(items))

        def double(carried: list[Num]) -> list[Num]:
            half, *own = carried

            def joined() -> list[Num]:
                before = self._ends.read((member & -half) - 1)
                return published([self._combined(before, item) for item in self._items(own)])

            team.wait()
            return [half * 2, *scf.choose(is_busy & (member & half).ne(0), joined, lambda: own)]

        first = [member.like(1), *scf.choose(is_busy, alone, lambda: self._zeros() * made)]
        _, *results = scf.repeat(first, lambda carried: carried[0] * run < count, double)
        for place, item in zip(places[-made:], self._items(results), strict=True):
            self._tile.write(place, item)
        team.wait()

    def _items(self, numbers: list[Num]) -> list[list[Num]]:
        size = len(self._elements)
        return [numbers[at : at + size] for at in range(0, len(numbers), size)]

    def _zeros(self) -> list[Num]:
        return [as_num(0, element) for element in self._elements]

    def _combined(self, before: Sequence[Num], own: list[Num]) -> list[Num]:
        return nums(self._combine(values(before), values(own)))

    def _after(self, carry: Sequence[Num], own: list[Num]) -> list[Num]:
        return scf.choose(carry[0], partial(self._combined, carry[1:], own), lambda: own)
