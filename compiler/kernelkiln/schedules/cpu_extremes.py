"""Loops for a sweep that only looks for a maximum or a minimum along a row.

NaNs are noted apart, two copies at a time, so that each vector takes one plain instruction.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import reduce

from kernelkiln.dialects import scf, vector
from kernelkiln.dialects.num import Num, as_num, larger, select, smaller
from kernelkiln.ir.types import integer
from kernelkiln.schedules.lanes import Lanes, Spread, flatten
from kernelkiln.schedules.plan import Sweep

Bounds = tuple[Num, Num, Num]


def is_extreme(sweep: Sweep) -> bool:
    return len(sweep.reductions) == 1 and bool(sweep.reductions[0].extreme)


def find(
    lanes: Lanes, sweep: Sweep, bounds: Bounds, elements: Callable[[Num], list[Spread]]
) -> list[Spread]:
    """Like `accumulate`."""

    def body(at: Num, carried: list[Num]) -> list[Num]:
        (nans, *best), (found,) = carried, elements(at)
        return [_with_nans(nans, found), *map(_better(sweep), best, found)]

    nans, best, *rest = scf.fold(
        *bounds, [_no_nans(lanes, sweep), *flatten(lanes.identities(sweep))], body
    )
    return [[select(nans.ne(0), math.nan, best), *rest]]


def locate(
    lanes: Lanes, sweep: Sweep, bounds: Bounds, elements: Callable[[Num], list[Spread]]
) -> tuple[list[Num], Num]:
    """For each lane, its extreme and the start of the first iteration that has it; and whether
    there is a NaN, which makes those meaningless. `sweep` has narrow positions."""
    better, (worst, nowhere) = _better(sweep), (each[0] for each in lanes.identities(sweep))
    first, step = (lanes.spread(bound.to(nowhere.element))[0] for bound in bounds[::2])

    def body(at: Num, carried: list[Num]) -> list[Num]:
        (nans, best, where, here), found = carried, elements(at)[0]
        nans = _with_nans(nans, found)
        while len(found) > 1:
            found = [*found[2:], better(*found[:2])]
        wins = best < found[0] if better is larger else best > found[0]
        return [nans, better(found[0], best), select(wins, here, where), here + step]

    nans, best, where, _ = scf.fold(*bounds, [_no_nans(lanes, sweep), worst, first, first], body)
    return [best, where], vector.any_lane(nans.ne(0))


def _better(sweep: Sweep) -> Callable[[Num, Num], Num]:
    return larger if sweep.reductions[0].extreme == "maximum" else smaller


def _no_nans(lanes: Lanes, sweep: Sweep) -> Num:
    return lanes.spread(as_num(0, integer(sweep.results[0].element.bits)))[0]


def _with_nans(nans: Num, found: Spread) -> Num:
    return nans | -reduce(operator.or_, [each.ne(each) for each in found]).to(nans.element)
