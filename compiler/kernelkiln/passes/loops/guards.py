"""Builds, ahead of a loop, the run-time test of what a proof needs."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from functools import reduce

from kernelkiln.dialects import memref, shape
from kernelkiln.dialects.num import Num, as_num, i64, select, smaller
from kernelkiln.ir.core import Op, Value, insert
from kernelkiln.ir.types import BOOL, F64, I64, U64
from kernelkiln.passes.loops.analysis.facts import GREATEST, LEAST
from kernelkiln.passes.loops.analysis.integers import Integers
from kernelkiln.passes.loops.analysis.nests import within
from kernelkiln.passes.loops.analysis.polynomials import Monomial, Polynomial
from kernelkiln.passes.loops.analysis.prover import ROOMY, Needs


class Entry:
    """Computes what does not change in a loop, even if the program computes it inside."""

    def __init__(self, integers: Integers, loop: Op) -> None:
        self._integers, self._loop, self._inside = integers, loop, set(within(loop))
        self._copies: dict[Value, Value] = {}

    def number(self, polynomial: Polynomial) -> Num:
        """Modulo 2**64."""
        total = i64(_wrapped(polynomial.constant))
        for monomial, factor in polynomial.terms:
            total += self._product(monomial) * _wrapped(factor)
        return total

    def indices(self, access: memref.Access) -> list[Num]:
        return [self.number(self._integers[index]) for index in access.indices]

    def test(self, needs: Needs) -> Num:
        """It may fail where they hold, if some number is huge."""
        limits: dict[Monomial, int] = {}
        tests = []
        for choices in _strongest(needs):
            for margin in choices:
                if not self._is_plain(margin):
                    share = ROOMY // sum(abs(factor) for _, factor in margin.terms)
                    for monomial, _ in margin.terms:
                        limits[monomial] = min(limits.get(monomial, share), share)
            if not any(m.constant >= ROOMY and not self._is_plain(m) for m in choices):
                tests.append(reduce(operator.or_, (self.number(m) >= 0 for m in choices)))
        tests += (self._is_below(monomial, limit) for monomial, limit in limits.items())
        return reduce(operator.and_, tests, as_num(True, BOOL))

    def _is_plain(self, margin: Polynomial) -> bool:
        least, greatest = self._integers.interval(margin)
        return least >= LEAST and greatest <= GREATEST and margin.constant < ROOMY

    def _is_below(self, monomial: Monomial, limit: int) -> Num:
        """In magnitude."""
        if len(monomial) == 1:
            return (self._variable(monomial[0]) + limit).bitcast(U64) < 2 * limit
        factors = (self._variable(variable).to(F64) for variable in monomial)
        return abs(reduce(operator.mul, factors)) < 0.99 * limit

    def _product(self, monomial: Monomial) -> Num:
        return reduce(operator.mul, map(self._variable, monomial))

    def _variable(self, variable: int) -> Num:
        source = self._integers.unknowns[variable].source
        if source is None:
            raise ValueError("the variable stands for no value")
        if not isinstance(source, Value):
            return Num(shape.extent_value(source))
        turn, own = self._integers.twins.get(source, ((), source))
        return Num(own if self._loop in turn else self._here(source)).to(I64)

    def _here(self, value: Value) -> Value:
        if value.op and value.op in self._inside and value not in self._copies:
            for operand in value.op.operands:
                self._here(operand)
            insert(value.op.clone(self._copies))
        return self._copies.get(value, value)


def count_of_turns(start: Num, stop: Num, step: Num) -> Num:
    """Of a loop that would run for centuries, it gives fewer, which is as good."""
    span = (stop - start).bitcast(U64)
    return select(start < stop, smaller((span - 1) // step.bitcast(U64), ROOMY).bitcast(I64) + 1, 0)


def _strongest(needs: Needs) -> Iterable[list[Polynomial]]:
    """In a fixed order, and without those that follow from another."""
    kept: list[list[Polynomial]] = []
    for choices in sorted(map(sorted, needs), key=lambda each: (len(each), each)):
        if not any(
            all(
                any(a.terms == b.terms and a.constant <= b.constant for b in choices) for a in other
            )
            for other in kept
        ):
            kept.append(choices)
    return kept


def _wrapped(number: int) -> int:
    return (number - LEAST) % (1 << 64) + LEAST
