"""The loop that folds a stretch of a row into accumulators, on any device."""

from __future__ import annotations

from collections.abc import Callable

from kernelkiln.dialects import scf
from kernelkiln.dialects.num import Num, smaller
from kernelkiln.schedules.lanes import Lanes, Spread, flatten
from kernelkiln.schedules.sweep_plan import Sweep

BLOCK = 24
"""The iterations in one block of a blocked summation, which keeps rounding errors small."""


def accumulate(
    lanes: Lanes,
    sweep: Sweep,
    bounds: tuple[Num, Num, Num],
    elements: Callable[[Num], list[Spread]],
    levels: int = 1,
) -> list[Spread]:
    """Combine `elements(position)` for each position in the range (start, stop, step).

    Floats are added up in blocks, and those in blocks again, `levels` deep.
    """
    start, stop, step = bounds

    def fold(low: Num, high: Num, by: Num, items: Callable[[Num], list[Spread]]) -> list[Spread]:
        def body(position: Num, carried: list[Num]) -> list[Num]:
            return flatten(lanes.combine(sweep, lanes.regroup(carried), items(position)))

        return lanes.regroup(scf.fold(low, high, by, flatten(lanes.identities(sweep)), body))

    def blocks(low: Num, high: Num, level: int) -> list[Spread]:
        if not level:
            return fold(low, high, step, elements)
        size = step * BLOCK**level
        return fold(low, high, size, lambda at: blocks(at, smaller(at + size, high), level - 1))

    return blocks(start, stop, levels if sweep.adds_floats else 0)
