"""The loop that folds a stretch of a row into accumulators, on any device."""

from __future__ import annotations

from collections.abc import Callable

from kernelkiln.dialects import scf
from kernelkiln.dialects.num import Num, smaller
from kernelkiln.schedules.lanes import Lanes, Spread, flatten
from kernelkiln.schedules.plan import Sweep

BLOCK = 24
"""Iterations whose floats are added up apart from the total, so that rounding errors stay small."""


def accumulate(
    lanes: Lanes,
    sweep: Sweep,
    bounds: tuple[Num, Num, Num],
    elements: Callable[[Num], list[Spread]],
) -> list[Spread]:
    """Combine `elements(position)` for each position in the range (start, stop, step)."""
    start, stop, step = bounds

    def fold(low: Num, high: Num, by: Num, items: Callable[[Num], list[Spread]]) -> list[Spread]:
        def body(position: Num, carried: list[Num]) -> list[Num]:
            return flatten(lanes.combine(sweep, lanes.regroup(carried), items(position)))

        return lanes.regroup(scf.fold(low, high, by, flatten(lanes.identities(sweep)), body))

    if not sweep.adds_floats:
        return fold(start, stop, step, elements)
    block = step * BLOCK
    return fold(start, stop, block, lambda at: fold(at, smaller(at + block, stop), step, elements))
