"""Tells what a loop carries: something that its turns may build in any order, or a recurrence."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from kernelkiln.dialects import arith, memref, scf
from kernelkiln.ir.core import Op, Region, Value
from kernelkiln.ir.types import BOOL, Scalar
from kernelkiln.passes.loops.analysis.nests import Obstacle, is_loop, within

_FOLDS = {
    "arith.add": "add", "arith.sub": "add", "arith.fma": "add", "arith.mul": "mul",
    "arith.and": "and", "arith.or": "or", "arith.xor": "xor",
}  # fmt: skip
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
_NEGATED = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}

_Literal = tuple[Value, bool]


@dataclass
class Carried:
    kind: str
    """add, mul, and, or, xor; maximum or minimum, as NumPy's of floats; `best`, as Python's `min`
    and `max`; or `last`, what was last assigned."""
    chain: set[Value] = field(default_factory=set)
    """Its states within a turn."""
    comparison: str = ""
    """For `best`, how a candidate must compare with it to take its place: lt, le, gt or ge."""
    leader: int | None = None
    """For `last`, the slot of a `best` that it is assigned together with, as in an argmin."""


@dataclass(frozen=True)
class _Choice:
    """Where a new value may take the place of the old one."""

    op: Op
    result: Value
    when: _Literal | None
    new: Value
    old: Value | None


def classify(loop: scf.For, *, regroups_floats: bool) -> list[Carried] | Obstacle:
    traces = [_Trace(loop, slot) for slot in range(len(loop.results))]
    found = []
    for trace in traces:
        own = trace.carried(regroups_floats)
        if isinstance(own, Obstacle):
            return own
        found.append(own)
    for slot, trace in enumerate(traces):
        if trace.tests:
            followers = [
                number
                for number, other in enumerate(traces)
                if found[number].kind == "last" and other.conditions == trace.conditions
            ]
            choices = {c.result for number in (slot, *followers) for c in traces[number].choices}
            if stray := _stray_use(loop, trace.tests, choices):
                return _recurrence(stray)
            for number in followers:
                found[number].leader = slot
    return found


def _recurrence(op: Op) -> Obstacle:
    return Obstacle("{} needs a value from the turn before", (op,))


class _Trace:
    """Follows one carried value through a turn."""

    def __init__(self, loop: scf.For, slot: int) -> None:
        self._loop, self._own = loop, loop.region.args[1 + slot]
        self.chain = {self._own}
        self.choices: list[_Choice] = []
        self.tests: list[Op] = []
        self._folds: list[Op] = []
        self._others: list[Op] = []
        self._follow(loop.region)
        yielded = loop.region.yielded
        self._last = yielded[slot]
        if yielded[slot] not in self.chain:
            self._others += [*self._folds, *(choice.op for choice in self.choices), *self.tests]
        self._others += [
            value.op or loop
            for number, value in enumerate(yielded)
            if number != slot and value in self.chain
        ]

    @property
    def conditions(self) -> list[_Literal | None]:
        return [choice.when for choice in self.choices]

    def carried(self, regroups_floats: bool) -> Carried | Obstacle:
        if not isinstance(self._own.type, Scalar):
            return Obstacle("each turn passes an array on to the next")
        for op in self._others:
            if op.name.endswith("_overflows"):
                return Obstacle("{} is a Python integer that may outgrow 64 bits", (op,))
        if regroups_floats and (kind := self._numpy_extreme()):
            self.tests = []
            return Carried(kind, self.chain)
        if self._others:
            return _recurrence(self._others[0])
        if self._folds:
            first, kinds = self._folds[0], {_FOLDS[op.name] for op in self._folds}
            if self.choices or self.tests or len(kinds) > 1:
                return _recurrence(first)
            if self._own.element.kind in "fc" and not regroups_floats:
                return Obstacle(
                    "{} would round differently in another order (fast_math allows that)", (first,)
                )
            return Carried(kinds.pop(), self.chain)
        if not self.tests:
            return Carried("last", self.chain)
        influenced = _influenced(self._loop, self.tests)
        comparisons = {self._comparison(choice, influenced) for choice in self.choices}
        if len(comparisons) != 1 or "" in comparisons:
            return _recurrence(self.tests[0])
        return Carried("best", self.chain, comparisons.pop())

    def _numpy_extreme(self) -> str:
        """The expansion of `math.maximum` or `math.minimum`, in which a NaN stays."""
        own, last = self._own, self._last.op
        users = [op for op in within(self._loop) if not self.chain.isdisjoint(op.operands)]
        match users:
            case is_nan, unless_nan, test, choice, scf.Yield() as end if choice is last:
                other = unless_nan.results[:1]
                is_expansion = (
                    (is_nan.name, is_nan.operands) == ("arith.ne", [own, own])
                    and unless_nan.name == choice.name == "arith.select"
                    and unless_nan.operands[:2] == [is_nan.result, own]
                    and unless_nan.operands[2] not in self.chain
                    and test.operands == [own, *other]
                    and choice.operands == [test.result, own, *other]
                    and sum(value in self.chain for value in end.operands) == 1
                )
                truths = {is_nan.result, test.result} if is_expansion else set()
                uses = sum(v in truths for op in within(self._loop) for v in op.operands)
                if uses == 2:
                    return {"arith.gt": "maximum", "arith.lt": "minimum"}.get(test.name, "")
        return ""

    def _follow(self, region: Region) -> None:
        for op in region.body:
            used = [value in self.chain for value in op.operands]
            if is_loop(op):
                self._follow_loop(op, used)
            elif isinstance(op, scf.If):
                for inner in op.regions:
                    self._follow(inner)
                self._others += [op] * used[0]
                for result, *arms in zip(op.results, *(r.yielded for r in op.regions), strict=True):
                    self._choose(op, result, *arms)
            elif not any(used):
                continue
            elif op.name == "arith.select" and not used[0]:
                self._choose(op, op.result, *op.operands[1:])
            elif op.name in _FOLDS and sum(used) == 1 and _is_folded(op, used):
                self._folds.append(op)
                self.chain.add(op.result)
            elif op.name.removeprefix("arith.") in _MIRRORED and sum(used) == 1:
                self.tests.append(op)
            else:
                self._others.append(op)

    def _follow_loop(self, op: Op, used: list[bool]) -> None:
        bounds = len(op.operands) - len(op.results)
        self._others += [op] * any(used[: bounds + bool(op.attrs.get("breaks"))])
        for region in op.regions:
            carried = region.args[len(region.args) - len(op.results) :]
            self.chain.update(
                v for v, is_used in zip(carried, used[bounds:], strict=True) if is_used
            )
            self._follow(region)
        if isinstance(op, scf.While) and op.regions[0].yielded[0] in self.chain:
            self._others.append(op)
        for result, last, is_used in zip(
            op.results, op.regions[-1].yielded, used[bounds:], strict=True
        ):
            if is_used:
                self.chain.add(result)
                if last not in self.chain:
                    self.choices.append(_Choice(op, result, None, last, None))
            elif last in self.chain:
                self._others.append(op)

    def _choose(self, op: Op, result: Value, if_true: Value, if_false: Value) -> None:
        for truth, new, old in ((True, if_true, if_false), (False, if_false, if_true)):
            if old in self.chain:
                self.chain.add(result)
                if new not in self.chain:
                    self.choices.append(_Choice(op, result, (op.operands[0], truth), new, old))

    def _comparison(self, choice: _Choice, influenced: set[Value]) -> str:
        """By which the new value beats the old one, if the choice asks nothing else of that."""
        literals = list(_conjuncts(*choice.when)) if choice.when else []
        tests = [(value.op, truth) for value, truth in literals if value.op in self.tests]
        if len(tests) != 1 or sum(value in influenced for value, _ in literals) != 1:
            return ""
        ((test, truth),) = tests
        assert test
        name, (left, right) = test.name.removeprefix("arith."), test.operands
        if left is choice.old:
            name, left, right = _MIRRORED[name], right, left
        # With a NaN, `not a < b` is not `a >= b`.
        is_ordered = truth or left.element.kind != "f"
        if right is not choice.old or not is_ordered or not _same(left, choice.new, self._loop):
            return ""
        return name if truth else _NEGATED[name]


def _is_folded(op: Op, used: list[bool]) -> bool:
    return used[{"arith.sub": 0, "arith.fma": 2}.get(op.name, used.index(True))]


def _conjuncts(condition: Value, truth: bool) -> Iterator[_Literal]:
    """What must all be so, for the condition to be `truth`."""
    op, parts = condition.op, [(condition, truth)]
    if op and op.name == "arith.not":
        parts = [(op.operands[0], not truth)]
    elif op and op.name == ("arith.and" if truth else "arith.or"):
        parts = [(part, truth) for part in op.operands]
    elif isinstance(op, scf.If):
        test, arms = op.operands[0], [r.yielded[op.results.index(condition)] for r in op.regions]
        for way, taken, other in ((True, arms[0], arms[1]), (False, arms[1], arms[0])):
            if arith.constant_of(other) == (not truth) or (other is test and way == truth):
                parts = [(test, way), (taken, truth)]
    for part in parts:
        yield from [part] if part[0] is condition else _conjuncts(*part)


def _influenced(loop: Op, tests: list[Op]) -> set[Value]:
    """The truths that depend on the outcome of the tests."""
    found = {test.result for test in tests}

    def visit(region: Region) -> None:
        for op in region.body:
            for inner in op.regions:
                visit(inner)
            yielded = [value for inner in op.regions for value in inner.yielded]
            if not found.isdisjoint([*op.operands, *yielded]):
                found.update(result for result in op.results if result.type is BOOL)

    visit(loop.region)
    return found


def _stray_use(loop: Op, tests: list[Op], choices: set[Value]) -> Op | None:
    """An op by which the tests do more than make those choices."""
    influenced = _influenced(loop, tests) - choices
    if not influenced.isdisjoint(loop.region.yielded):
        return tests[0]
    for op in within(loop):
        if isinstance(op, scf.Yield):
            continue
        if is_loop(op) and any(not influenced.isdisjoint(r.yielded) for r in op.regions):
            return op
        if not influenced.isdisjoint(op.operands):
            inside = [each for each in within(op) if not isinstance(each, scf.Yield | scf.If)]
            is_harmless = isinstance(op, scf.If | arith.Elementwise) and all(
                each.pure or each.only_reads for each in inside
            )
            if not is_harmless or not all(r in choices or r in influenced for r in op.results):
                return op
    return None


def _same(a: Value, b: Value, loop: Op, depth: int = 8) -> bool:
    """Whether two values of one turn are sure to be equal."""
    if a is b or not (a.op and b.op and depth):
        return a is b
    if isinstance(a.op, memref.Load):
        if any(op.name in ("memref.store", "mem.write") for op in within(loop)):
            return False
    elif isinstance(a.op, arith.Constant):
        return isinstance(b.op, arith.Constant) and a.op.value.tobytes() == b.op.value.tobytes()
    elif not isinstance(a.op, arith.Elementwise):
        return False
    if (a.op.name, a.type, len(a.op.operands)) != (b.op.name, b.type, len(b.op.operands)):
        return False
    pairs = zip(a.op.operands, b.op.operands, strict=True)
    return all(_same(x, y, loop, depth - 1) for x, y in pairs)
