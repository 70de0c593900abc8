"""Reads a host program's integers as polynomials, and notes what holds of them at each op."""

from __future__ import annotations

from math import prod

import numpy as np

from kernelkiln.dialects import arith, scf, seq, shape
from kernelkiln.ir.core import Op, Region, Value
from kernelkiln.ir.extent import Atom, Axis, Call, Extent, Shape, Variable
from kernelkiln.ir.types import BOOL, I64, U64, Scalar
from kernelkiln.passes.loops.analysis.bounds import bounds_of
from kernelkiln.passes.loops.analysis.facts import (
    ALWAYS,
    GREATEST,
    LEAST,
    NEVER,
    Case,
    Context,
    Fact,
    Formula,
    Unknown,
    consequences,
    every,
    some,
)
from kernelkiln.passes.loops.analysis.polynomials import Polynomial, number

_DEPTH_BIT = 32
_LONGEST = 24
"""A polynomial of more variables than this becomes a variable itself."""
_DEEPEST_CONDITION = 24
_MOST_STEPS = 30_000


def first_at(depth: int) -> int:
    """The variables from this one up may change within `depth` nested loops."""
    return depth << _DEPTH_BIT


def is_integer(value: Value) -> bool:
    """Whether an i64 holds it."""
    return isinstance(value.type, Scalar) and value.type.kind in "biu" and value.type is not U64


class Integers:
    def __init__(self, region: Region) -> None:
        self.unknowns: dict[int, Unknown] = {}
        self.contexts: dict[Op, Context] = {}
        """What holds just before each op."""
        self.depths: dict[Op, int] = {}
        """How many loops are around each op."""
        self.twins: dict[Value, tuple[set[Op], Value]] = {}
        """For what the test of a `while` takes: the ops of the turn, and its argument there."""
        self.steps_left = _MOST_STEPS
        """For all the proofs about this program. It bounds the time of a build."""
        self.known_to_fit: set[Polynomial] = set()
        self._polynomials: dict[Value, Polynomial] = {}
        self._changes_at: dict[Value, int] = {}
        self._atoms: dict[Atom, Polynomial] = {}
        self._calls: dict[tuple[str, Polynomial, Polynomial], Polynomial] = {}
        self._bound: dict[Op, dict[Variable, Value]] = {}
        self._variables: dict[Variable, Value] = {}
        self._formulas: dict[tuple[Value, bool], Formula] = {}
        self._start = Context()
        self._define(region.args, 0, self._start)
        self._read(region, 0, self._start)

    def __getitem__(self, value: Value) -> Polynomial:
        return self._polynomials[value]

    def changes_at(self, value: Value) -> int:
        """The depth of the innermost loop in which it changes. Arithmetic may stand further in."""
        return self._changes_at[value]

    def fresh(self, depth: int, unknown: Unknown) -> Polynomial:
        variable = first_at(depth) + len(self.unknowns)
        self.unknowns[variable] = unknown
        return Polynomial.of(variable)

    def interval(self, polynomial: Polynomial) -> tuple[int, int]:
        least = greatest = polynomial.constant
        for monomial, factor in polynomial.terms:
            ends = [factor]
            for unknown in map(self.unknowns.__getitem__, monomial):
                ends = [end * own for end in ends for own in (unknown.least, unknown.greatest)]
                ends = [min(ends), max(ends)]
            least, greatest = least + ends[0], greatest + ends[1]
        return least, greatest

    def interval_of(self, value: Value) -> tuple[int, int]:
        least, greatest = self.interval(self[value])
        if self[value] in self.known_to_fit:
            return max(least, LEAST), min(greatest, GREATEST)
        return (least, greatest) if least >= LEAST and greatest <= GREATEST else (LEAST, GREATEST)

    def of_extent(self, extent: Extent) -> Polynomial | None:
        if extent.variables():
            return None
        terms = (prod(map(self._atom, atoms), start=number(f)) for atoms, f in extent.terms)
        polynomial = sum(terms, number(0))
        # Or else the call has failed at its start.
        self.known_to_fit.add(polynomial)
        return polynomial

    def of_index(self, index: Shape, space: Shape, op: Op) -> list[Polynomial]:
        """The index of a view that the op uses, at some point of the view's shape."""
        context, depth, axes = self.contexts[op], self.depths[op], dict[int, Polynomial]()

        def of_whole(extent: Extent) -> Polynomial:
            terms = (prod(map(of_atom, atoms), start=number(f)) for atoms, f in extent.terms)
            return sum(terms, number(0))

        def of_atom(atom: Atom) -> Polynomial:
            if isinstance(atom, Variable):
                return self[self._bound[op][atom]]
            if isinstance(atom, Axis):
                if atom.number not in axes:
                    length, unknown = (
                        of_whole(space[atom.number]),
                        Unknown(None, 0, GREATEST, context),
                    )
                    axes[atom.number] = self.fresh(depth, unknown)
                    unknown.facts.append(Fact(length - 1 - axes[atom.number], (length,)))
                return axes[atom.number]
            if not (isinstance(atom, Call) and Extent.of(atom).variables()):
                return self._atom(atom)
            key = atom.function, of_whole(atom.left), of_whole(atom.right)
            if key not in self._calls:
                unknown = Unknown(None, LEAST, GREATEST, self._start)
                highest = max(key[1].highest, key[2].highest, 0)
                self._calls[key] = self.fresh(highest >> _DEPTH_BIT, unknown)
                unknown.facts += bounds_of(atom.function, self._calls[key], *key[1:])
            return self._calls[key]

        return list(map(of_whole, index))

    def formula(self, condition: Value, truth: bool, depth: int = _DEEPEST_CONDITION) -> Formula:
        """What it means for an i1, or an i64 that is a check's condition, to be `truth`."""
        if (condition, truth) not in self._formulas and depth:
            self._formulas[condition, truth] = self._formula(condition, truth, depth - 1)
        return self._formulas.get((condition, truth))

    def _read(self, region: Region, depth: int, context: Context) -> None:
        outer = self._variables
        for op in region.ops:
            self.contexts[op], self.depths[op], self._bound[op] = context, depth, self._variables
            if isinstance(op, arith.Constant | arith.Elementwise):
                self._read_arithmetic(op, context)
            elif isinstance(op, shape.ExtentOf) and (known := self.of_extent(op.value)):
                self._polynomials[op.result], self._changes_at[op.result] = known, 0
            elif isinstance(op, seq.Check) and is_integer(op.operands[0]):
                context = self._assuming(op.operands[0], False, context)
            elif isinstance(op, shape.Assert) and (known := self.of_extent(op.value)):
                context = context.knowing([Fact(known)])
            elif isinstance(op, shape.Bind):
                self._variables = self._variables | {op.variable: op.operands[0]}
                if op.to.never_negative:
                    context = context.knowing([Fact(self[op.operands[0]], (self[op.operands[0]],))])
            elif isinstance(op, scf.If):
                self._read_branch(op, depth, context)
            elif isinstance(op, scf.For):
                self._read_for(op, depth + 1, context)
            elif isinstance(op, scf.While):
                self._read_while(op, depth + 1, context)
            else:
                for inner in () if op.isolated else op.regions:
                    self._define(inner.args, depth, context)
                    self._read(inner, depth, context)
                self._define(op.results, depth, context)
        self._variables = outer

    def _assuming(self, condition: Value, truth: bool, context: Context) -> Context:
        return context.knowing(consequences(self.formula(condition, truth)))

    def _define(self, values: list[Value], depth: int, context: Context) -> None:
        for value in values:
            self._changes_at[value] = depth
            if is_integer(value):
                unknown = Unknown(value, *_limits(value.element), context)
                self._polynomials[value] = self.fresh(depth, unknown)

    def _unknown(self, value: Value) -> Unknown:
        return self.unknowns[self[value].highest]

    def _read_branch(self, op: scf.If, depth: int, context: Context) -> None:
        for region, truth in zip(op.regions, (True, False), strict=True):
            self._read(region, depth, self._assuming(op.operands[0], truth, context))
        self._define(op.results, depth, context)
        ends = [self.contexts[region.ops[-1]] for region in op.regions]
        for result, *arms in zip(op.results, *(r.yielded for r in op.regions), strict=True):
            if is_integer(result):
                self._choose(result, op.operands[0], arms, ends)

    def _choose(self, result: Value, test: Value, arms: list[Value], ends: list[Context]) -> None:
        unknown, intervals = self._unknown(result), list(map(self.interval_of, arms))
        unknown.least, unknown.greatest = min(intervals)[0], max(high for _, high in intervals)
        for truth, arm, end in zip((True, False), arms, ends, strict=True):
            unknown.cases.append(Case(test, truth, self[arm], end))

    def _read_for(self, op: scf.For, depth: int, context: Context) -> None:
        self._define(op.region.args, depth, context)
        counter, inner = op.region.args[0], context
        if is_integer(counter):
            start, stop, own = self[op.operands[0]], self[op.operands[1]], self[counter]
            unknown = self._unknown(counter)
            unknown.least = self.interval_of(op.operands[0])[0]
            unknown.greatest = max(self.interval_of(op.operands[1])[1] - 1, unknown.least)
            last = stop - 1
            step, span = self[op.operands[2]].static, (stop - start).static
            if step and span is not None and span > 0:
                last = start + (span - 1) // step * step
            unknown.facts += [Fact(own - start, (start,)), Fact(last - own, (start, stop))]
            inner = context.knowing([Fact(stop - start - 1, (start, stop))])
        self._read(op.region, depth, inner)
        self._define(op.results, depth - 1, context)

    def _read_while(self, op: scf.While, depth: int, context: Context) -> None:
        test, turn = op.regions
        self._define(test.args, depth, context)
        inside = set(turn.walk())
        for own, same in zip(turn.args, test.args, strict=True):
            self._changes_at[own], self.twins[same] = depth, (inside, own)
            if is_integer(own):
                self._polynomials[own] = self[same]
        self._read(test, depth, context)
        self._read(turn, depth, self._assuming(test.yielded[0], True, self.contexts[test.ops[-1]]))
        self._define(op.results, depth - 1, context)

    def _read_arithmetic(self, op: Op, context: Context) -> None:
        result = op.result
        depth = max(map(self.changes_at, op.operands), default=0)
        if may_trap(op):
            depth = self.depths[op]
        known = self._polynomial(op) if is_integer(result) else None
        if known and known.size <= _LONGEST and abs(known.constant) <= -LEAST:
            self._polynomials[result], self._changes_at[result] = known, depth
            return
        self._define([result], depth, context)
        if not all(map(is_integer, (result, *op.operands))):
            return
        if op.name == "arith.select":
            ends = [self._assuming(op.operands[0], truth, context) for truth in (True, False)]
            self._choose(result, op.operands[0], op.operands[1:], ends)
            self._bound_extreme(result, *op.operands)
        elif result.type is I64 and len(op.operands) == 2:
            unknown = self._unknown(result)
            unknown.facts += bounds_of(op.name, self[result], *map(self.__getitem__, op.operands))
            for low, high in map(self.interval_of, op.operands) if op.name == "arith.and" else ():
                if low >= 0:
                    unknown.least, unknown.greatest = 0, min(unknown.greatest, high)

    def _bound_extreme(self, result: Value, test: Value, *arms: Value) -> None:
        """A minimum is at most either arm. Its cases tell so only while no variable is kept."""
        name = test.op.name.removeprefix("arith.") if test.op else ""
        if not (
            test.op and name in ("lt", "le", "gt", "ge") and all(map(is_integer, test.op.operands))
        ):
            return
        compared, chosen = ([self[value] for value in each] for each in (test.op.operands, arms))
        if compared in (chosen, chosen[::-1]):
            sign = 1 if (name[0] == "l") == (compared == chosen) else -1
            margins = ((arm - self[result]) * sign for arm in chosen)
            self._unknown(result).facts += [Fact(margin, tuple(chosen)) for margin in margins]

    def _polynomial(self, op: Op) -> Polynomial | None:
        if isinstance(op, arith.Constant):
            return number(int(op.value))
        if not all(map(is_integer, op.operands)):
            return None
        operands = [self[value] for value in op.operands]
        if op.result.type is not I64:
            return None
        match op.name, *operands:
            case "arith.convert", Polynomial() as a:
                return a
            case "arith.add", Polynomial() as a, Polynomial() as b:
                return a + b
            case "arith.sub", Polynomial() as a, Polynomial() as b:
                return a - b
            case "arith.mul", Polynomial() as a, Polynomial() as b:
                return a * b
            case "arith.neg", Polynomial() as a:
                return -a
            case "arith.shl", Polynomial() as a, Polynomial((), count) if 0 <= count < 63:
                return a * (1 << count)
        return None

    def _atom(self, atom: Atom) -> Polynomial:
        if atom not in self._atoms:
            extent = Extent.of(atom)
            sides = (atom.left, atom.right) if isinstance(atom, Call) else ()
            operands = [each for each in map(self.of_extent, sides) if each]
            unknown = Unknown(extent, 0 if extent.never_negative else LEAST, GREATEST, self._start)
            self._atoms[atom] = own = self.fresh(0, unknown)
            if isinstance(atom, Call):
                unknown.facts += bounds_of(atom.function, own, *operands)
        return self._atoms[atom]

    def _formula(self, condition: Value, truth: bool, depth: int) -> Formula:
        if (op := condition.op) is None:
            return None
        if isinstance(op, arith.Constant):
            return ALWAYS if bool(op.value) == truth else NEVER
        if op.name == "arith.convert" and op.operands[0].type is BOOL:
            return self.formula(op.operands[0], truth, depth)
        if condition.type is not BOOL:
            return None
        if op.name == "arith.not":
            return self.formula(op.operands[0], not truth, depth)
        if op.name in ("arith.and", "arith.or"):
            join = every if (op.name == "arith.and") == truth else some
            return join(*(self.formula(part, truth, depth) for part in op.operands))
        if op.name == "arith.select" or isinstance(op, scf.If):
            arms = op.operands[1:] or [r.yielded[op.results.index(condition)] for r in op.regions]
            test = op.operands[0]
            ways = (
                every(self.formula(test, way, depth), self.formula(arm, truth, depth))
                for way, arm in zip((True, False), arms, strict=True)
                # Python's `and` and `or` give the test itself, where that decides.
                if arm is not test or way == truth
            )
            return some(*ways)
        is_comparison = isinstance(op, arith.Elementwise) and len(op.operands) == 2
        if not is_comparison or not is_integer(op.operands[0]) or op.operands[0].type is BOOL:
            return None
        return self._comparison(op, truth)

    def _comparison(self, op: Op, truth: bool) -> Formula:
        a, b = map(self.__getitem__, op.operands)
        given: tuple[Polynomial, ...] = ()
        # Floor division asks in this way whether two signs differ.
        mixed = op.operands[0].op
        if op.name == "arith.lt" and b.static == 0 and mixed and mixed.name == "arith.xor":
            a, given = self[mixed.operands[0]], (self[mixed.operands[1]],)
        match op.name.removeprefix("arith."):
            case "lt" | "le" | "gt" | "ge" as name:
                margins = [(b - a if name[0] == "l" else a - b) - (name[1] == "t")]
            case "eq" | "ne" as name:
                margins, truth = [a - b, b - a], truth == (name == "eq")
            case "add_overflows" | "sub_overflows" | "mul_overflows" as name:
                exact = a + b if name[0] == "a" else a - b if name[0] == "s" else a * b
                least, greatest = _limits(op.operands[0].element)
                margins, truth = [exact - least, -exact + greatest], not truth
            case _:
                return None
        facts = (Fact(m if truth else -m - 1, (a, b, *given), given) for m in margins)
        return (every if truth else some)(*facts)


def may_trap(op: Op) -> bool:
    """Such arithmetic must stay under the conditions that it stands under."""
    if op.name not in ("arith.quotient", "arith.rem"):
        return False
    return (arith.constant_of(op.operands[1]) or 0) <= 0


def _limits(element: Scalar) -> tuple[int, int]:
    if element is BOOL:
        return 0, 1
    return int(np.iinfo(element.dtype).min), int(np.iinfo(element.dtype).max)
