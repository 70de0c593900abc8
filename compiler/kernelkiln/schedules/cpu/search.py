"""A faster way for reductions that look for a position, such as argmax.

Their combiners only compare positions, and choose between them. So an element's number within the
tile can replace its i64 position, in lanes as narrow as the data's. And since each lane meets its
positions in rising order, the main loop knows the outcome of those comparisons beforehand.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from kernelkiln import abi
from kernelkiln.dialects import fuse, scf, vector
from kernelkiln.dialects.num import Num, as_num, select, splat
from kernelkiln.ir.types import I64, Scalar, integer
from kernelkiln.schedules.accumulate import accumulate
from kernelkiln.schedules.cpu import counting
from kernelkiln.schedules.cpu.vectors import Vectors
from kernelkiln.schedules.lanes import Lanes, Spread, flatten
from kernelkiln.schedules.searches import nowhere, positions_in, searched_positions
from kernelkiln.schedules.sweep_plan import Array, Sweep


class Search:
    """It also has the `counting` sums. For a sweep with neither, this changes nothing."""

    def __init__(self, sweep: Sweep, vectors: Vectors, length: int) -> None:
        """No row of a tile is longer than `length`."""
        is_long = length > abi.LONGEST_PIECE
        self._sweep, self._arrays = sweep, searched_positions(sweep)
        self._counter = integer(max(32 if is_long else 16, 8 * vectors.lane_bytes))
        self._apart = vectors.width if vectors.rows == 1 else 0
        self._levels = 2 if is_long else 1
        sums = counting.counters(sweep, length, vectors.lane_bytes)
        slots = iter(range(len(sweep.operands)))
        searches = [
            _narrowed(op, [next(slots) in self._arrays for _ in op.operands], self._counter)
            for op in sweep.reductions
        ]
        self.narrowed = Sweep(
            steps=sweep.steps,
            reductions=[
                counting.in_type(op, sums[op]) if op in sums else search
                for op, search in zip(sweep.reductions, searches, strict=True)
            ],
        )
        """The sweep's reductions, on element numbers and narrow terms."""

    def terms(self, scope: Lanes) -> list[Spread]:
        """What the reductions take, once the sweep's steps have run in this scope."""
        return self._as_results(self.narrowed, [scope[value] for value in self._sweep.operands])

    def widened(self, totals: list[Spread]) -> list[Spread]:
        return self._as_results(self._sweep, totals)

    def _as_results(self, sweep: Sweep, spreads: list[Spread]) -> list[Spread]:
        types = zip(sweep.results, self._sweep.results, self.narrowed.results, strict=True)
        return [
            spread
            if n in self._arrays or wide.type is narrow.type
            else [part.to(wanted.element) for part in spread]
            for n, (spread, (wanted, wide, narrow)) in enumerate(zip(spreads, types, strict=True))
        ]

    def fold(
        self,
        lanes: Lanes,
        bounds: tuple[Num, Num, Num],
        elements: Callable[[Num], list[Spread]],
    ) -> list[Spread]:
        """Like `accumulate`. In place of a position, it gives the winning iteration's start."""
        sweep, (start, stop, step) = self.narrowed, bounds
        if not self._arrays:
            return accumulate(lanes, sweep, bounds, elements, self._levels)
        earlier, later = as_num(0, self._counter), as_num(1, self._counter)
        stride = lanes.spread(step.to(self._counter))[0]

        def iteration(at: Num, carried: list[Num]) -> list[Num]:
            number, best = carried[0] + stride, lanes.regroup(carried[1:])
            found = self.numbered(elements(at), lanes.spread(later))
            won = lanes.combine(sweep, self.numbered(best, lanes.spread(earlier)), found)
            for n in self._arrays:
                won[n] = [select(w.eq(1), number, b) for w, b in zip(won[n], best[n], strict=True)]
            return [number, *flatten(won)]

        def run() -> list[Num]:
            first = lanes.spread(start.to(self._counter))
            carried = [first[0], *flatten(self.numbered(elements(start), first))]
            return scf.fold(start + step, stop, step, carried, iteration)[1:]

        return lanes.regroup(
            scf.choose(start < stop, run, lambda: flatten(lanes.identities(sweep)))
        )

    def numbered(self, operands: list[Spread], numbers: Spread) -> list[Spread]:
        return [numbers if n in self._arrays else each for n, each in enumerate(operands)]

    def columns(self, lanes: Lanes, start: Num) -> Spread:
        """The numbers of the elements in the lanes, if they lie along a row."""
        first = splat(start.to(self._counter), lanes.width)
        first += vector.step(lanes.width, self._counter)
        return [first + copy * self._apart for copy in range(lanes.copies)]

    def plus_lane(self, lanes: Lanes, totals: list[Spread]) -> list[Spread]:
        """Add each lane's offset to the starts that `fold` gave, which makes them columns."""
        own = self.columns(lanes, as_num(0, I64))
        return self._where_found(
            totals, lambda _, at: [a + b for a, b in zip(at, own, strict=True)]
        )

    def positions(
        self, totals: list[Spread], position: Callable[[Array, Spread], Spread]
    ) -> list[Spread]:
        """The sweep's true results. `position` turns element numbers back into positions."""
        totals = self.widened(totals)
        return self._where_found(totals, lambda array, at: position(array, [n.to(I64) for n in at]))

    def _where_found(
        self, totals: list[Spread], change: Callable[[Array, Spread], Spread]
    ) -> list[Spread]:
        totals = list(totals)
        for n, array in self._arrays.items():
            totals[n] = [
                select(old.eq(nowhere(old.element)), nowhere(new.element), new)
                for old, new in zip(totals[n], change(array, totals[n]), strict=True)
            ]
        return totals


def _narrowed(reduction: fuse.Reduce, is_searched: list[bool], counter: Scalar) -> fuse.Reduce:
    copy, identities = reduction.clone({}), list(reduction.identities)
    for slot in np.flatnonzero(is_searched).tolist():
        identities[slot] = counter.dtype.type(nowhere(counter))
        for value in (copy.results[slot], *positions_in(copy, slot)):
            value.type = counter
    copy.identities = tuple(identities)
    return copy
