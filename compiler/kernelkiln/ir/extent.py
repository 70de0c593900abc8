"""Symbolic integers: the extents of tensors, and the indices of views.

An `Extent` is a polynomial with integer coefficients in one canonical form, so two extents that
compare equal are equal for every input. Its variables are the kinds of atom below.
"""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import gcd, prod

from kernelkiln import limits


@dataclass(frozen=True, slots=True)
class Symbol:
    """A run-time extent that the signature names. It is never negative."""

    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Variable:
    """An integer that the program computes. A `shape.bind` gives it its value."""

    number: int
    may_be_negative: bool = False

    def __str__(self) -> str:
        return f"${'int' if self.may_be_negative else 'size'}{self.number}"


@dataclass(frozen=True, slots=True)
class Lead:
    """All the `...` axes of a tensor as one axis; as a number, the product of their extents.

    Their shape is the broadcast of the `...` axes of the parameters in `sized`. The parameters in
    `ranked` add only their rank, as axes of extent 1: that is what `keepdims` leaves behind.
    """

    sized: tuple[str, ...]
    ranked: tuple[str, ...] = ()

    def __or__(self, other: Lead) -> Lead:
        sized = {*self.sized, *other.sized}
        return Lead(tuple(sorted(sized)), tuple(sorted({*self.ranked, *other.ranked} - sized)))

    def __str__(self) -> str:
        ranked = f": {', '.join(self.ranked)}" if self.ranked else ""
        return f"lead({', '.join(self.sized)}{ranked})"


@dataclass(frozen=True, slots=True)
class Axis:
    """The position along one axis of whatever is being indexed."""

    number: int

    def __str__(self) -> str:
        return f"${self.number}"


@dataclass(frozen=True)
class Call:
    """One of `FUNCTIONS`, which a polynomial cannot express.

    Calls nest deeply and repeat their parts, so each keeps what would take a walk to find.
    """

    function: str
    left: Extent
    right: Extent

    @cached_property
    def text(self) -> str:
        return f"{self.function}({self.left}, {self.right})"

    @cached_property
    def atoms(self) -> tuple[Atom, ...]:
        return (*self.left.atoms(), *self.right.atoms())

    @cached_property
    def size(self) -> int:
        return 1 + self.left.size + self.right.size

    def __str__(self) -> str:
        return self.text

    def __hash__(self) -> int:
        return hash(self.text)


FUNCTIONS: dict[str, Callable[[int, int], int]] = {
    "floordiv": lambda a, b: a // b if b else 0,
    "mod": lambda a, b: a % b if b else 0,
    "min": min,
    "max": max,
}

_HUGE = 1 << limits.EXTENT_BITS.most
_FEW_TERMS = 8
"""Shorter sums are not worth measuring."""

_FEW_NAMES = 24
"""A proof by cases takes too long for an extent of a greater size."""

Atom = Symbol | Variable | Lead | Axis | Call
Monomial = tuple[Atom, ...]


@dataclass(frozen=True, slots=True)
class Extent:
    terms: tuple[tuple[Monomial, int], ...]

    @staticmethod
    def of(value: Extent | Atom | int) -> Extent:
        if isinstance(value, Extent):
            return value
        if isinstance(value, int):
            return Extent((((), value),) if value else ())
        return Extent((((value,), 1),))

    @property
    def static(self) -> int | None:
        """The value, if it is known at build time."""
        if any(monomial for monomial, _ in self.terms):
            return None
        return self.terms[0][1] if self.terms else 0

    @property
    def atom(self) -> Atom | None:
        """The atom, if this is nothing but one atom."""
        match self.terms:
            case (((atom,), 1),):
                return atom
        return None

    @property
    def lead(self) -> Lead | None:
        atom = self.atom
        return atom if isinstance(atom, Lead) else None

    @property
    def is_unit(self) -> bool:
        """It is 1, or `...` axes that are all 1."""
        lead = self.lead
        return not lead.sized if lead else self == ONE

    @property
    def is_at_most_one(self) -> bool:
        """True only if that can be proved, as for the lengths of `x[2:3]` and `x[-1:]`."""
        for monomial, factor in self.terms if self.size <= _FEW_NAMES else ():
            match monomial:
                case (Call("min" | "max" as function, left, right) as atom,):
                    sums = (self + (own - Extent.of(atom)) * factor for own in (left, right))
                    cases = (own.is_at_most_one for own in sums)
                    return any(cases) if (function == "min") == (factor > 0) else all(cases)
        return (ONE - self).never_negative

    @property
    def never_negative(self) -> bool:
        """True only if that can be proved."""
        for monomial, factor in self.terms:
            match monomial:
                # A quotient is at most the dividend over the divisor, so n - 2 * (n // 2) is safe.
                case (Call("floordiv", left, right) as atom,) if factor < 0 < (right.static or 0):
                    rest = self - Extent.of(atom) * factor
                    return (rest * right + left * factor).never_negative
        return all(
            factor > 0 and all(map(_never_negative, monomial)) for monomial, factor in self.terms
        )

    def atoms(self) -> Iterator[Atom]:
        for monomial, _ in self.terms:
            for atom in monomial:
                yield atom
                if isinstance(atom, Call):
                    yield from atom.atoms

    @property
    def size(self) -> int:
        """How many names and numbers it is written with."""
        return sum(
            1 + sum(a.size if isinstance(a, Call) else 1 for a in monomial)
            for monomial, _ in self.terms
        )

    def variables(self) -> set[Variable]:
        return {atom for atom in self.atoms() if isinstance(atom, Variable)}

    def axes(self) -> set[int]:
        return {atom.number for atom in self.atoms() if isinstance(atom, Axis)}

    def at(self, position: Sequence[Extent]) -> Extent:
        """This index with `position[i]` in place of each axis `$i`."""
        if isinstance(axis := self.atom, Axis):
            return position[axis.number]
        return self.substitute(lambda a: position[a.number] if isinstance(a, Axis) else None)

    def step(self, axis: int) -> Extent:
        """How far this index moves for each step along `axis`. It must be linear in the axes."""
        atom = Axis(axis)
        return _collect(
            (tuple(other for other in monomial if other != atom), factor)
            for monomial, factor in self.terms
            if atom in monomial
        )

    def origin(self) -> Extent:
        """This index where every axis is at 0."""
        return self.substitute(lambda atom: ZERO if isinstance(atom, Axis) else None)

    def substitute(self, replacement: Callable[[Atom], Extent | None]) -> Extent:
        def replaced(atom: Atom) -> Extent:
            if isinstance(atom, Call):
                left, right = atom.left.substitute(replacement), atom.right.substitute(replacement)
                return call(atom.function, left, right)
            found = replacement(atom)
            return Extent.of(atom) if found is None else found

        terms = (product(map(replaced, monomial)) * factor for monomial, factor in self.terms)
        return sum(terms, ZERO)

    def __add__(self, other: Extent | int) -> Extent:
        return _collect(self.terms + Extent.of(other).terms)

    def __neg__(self) -> Extent:
        return self * -1

    def __sub__(self, other: Extent | int) -> Extent:
        return self + -other

    def __mul__(self, other: Extent | int) -> Extent:
        other = Extent.of(other)
        if other.static is None and self.static is None:
            limits.EXTENT_SIZE.check(self.size * len(other.terms) + other.size * len(self.terms))
        return _collect(
            (tuple(sorted(left + right, key=str)), a * b)
            for left, a in self.terms
            for right, b in other.terms
        )

    def __str__(self) -> str:
        text = ""
        for monomial, factor in self.terms:
            parts = [str(abs(factor))] if abs(factor) != 1 or not monomial else []
            sign = (" - " if text else "-") if factor < 0 else (" + " if text else "")
            text += sign + " * ".join(parts + [str(atom) for atom in monomial])
        return text or "0"

    __repr__ = __str__


Shape = tuple[Extent, ...]

ZERO = Extent.of(0)
ONE = Extent.of(1)


def axis(number: int) -> Extent:
    return Extent.of(Axis(number))


def identity(shape: Shape) -> Shape:
    """The index that visits a tensor of this shape in order. An axis of extent 1 stays at 0."""
    return tuple(ZERO if extent.is_unit else axis(i) for i, extent in enumerate(shape))


def without_units(shape: Shape) -> Shape:
    return tuple(extent for extent in shape if not extent.is_unit)


def never_meet(first: Extent, second: Extent, space: Shape) -> bool:
    """Whether two entries of indices differ, wherever in `space` each is taken.

    So it is with 0 and 1, with 2 * $0 and 2 * $0 + 1, and with $0 and $0 + n if there are n of $0.
    """
    distance, moving = first - second, first - first.origin()
    if isinstance(atom := moving.atom, Axis) and not distance.axes():
        return any((each - space[atom.number]).never_negative for each in (distance, -distance))
    period, apart = gcd(*(factor for _, factor in moving.terms)), distance.static
    return apart is not None and (apart % period if period else apart) != 0


def range_of(entry: Extent, space: Shape) -> tuple[Extent, Extent] | None:
    """Its least and greatest values, unless the sign of a step is unknown."""
    low = high = entry.origin()
    for number in entry.axes():
        step = entry.step(number)
        if space[number].lead:
            return None
        if step.never_negative:
            high += step * (space[number] - 1)
        elif (-step).never_negative:
            low += step * (space[number] - 1)
        else:
            return None
    return low, high


def unclamped(extent: Extent) -> Extent:
    """Without a `max(0, ...)` around it."""
    atom = extent.atom
    is_clamped = isinstance(atom, Call) and (atom.function, atom.left) == ("max", ZERO)
    return atom.right if is_clamped and isinstance(atom, Call) else extent


def if_large(extent: Extent) -> Extent:
    """What it comes to once its names are far larger than its numbers, where that is plain."""

    def decided(atom: Atom) -> Extent:
        if not isinstance(atom, Call):
            return Extent.of(atom)
        left, right = if_large(atom.left), if_large(atom.right)
        gap = left - right
        growth = [factor for atoms, factor in gap.terms if atoms] or [gap.static or 0]
        if atom.function not in ("min", "max") or min(growth) < 0 < max(growth):
            return call(atom.function, left, right)
        return left if (max(growth) > 0) == (atom.function == "max") else right

    return sum((product(map(decided, atoms)) * factor for atoms, factor in extent.terms), ZERO)


def product(extents: Iterable[Extent]) -> Extent:
    return prod(extents, start=ONE)


def static_count(shape: Shape) -> int | None:
    """As `product(shape).static`, without multiplying out formulas, which may be too long."""
    is_known = ZERO in shape or all(extent.static is not None for extent in shape)
    return prod(extent.static or 0 for extent in shape) if is_known else None


def exact_quotient(dividend: Extent, divisor: Extent) -> Extent | None:
    """The polynomial that gives the dividend when it is multiplied by the divisor, if any."""
    if not divisor.terms:
        return None
    quotient, (atoms, factor) = ZERO, divisor.terms[0]
    while dividend.terms:
        own, own_factor = dividend.terms[0]
        if own_factor % factor or Counter(atoms) - Counter(own):
            return None
        rest = product(map(Extent.of, (Counter(own) - Counter(atoms)).elements()))
        term = rest * (own_factor // factor)
        quotient, dividend = quotient + term, dividend - term * divisor
    return quotient


@lru_cache(maxsize=1024)
def call(function: str, left: Extent, right: Extent) -> Extent:
    """Apply one of `FUNCTIONS`, folded as far as can be proved."""
    a, b = left.static, right.static
    if a is not None and b is not None:
        return Extent.of(FUNCTIONS[function](a, b))
    limits.EXTENT_SIZE.check(left.size + right.size)
    limits.NESTING.check(1 + max(_depth(left), _depth(right)))
    if function in ("min", "max"):
        for small, large in ((left, right), (right, left)):
            if (large - small).never_negative:
                return small if function == "min" else large
        left, right = sorted((left, right), key=str)
        if function == "max" and left == ZERO:
            right = _without_inner_clamp(right)
    elif b and all(factor % b == 0 for monomial, factor in left.terms if monomial):
        quotient = _collect((monomial, factor // b) for monomial, factor in left.terms)
        return quotient if function == "floordiv" else left - quotient * b
    return Extent.of(Call(function, left, right))


def _without_inner_clamp(value: Extent) -> Extent:
    """Under max(0, _), max(0, a) - c is as good as a - c: slices of slices then compare equal."""
    match value.terms:
        case (((Call("max", floor, inner),), 1), ((), offset)) if floor == ZERO and offset < 0:
            return inner + offset
    return value


def _depth(value: Extent) -> int:
    calls = (atom for monomial, _ in value.terms for atom in monomial if isinstance(atom, Call))
    return max((1 + max(_depth(atom.left), _depth(atom.right)) for atom in calls), default=0)


def _never_negative(atom: Atom) -> bool:
    if not isinstance(atom, Call):
        return not (isinstance(atom, Variable) and atom.may_be_negative)
    combine = operator.or_ if atom.function == "max" else operator.and_
    return bool(combine(atom.left.never_negative, atom.right.never_negative))


def _collect(terms: Iterable[tuple[Monomial, int]]) -> Extent:
    totals: dict[Monomial, int] = {}
    for monomial, factor in terms:
        if not -_HUGE < factor < _HUGE:
            limits.EXTENT_BITS.check(factor.bit_length())
        totals[monomial] = totals.get(monomial, 0) + factor
    kept = [term for term in totals.items() if term[1]]
    if len(kept) > _FEW_TERMS:
        limits.EXTENT_SIZE.check(Extent(tuple(kept)).size)
    if len(kept) > 1:
        kept.sort(key=lambda term: (-len(term[0]), [str(atom) for atom in term[0]]))
    return Extent(tuple(kept))
