"""Bounds the carried integers that change by a limited amount in a turn, such as `found += 1`."""

from __future__ import annotations

from typing import NamedTuple

from kernelkiln.dialects import scf
from kernelkiln.ir.core import Op, Region, Value
from kernelkiln.ir.types import I64
from kernelkiln.passes.loops.analysis.facts import GREATEST, LEAST, Fact
from kernelkiln.passes.loops.analysis.integers import Integers
from kernelkiln.passes.loops.analysis.polynomials import Polynomial, number

_MOST_TURNS = 1 << 54
"""Of a nest whose turns cannot be counted beforehand. At a nanosecond each they take 200 days."""
_LARGEST_STEP = 1 << 32
_MOST_STATES = 256


class _Growth(NamedTuple):
    least: int
    greatest: int
    is_repeated: bool = False
    """An inner loop adds it any number of times."""
    restarts: bool = False
    """On some path it starts again from 0, as the length of a run does."""


def read_with_counts(region: Region) -> Integers:
    integers = Integers(region)
    counts = _Counts(integers)
    for loop in reversed([op for op in integers.contexts if isinstance(op, scf.For | scf.While)]):
        counts.bound(loop)
    return integers


class _Counts:
    def __init__(self, integers: Integers) -> None:
        self._integers = integers
        self._results: dict[int, tuple[Polynomial, _Growth]] = {}
        """For what an inner loop gives: its first value, and its growth in each turn."""

    def bound(self, loop: Op) -> None:
        integers, turn, count = self._integers, loop.regions[-1], len(loop.results)
        if not count:
            return
        carried = zip(loop.operands[-count:], turn.args[-count:], turn.yielded, strict=True)
        for (first, own, following), result in zip(carried, loop.results, strict=True):
            if own.type is not I64:
                continue
            growth = self._growth(integers[following], {integers[own].highest: _Growth(0, 0)})
            if growth is None:
                continue
            self._results[integers[result].highest] = integers[first], growth
            if growth.restarts:
                self._bound_roughly([own, result], integers.interval_of(first), growth)
                continue
            so_far = total = number(_MOST_TURNS)
            exact: tuple[Polynomial, ...] = (integers[first],)
            if isinstance(loop, scf.For) and not growth.is_repeated and turn.args[0].type is I64:
                start, stop = integers[loop.operands[0]], integers[loop.operands[1]]
                so_far, total = integers[turn.args[0]] - start, stop - start
                exact += (start, stop)
            steps = min(growth.least, 0), max(growth.greatest, 0)
            exact += tuple(integers[first] + total * step for step in steps)
            for value, turns in ((own, so_far), (result, total)):
                change = integers[value] - integers[first]
                given = (turns,) if value is result else ()
                integers.unknowns[integers[value].highest].facts += [
                    Fact(margin, exact, given if step else (), is_loose=bool(step))
                    for step, sign in zip(steps, (1, -1), strict=True)
                    for margin in [(change - turns * step) * sign]
                ]

    def _bound_roughly(self, values: list[Value], first: tuple[int, int], growth: _Growth) -> None:
        least = min(first[0], 0) + min(growth.least, 0) * _MOST_TURNS
        greatest = max(first[1], 0) + max(growth.greatest, 0) * _MOST_TURNS
        for value in values if least >= LEAST and greatest <= GREATEST else ():
            unknown = self._integers.unknowns[self._integers[value].highest]
            unknown.least, unknown.greatest = least, greatest

    def _growth(self, value: Polynomial, known: dict[int, _Growth | None]) -> _Growth | None:
        """Since the start of the turn. `known` has that of the carried value, which is none."""
        for monomial, factor in value.terms:
            if len(monomial) == factor == 1 and (base := self._of_variable(monomial[0], known)):
                least, greatest = self._integers.interval(value - Polynomial.of(monomial[0]))
                if max(-least, greatest) <= _LARGEST_STEP:
                    return base._replace(
                        least=base.least + least, greatest=base.greatest + greatest
                    )
        if value.static is not None and abs(value.constant) <= _LARGEST_STEP:
            return _Growth(value.constant, value.constant, restarts=True)
        return None

    def _of_variable(self, variable: int, known: dict[int, _Growth | None]) -> _Growth | None:
        if variable in known or variable < next(iter(known)) or len(known) > _MOST_STATES:
            return known.get(variable)
        found = known[variable] = None
        if variable in self._results:
            first, inner = self._results[variable]
            if base := self._growth(first, known):
                least, greatest = min(inner.least, 0), max(inner.greatest, 0)
                found = _Growth(
                    min(base.least, 0) + least,
                    max(base.greatest, 0) + greatest,
                    True,
                    base.restarts or inner.restarts,
                )
        elif cases := self._integers.unknowns[variable].cases:
            a, b = (self._growth(case.value, known) for case in cases)
            if a and b:
                found = _Growth(
                    min(a.least, b.least),
                    max(a.greatest, b.greatest),
                    a.is_repeated or b.is_repeated,
                    a.restarts or b.restarts,
                )
        known[variable] = found
        return found
