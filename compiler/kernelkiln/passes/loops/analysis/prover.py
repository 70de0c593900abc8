"""Proves that a polynomial is not negative, by putting bounds in place of its variables.

    i + j < n,  for j in range(m) within i in range(k)
needs
    n - k - m + 1 >= 0

Variables below a chosen one are left standing. What is needed of them is then tested at run time.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from kernelkiln.ir.core import Value
from kernelkiln.passes.loops.analysis.facts import (
    GREATEST,
    LEAST,
    Case,
    Context,
    Every,
    Fact,
    Formula,
    Some,
)
from kernelkiln.passes.loops.analysis.integers import Integers
from kernelkiln.passes.loops.analysis.polynomials import Polynomial

Needs = frozenset[frozenset[Polynomial]]
"""In each of these sets, some polynomial must not be negative."""
NOTHING: Needs = frozenset()

ROOMY = 1 << 61
"""A margin with such a constant asks only that nothing is huge."""
_HUGE = 1 << 36
_EFFORT = 400
"""The steps that one question may take."""
_DEEPEST = 40
_MOST_SETS = 6


class Prover:
    def __init__(self, integers: Integers, floor: int = 0, *, ignores_wrapping: bool = False):
        """`floor` is the lowest variable to remove. With 0, a proof needs nothing."""
        self._integers, self._floor, self._ignores_wrapping = integers, floor, ignores_wrapping
        self._static = Prover(integers, ignores_wrapping=ignores_wrapping) if floor else self
        self._answers: dict[tuple[Polynomial, Context], Needs | None] = {}
        self._effort = self._depth = 0
        self.decided: dict[Value, bool] = {}
        """For the result of a select or a branch, the way that it is known to go."""

    def margin(self, goal: Polynomial, context: Context) -> Needs | None:
        """None if no test would be of use."""
        self._effort = self._static._effort = _EFFORT
        return self._prove(goal, context)

    def proves(self, goal: Polynomial, context: Context) -> bool:
        return self.margin(goal, context) == NOTHING

    def holds(self, fact: Fact, context: Context) -> bool:
        self._effort = self._static._effort = _EFFORT
        return self._holds(fact, context) == NOTHING

    def condition(self, condition: Value, truth: bool, context: Context) -> Needs | None:
        self._effort = self._static._effort = 2 * _EFFORT
        return self._holds(self._integers.formula(condition, truth), context)

    def _holds(self, formula: Formula, context: Context) -> Needs | None:
        self._effort -= 1
        match formula if self._effort > 0 else None:
            case Fact() as fact:
                found = self._prove(fact.margin, context)
                return None if found is None else _all([found, self._premises(fact, context)])
            case Every(parts):
                return _all(self._holds(part, context) for part in parts)
            case Some(parts):
                return _any(self._holds(part, context) for part in parts)
        return None

    def _premises(self, fact: Fact, context: Context) -> Needs | None:
        goals = [*fact.given, *(goal for each in fact.exact for goal in self._to_fit(each))]
        return _all(self._prove(goal, context) for goal in goals)

    def _to_fit(self, value: Polynomial) -> list[Polynomial]:
        if self._ignores_wrapping:
            is_moderate = all(abs(factor) < _HUGE for _, factor in value.terms)
            if is_moderate and abs(value.constant) < _HUGE:
                return []
        return [] if value in self._integers.known_to_fit else [value - LEAST, -value + GREATEST]

    def _prove(self, goal: Polynomial, context: Context) -> Needs | None:
        self._integers.steps_left -= 1
        least, greatest = self._integers.interval(goal)
        if least >= 0 or greatest < 0:
            return NOTHING if least >= 0 else None
        key = goal.reduced(), context
        if key not in self._answers:
            self._effort -= 1
            if min(self._effort, self._integers.steps_left) <= 0 or self._depth > _DEEPEST:
                return None
            self._depth += 1
            found = self._test(*key) if goal.highest < self._floor else _any(self._ways(*key))
            self._depth -= 1
            if found is None and self._effort <= 0:
                return None
            self._answers[key] = found
        return self._answers[key]

    def _test(self, goal: Polynomial, context: Context) -> Needs | None:
        if self._static._prove(goal, context) is not None:
            return NOTHING
        is_wild = any(abs(factor) > _HUGE for _, factor in goal.terms) or goal.constant < -_HUGE
        if is_wild or self._static._prove(-goal - 1, context) is not None:
            return None
        return frozenset([frozenset([goal])])

    def _ways(self, goal: Polynomial, context: Context) -> Iterator[Needs | None]:
        variable = goal.highest
        unknown, own = self._integers.unknowns[variable], Polynomial.of(variable)
        slope = goal.slope(variable)
        if unknown.cases and isinstance(unknown.source, Value) and unknown.source in self.decided:
            case = unknown.cases[not self.decided[unknown.source]]
            yield self._in_case(goal, case, context)
        facts = [*((fact, unknown.context) for fact in unknown.facts), *context.about(variable)]
        facts.append((Fact(own - unknown.least, is_loose=unknown.least != 0), context))
        facts.append((Fact(-own + unknown.greatest, is_loose=True), context))

        def at_end(sign: int) -> Iterator[Needs | None]:
            """With the variable at a lower bound, or for -1 an upper one."""
            for fact, before in facts if self._effort > 0 else ():
                factor = (fact.margin.slope(variable).static or 0) * sign
                if factor > 0:
                    rest = goal * factor - slope * fact.margin * sign
                    yield self._using(fact, before, rest, context, goal.constant >= ROOMY)

        if slope.static is not None:
            yield from at_end(1 if slope.static > 0 else -1)
        else:
            signs = [s for s in (1, -1) if self._static._prove(slope * s, context) is not None]
            if signs:
                yield from at_end(signs[0])
            elif slope.highest < variable:
                yield _all(_any(at_end(sign)) for sign in (1, -1))
        if unknown.cases:
            yield _all(_any(self._unless(goal, case, context)) for case in unknown.cases)

    def _using(
        self, fact: Fact, before: Context, rest: Polynomial, context: Context, is_roomy: bool
    ) -> Needs | None:
        is_a_guess = fact.is_loose and not is_roomy
        found = (self._static if is_a_guess else self)._prove(rest, context)
        return None if found is None else _all([found, self._premises(fact, before)])

    def _unless(self, goal: Polynomial, case: Case, context: Context) -> Iterator[Needs | None]:
        yield self._in_case(goal, case, context)
        yield self._static._holds(self._integers.formula(case.condition, not case.truth), context)

    def _in_case(self, goal: Polynomial, case: Case, context: Context) -> Needs | None:
        variable, learned = goal.highest, []
        here: Context | None = case.context
        while here and here is not self._integers.unknowns[variable].context:
            learned.append([fact for _, fact in here.facts])
            here = here.outer
        # What is known of the result is known of the value that it took.
        for fact, before in context.about(variable):
            margin = fact.margin.substitute({variable: case.value})
            if self._static._premises(fact, before) is not None:
                learned.insert(0, [Fact(margin, (case.value,), is_loose=fact.is_loose)])
        for facts in reversed(learned):
            context = context.knowing(facts)
        goals = [goal.substitute({variable: case.value}), *self._to_fit(case.value)]
        return _all(self._prove(each, context) for each in goals)


def _all(parts: Iterable[Needs | None]) -> Needs | None:
    total = NOTHING
    for part in parts:
        if part is None:
            return None
        total |= part
    return total


def _any(ways: Iterable[Needs | None]) -> Needs | None:
    """That nothing is huge nearly always holds, so it is needed outright and offers no choice."""
    total = None
    for way in ways:
        if way == NOTHING:
            return way
        if total is None or way is None:
            total = total or way
            continue
        old, new = _demands(total), _demands(way)
        if old and not new:
            total = way
        elif 0 < len(old) * len(new) <= _MOST_SETS:
            total = (total - old) | (way - new) | {a | b for a in old for b in new}
    return total


def _demands(needs: Needs) -> Needs:
    return frozenset(each for each in needs if all(margin.constant < ROOMY for margin in each))
