"""Polynomials over a program's integers. Unlike an `Extent`, they are never printed or stored.

A variable is a number. Later values have higher ones, and a proof removes the highest first.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import gcd, prod

Monomial = tuple[int, ...]


@dataclass(frozen=True, slots=True, order=True)
class Polynomial:
    terms: tuple[tuple[Monomial, int], ...] = ()
    """Without the constant."""
    constant: int = 0

    @staticmethod
    def of(variable: int) -> Polynomial:
        return Polynomial((((variable,), 1),))

    @property
    def static(self) -> int | None:
        return None if self.terms else self.constant

    @property
    def variable(self) -> int | None:
        """The variable, if this is nothing but one."""
        match self.terms, self.constant:
            case (((variable,), 1),), 0:
                return variable
        return None

    @property
    def highest(self) -> int:
        """-1 for a constant."""
        return max((monomial[-1] for monomial, _ in self.terms), default=-1)

    @property
    def size(self) -> int:
        return sum(len(monomial) for monomial, _ in self.terms)

    def slope(self, variable: int) -> Polynomial:
        """What multiplies the variable. It holds the variable itself if that is squared."""
        return _collect(
            (monomial[: (at := monomial.index(variable))] + monomial[at + 1 :], factor)
            for monomial, factor in self.terms
            if variable in monomial
        )

    def substitute(self, replacements: Mapping[int, Polynomial]) -> Polynomial:
        total = Polynomial((), self.constant)
        for monomial, factor in self.terms:
            parts = (replacements.get(v) or Polynomial.of(v) for v in monomial)
            total += prod(parts, start=Polynomial((), factor))
        return total

    def reduced(self) -> Polynomial:
        """One with the least factors that is negative for exactly the same integers."""
        common = gcd(*(factor for _, factor in self.terms))
        if common <= 1:
            return self
        terms = tuple((monomial, factor // common) for monomial, factor in self.terms)
        return Polynomial(terms, self.constant // common)

    def __add__(self, other: Polynomial | int) -> Polynomial:
        if isinstance(other, int):
            return Polynomial(self.terms, self.constant + other)
        return _collect(self.terms + other.terms) + (self.constant + other.constant)

    def __neg__(self) -> Polynomial:
        return self * -1

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return self + -other

    def __mul__(self, other: Polynomial | int) -> Polynomial:
        if isinstance(other, int):
            terms = tuple((monomial, factor * other) for monomial, factor in self.terms if other)
            return Polynomial(terms, self.constant * other)
        return _collect(
            (tuple(sorted(left + right)), a * b)
            for left, a in (*self.terms, ((), self.constant))
            for right, b in (*other.terms, ((), other.constant))
        )


def number(value: int) -> Polynomial:
    return Polynomial((), value)


def _collect(terms: Iterable[tuple[Monomial, int]]) -> Polynomial:
    totals: dict[Monomial, int] = {}
    for monomial, factor in terms:
        totals[monomial] = totals.get(monomial, 0) + factor
    constant = totals.pop((), 0)
    return Polynomial(tuple(sorted(term for term in totals.items() if term[1])), constant)
