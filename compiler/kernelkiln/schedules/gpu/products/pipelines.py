"""The loop along a product's depth. It fills some stages of slabs while it multiplies another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from kernelkiln.dialects import gpu, scf
from kernelkiln.dialects.num import Num, as_num, larger, select, smaller
from kernelkiln.ir.types import I32
from kernelkiln.schedules.gpu.products.copies import Copies
from kernelkiln.schedules.gpu.products.feeds import Feed
from kernelkiln.schedules.gpu.products.grid import Tile
from kernelkiln.schedules.gpu.products.multipliers import Multiplier, Source
from kernelkiln.schedules.gpu.products.operands import Factor
from kernelkiln.schedules.gpu.products.sides import Sides


@dataclass(frozen=True)
class Pipeline:
    """It gives a thread's sums over the levels from `start` to `stop`."""

    multiplier: Multiplier
    memory: Num
    sides: Sides
    tile: Tile
    start: Num
    stop: Num

    def of_any(self, factors: Sequence[Factor]) -> list[Num]:
        """The first turns only fill slabs. Each later one also multiplies the oldest."""
        multiplier, feeds = self.multiplier, self._feeds(factors)
        ahead = (multiplier.stages - 1) * multiplier.depth

        def turn(level: Num, state: list[Num]) -> list[Num]:
            filled, *sums = state
            oldest = self._next(filled)
            multiplier.await_stage(multiplier.stages - 2)
            places = zip(feeds, multiplier.places(self.memory + filled), strict=True)
            ends = [own.begin(at, level, self._levels(level)) for own, at in places]
            if multiplier.copies_async:
                gpu.CommitCopies.build()
            add = partial(self._add, oldest, [own.along_depth for own in factors], sums)
            sums = scf.choose(level >= self.start + ahead, add, partial(list, sums))
            for end in ends:
                end()
            return [oldest, *sums]

        first = [as_num(0, I32), *multiplier.zeros()]
        _, *sums = scf.fold(self.start, self.stop + ahead, multiplier.depth, first, turn)
        return multiplier.settled(sums)

    def of_copies(self, factors: Sequence[Factor], ways: tuple[bool, ...] = ()) -> list[Num]:
        """For factors that `Copies` takes. Each way that they may lie has its own loop."""
        if len(ways) == len(factors):
            return self._of_copies_that_lie(factors, ways)
        factor, wanted = factors[len(ways)], self.multiplier.wants_along_depth
        first, *others = (
            partial(self.of_copies, factors, (*ways, way))
            for way in (factor.ways if wanted is None else [wanted])
        )
        return scf.choose(factor.along_depth, first, *others) if others else first()

    def _of_copies_that_lie(self, factors: Sequence[Factor], ways: Sequence[bool]) -> list[Num]:
        multiplier, sides, tile = self.multiplier, self.sides, self.tile
        feeds = [
            Copies(factors[0], multiplier.slab(0, ways[0]), sides.rows, tile.row, tile),
            Copies(factors[1], multiplier.slab(1, ways[1]), sides.columns, tile.column, tile),
        ]
        lead, depth = multiplier.stages - 1, multiplier.depth

        def fill(level: Num, stage: list[Num]) -> list[Num]:
            for own, at in zip(feeds, multiplier.places(self.memory + stage[0]), strict=True):
                own.start(at, level, self._levels(level))
            gpu.CommitCopies.build()
            return [self._next(stage[0])]

        def turn(level: Num, state: list[Num]) -> list[Num]:
            filled, oldest, *sums = state
            multiplier.await_stage(lead - 1)
            following = fill(level + lead * depth, [filled])
            return [*following, self._next(oldest), *self._add(oldest, ways, sums)]

        first = as_num(0, I32)
        (filled,) = scf.fold(self.start, self.start + lead * depth, depth, [first], fill)
        _, _, *sums = scf.fold(
            self.start, self.stop, depth, [filled, first, *multiplier.zeros()], turn
        )
        return multiplier.settled(sums)

    def _feeds(self, factors: Sequence[Factor]) -> list[Feed]:
        feeds = [Feed(factor, self.multiplier, side) for side, factor in enumerate(factors)]
        feeds[0].start_at(self.sides.rows, self.tile.row, self.tile.batch)
        feeds[1].start_at(self.sides.columns, self.tile.column, self.tile.batch)
        return feeds

    def _add(self, stage: Num, ways: Sequence[Num | bool], sums: list[Num]) -> list[Num]:
        left, right = map(Source, self.multiplier.places(self.memory + stage), ways)
        return self.multiplier.add(left, right, sums)

    def _next(self, stage: Num) -> Num:
        size = self.multiplier.stage_bytes
        return select(stage.eq((self.multiplier.stages - 1) * size), 0, stage + size)

    def _levels(self, first: Num) -> Num:
        """Of a slab, or 0 past the end."""
        return larger(smaller(self.stop - first, self.multiplier.depth), 0).to(I32)
