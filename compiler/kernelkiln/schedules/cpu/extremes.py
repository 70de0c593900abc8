"""Loops for a sweep that only looks for a maximum or a minimum along a row.

NaNs are tracked in a separate mask, so that each vector takes one plain max or min instruction.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import reduce

from kernelkiln.dialects import scf, vector
from kernelkiln.dialects.num import Num, as_num, larger, select, smaller
from kernelkiln.ir.types import integer
from kernelkiln.schedules.lanes import Lanes, Spread, flatten
from kernelkiln.schedules.sweep_plan import Sweep

Bounds = tuple[Num, Num, Num]


def is_extreme(sweep: Sweep) -> bool:
    return len(sweep.reductions) == 1 and bool(sweep.reductions[0].extreme)


def find(
    lanes: Lanes, sweep: Sweep, bounds: Bounds, elements: Callable[[Num], list[Spread]]
) -> tuple[list[Spread], Num]:
    """Like `accumulate`, but ignores NaNs. Also gives a mask of the lanes that have met one."""

    def body(at: Num, carried: list[Num]) -> list[Num]:
        (nans, *best), (found,) = carried, elements(at)
        return [_with_nans(nans, found), *map(better(sweep), best, found)]

    nans, *best = scf.fold(
        *bounds, [_no_nans(lanes, sweep), *flatten(lanes.identities(sweep))], body
    )
    return [best], nans.ne(0)


def locate(
    lanes: Lanes, sweep: Sweep, bounds: Bounds, elements: Callable[[Num], list[Spread]]
) -> tuple[list[Spread], Num]:
    """Each lane's extreme, and the first column of the earliest iteration that has it.

    Also gives whether there is a NaN, which makes those meaningless. `sweep` must be a
    `Search.narrowed`, and `lanes` must have one copy for each row.
    """
    choose, (worst, nowhere) = better(sweep), lanes.identities(sweep)
    first, step = (lanes.spread(bound.to(nowhere[0].element)) for bound in bounds[::2])

    def body(at: Num, carried: list[Num]) -> list[Num]:
        (nans, here), (best, where), found = (
            carried[:2],
            lanes.regroup(carried[2:]),
            elements(at)[0],
        )
        nans = _with_nans(nans, found)
        while len(found) > lanes.copies:
            found = [*found[2:], choose(*found[:2])]
        wins = map(operator.lt if choose is larger else operator.gt, best, found)
        where = [select(won, here, old) for won, old in zip(wins, where, strict=True)]
        return [nans, here + step[0], *map(choose, found, best), *where]

    nans, _, *winners = scf.fold(*bounds, [_no_nans(lanes, sweep), first[0], *worst, *first], body)
    return lanes.regroup(winners), vector.any_lane(nans.ne(0))


def better(sweep: Sweep) -> Callable[[Num, Num], Num]:
    return larger if sweep.reductions[0].extreme == "maximum" else smaller


def _no_nans(lanes: Lanes, sweep: Sweep) -> Num:
    return lanes.spread(as_num(0, integer(sweep.results[0].element.bits)))[0]


def _with_nans(nans: Num, found: Spread) -> Num:
    return nans | -reduce(operator.or_, [each.ne(each) for each in found]).to(nans.element)
