"""What becomes of a product's sums: the elementwise work after it, and the stores."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from kernelkiln.dialects import scf
from kernelkiln.dialects.num import Num, as_num
from kernelkiln.ir.types import BOOL, Vector
from kernelkiln.schedules.gpu import nest
from kernelkiln.schedules.gpu.products.grid import Tile
from kernelkiln.schedules.gpu.products.operands import Result
from kernelkiln.schedules.gpu.products.sides import Spot
from kernelkiln.schedules.gpu.stretches import Stretch, stored_as, value_of
from kernelkiln.schedules.sweep_plan import Array


class Epilogue:
    """Of one thread, which has a few neighbouring columns of a tile."""

    def __init__(self, result: Result, tile: Tile, across: Spot, *, is_wide: bool = False) -> None:
        """`is_wide` promises that one access takes all of those columns, in every array."""
        self._result, self._tile, self._across = result, tile, across
        self._scope, self._count = result.scope(), across.count(result.width)
        self._is_wide = (
            as_num(True, BOOL) if is_wide else result.is_wide & self._count.eq(result.width)
        )

    def exists(self, down: Spot) -> Num:
        return (down.remaining > 0) & (self._across.remaining > 0)

    def run(self, rows: Sequence[tuple[Spot, Num]]) -> None:
        """On those rows that exist, with their sums. The loads of all are in flight together."""
        stretches = [self._stretch(down) for down, _ in rows]
        loaded = [
            scf.choose(self.exists(down), partial(self._load, stretch), self._nothing)
            for (down, _), stretch in zip(rows, stretches, strict=True)
        ]
        for (down, sums), stretch, own in zip(rows, stretches, loaded, strict=True):
            with scf.when(self.exists(down)):
                self._finish(stretch, own, sums)

    def _stretch(self, down: Spot) -> Stretch:
        result, across = self._result, self._across
        batch = zip(self._tile.batch, down.batch, across.batch, strict=True)
        addresses = result.addresses(
            [a + b + c for a, b, c in batch], [down.position, across.position]
        )
        steps = {own: strides[1] for own, strides in result.strides.items()}
        return Stretch(result.width, addresses, steps, self._count)

    def _load(self, stretch: Stretch) -> list[Num]:
        def each(how: Callable[[Array], Num]) -> list[Num]:
            return [
                nest.load(own, stretch.addresses[own]) if own in self._result.uniform else how(own)
                for own in self._result.reads
            ]

        return scf.choose(
            self._is_wide, partial(each, stretch.load_wide), partial(each, stretch.load_by_lane)
        )

    def _nothing(self) -> list[Num]:
        result = self._result

        def zero(array: Array) -> Num:
            if array in result.uniform:
                return as_num(0, array.element)
            stored = stored_as(array)
            return as_num(0, Vector(result.width, stored) if result.width > 1 else stored)

        return list(map(zero, result.reads))

    def _finish(self, stretch: Stretch, loaded: list[Num], sums: Num) -> None:
        result, lanes = self._result, self._scope.inner(self._result.width)
        for array, own in zip(result.reads, loaded, strict=True):
            lanes.known[array.value] = own if array in result.uniform else [value_of(array, own)]
        lanes.bind(result.sums, [[sums.to(result.element)]] * len(result.sums))
        result.compute(lanes)

        def store(how: Callable[[Array, Num], None]) -> None:
            for own in result.writes:
                how(own, lanes[own.value][0])

        scf.either(
            self._is_wide, partial(store, stretch.store_wide), partial(store, stretch.store_by_lane)
        )
