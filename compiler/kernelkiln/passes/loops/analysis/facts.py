"""What is known of integers. Each fact is that some polynomial is not negative."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import Extent
from kernelkiln.passes.loops.analysis.polynomials import Polynomial

LEAST, GREATEST = -(1 << 63), (1 << 63) - 1
_MOST_PARTS = 64
_MOST_FACTS = 16
_FARTHEST = 256


@dataclass(frozen=True, slots=True)
class Fact:
    """`margin >= 0`, on two conditions."""

    margin: Polynomial
    exact: tuple[Polynomial, ...] = ()
    """These fit an i64. A value equals its polynomial only modulo 2**64, unless that fits."""
    given: tuple[Polynomial, ...] = ()
    """These are not negative."""
    is_loose: bool = False
    """It is a worst case, such as 255 for a byte, that programs need not make room for."""


@dataclass(frozen=True, slots=True)
class Every:
    parts: tuple[Formula, ...] = ()


@dataclass(frozen=True, slots=True)
class Some:
    parts: tuple[Formula, ...] = ()


Formula = Fact | Every | Some | None
"""None is a condition of which nothing is known."""
ALWAYS, NEVER = Every(), Some()


def every(*parts: Formula) -> Formula:
    kept = tuple(e for part in parts for e in (part.parts if isinstance(part, Every) else [part]))
    if len(kept) > _MOST_PARTS:
        return None
    if any(part is NEVER for part in kept):
        return NEVER
    return Every(kept) if len(kept) > 1 else kept[0] if kept else ALWAYS


def some(*parts: Formula) -> Formula:
    kept = tuple(part for part in parts if part is not NEVER)
    if any(part is ALWAYS for part in kept):
        return ALWAYS
    return Some(kept) if len(kept) > 1 else kept[0] if kept else NEVER


def consequences(formula: Formula, depth: int = 6) -> Iterator[Fact]:
    match formula:
        case Fact():
            yield formula
        case Every(parts) if depth:
            for part in parts:
                yield from consequences(part, depth - 1)
        case Some((Fact() as first, Fact() as second)):
            for own, other in ((first, second), (second, first)):
                given = (*own.given, *other.given, -other.margin - 1)
                yield replace(own, exact=own.exact + other.exact, given=given, is_loose=True)


class Context:
    """What holds at one point of a program, because of the branches and checks before it."""

    __slots__ = ("facts", "outer")

    def __init__(self, outer: Context | None = None, facts: Iterable[Fact] = ()) -> None:
        self.outer = outer
        self.facts = [(fact.margin.highest, fact) for fact in facts]

    def knowing(self, facts: Iterable[Fact]) -> Context:
        inner = Context(self, facts)
        return inner if inner.facts else self

    def about(self, variable: int) -> list[tuple[Fact, Context]]:
        """The latest facts whose highest variable it is, each with what was known before it.

        Of those that differ only in a constant, it gives the tightest.
        """
        found: dict[object, tuple[Fact, Context]] = {}
        here, left = self, _FARTHEST
        while (outer := here.outer) is not None and len(found) < _MOST_FACTS and left:
            for highest, fact in here.facts:
                if highest == variable:
                    key = fact.margin.terms, fact.given, fact.is_loose
                    if key not in found or fact.margin.constant <= found[key][0].margin.constant:
                        found[key] = fact, outer
            here, left = outer, left - 1
        return list(found.values())


@dataclass(frozen=True, slots=True)
class Case:
    """A value that a select or a branch may give."""

    condition: Value
    truth: bool
    value: Polynomial
    context: Context


@dataclass(slots=True)
class Unknown:
    """An integer that is no polynomial of others, and so is a variable."""

    source: Value | Extent | None
    least: int
    greatest: int
    context: Context
    facts: list[Fact] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)
