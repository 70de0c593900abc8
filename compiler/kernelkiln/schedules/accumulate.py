"""The loop that folds a stretch of a row into accumulators, on any device."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import reduce

from kernelkiln.dialects import scf
from kernelkiln.dialects.num import Num, as_num, larger, select, smaller
from kernelkiln.ir.types import integer
from kernelkiln.schedules.lanes import Lanes, Spread, flatten
from kernelkiln.schedules.plan import Sweep

BLOCK = 24
"""Iterations whose floats are added up apart from the total, so that rounding errors stay small."""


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


def find_extreme(
    lanes: Lanes,
    sweep: Sweep,
    bounds: tuple[Num, Num, Num],
    elements: Callable[[Num], list[Spread]],
) -> list[Spread]:
    """Like `accumulate`, for one float maximum or minimum, if all copies are of the same row.

    NaNs are noted apart, two copies at a time, which halves the instructions.
    """
    (op,) = sweep.reductions
    better, flag = larger if op.extreme == "maximum" else smaller, integer(op.result.element.bits)

    def body(position: Num, carried: list[Num]) -> list[Num]:
        (has_nan, *best), (found,) = carried, elements(position)
        is_nan = reduce(operator.or_, [each.ne(each) for each in found])
        return [has_nan | -is_nan.to(flag), *map(better, best, found)]

    first = [lanes.spread(as_num(0, flag))[0], *flatten(lanes.identities(sweep))]
    has_nan, best, *rest = scf.fold(*bounds, first, body)
    return [[select(has_nan.ne(0), math.nan, best), *rest]]
