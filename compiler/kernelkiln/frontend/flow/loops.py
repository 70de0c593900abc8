"""Traces a loop's body again and again, until the forms of what it carries no longer change."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import count
from typing import Any

from kernelkiln.compose import integers
from kernelkiln.compose.bounds import Bounds
from kernelkiln.compose.integers import Integer
from kernelkiln.dialects import arith, scf
from kernelkiln.dialects.num import Num, as_num
from kernelkiln.frontend import source, variables
from kernelkiln.frontend.flow.absent import Missing
from kernelkiln.frontend.flow.branches import restored, stored
from kernelkiln.frontend.flow.failures import Raised, outcome_of
from kernelkiln.frontend.flow.forms import Form, OneNumber, Optional, Several
from kernelkiln.frontend.flow.merging import Merger
from kernelkiln.frontend.flow.slots import Slot
from kernelkiln.frontend.handlers import entered, open_scopes
from kernelkiln.frontend.numpy.operands import as_value
from kernelkiln.frontend.numpy.traced import Int, extent_of
from kernelkiln.frontend.python.numbers import integer_of
from kernelkiln.frontend.scopes import Scope
from kernelkiln.ir.core import Region, Value, cursor, types_of
from kernelkiln.ir.types import BOOL, I64, U64, Type

State = Sequence[Any]

MOST_TURNS = 2**56
"""No program gets further: at 1 ns a turn, these take two years. So a count needs no check."""
_LONGEST_STEP = 8
_ROOM_TO_COUNT = MOST_TURNS * _LONGEST_STEP
_MOST_ATTEMPTS = 20


def counted_loop(
    start: Any,
    stop: Any,
    first: State,
    turn: Callable[[Int, State], State],
    merger: Merger,
    *,
    breaks: bool = False,
    marks: Sequence[str] = (),
) -> State:
    """If it `breaks`, the first of its state is a bool that ends it."""
    low, high = integer_of(start).bounds, integer_of(stop).bounds
    last = min(high.high - 1, low.high + MOST_TURNS)
    counters = Bounds(low.low, max(last, low.low)).clipped(I64)
    limits = [variables.scalar_of(as_value(own, I64)).value for own in (start, stop)]
    ends = extent_of(start), extent_of(stop)

    def body(counter: Value, state: State) -> State:
        at = variables.formula(counter, never_negative=counters.low >= 0)
        variables.assume(at - ends[0])
        variables.assume(ends[1] - 1 - at)
        return turn(Int(Integer(Num(counter), counters)), state)

    loop = _Loop(first, merger, [I64], body)
    operands = [*limits, arith.constant(1, I64), *loop.first_values()]
    attrs = dict.fromkeys([*marks, *["breaks"] * breaks], True)
    attrs |= {"in_routine": True} if source.is_in_routine() else {}
    return loop.outcome(scf.For.build(operands, types_of(operands[3:]), loop.regions, **attrs))


def while_loop(
    first: State, test: Callable[[State], Num], turn: Callable[[State], State], merger: Merger
) -> State:
    loop = _Loop(first, merger, [], turn, test)
    operands = loop.first_values()
    return loop.outcome(scf.While.build(operands, types_of(operands), loop.regions))


class _Loop:
    def __init__(
        self,
        first: State,
        merger: Merger,
        counters: list[Type],
        turn: Callable[..., State],
        test: Callable[[State], Num] | None = None,
    ) -> None:
        self._first, self._merger, self._counters = first, merger, counters
        self._turn, self._test = turn, test
        self._location = source.here()
        self._starts = list(map(self._merger.form_of, self._first))
        self._forms = [_opened(self._merger.joined(own, own)) for own in self._starts]
        token = integers.in_loop.set(True)
        try:
            for attempt in count():
                if attempt > _MOST_ATTEMPTS:
                    raise source.error("the types of this loop's variables never settle")
                if self._settles(attempt):
                    break
        finally:
            integers.in_loop.reset(token)
        cursor().location = self._location

    def first_values(self) -> list[Value]:
        return [
            value
            for form, own in zip(self._forms, self._first, strict=True)
            for value in _started(form, own)
        ]

    def outcome(self, op: scf.For | scf.While) -> State:
        state = restored(self._forms, op.results)
        for form, first, last in zip(self._forms, self._first, state, strict=True):
            _require_replaced(form, first, last)
        return state

    def _settles(self, attempt: int) -> bool:
        with entered(Scope(Region())):  # This may move arrays into memory, before the body runs.
            self.first_values()
        moves, types = _moves(), [type_ for form in self._forms for type_ in form.types()]
        self.regions = []
        if self._test:
            self.regions.append(Region(types))
            with entered(Scope(self.regions[0])):
                scf.Yield.build([self._test(restored(self._forms, self.regions[0].args)).value])
        scope = Scope(Region([*self._counters, *types]))
        self.regions.append(scope.region)
        counters, carried = scope.region.args[: len(self._counters)], scope.region.args
        with entered(scope):
            before = restored(self._forms, carried[len(counters) :])
            after = outcome_of(lambda: self._turn(*counters, before))
            if isinstance(after, Raised):
                after.when(as_num(True, BOOL))
                after = [Missing.NOTHING_YET] * len(before)
            ends = list(map(self._merger.form_of, after))
        cursor().location = self._location
        each = zip(self._starts, self._forms, ends, before, strict=True)
        earlier, self._forms = self._forms, [self._grown(*own, attempt) for own in each]
        if earlier != self._forms:
            return False
        with entered(scope):
            scf.Yield.build(stored(self._forms, after))
        return moves == _moves()

    def _grown(self, start: Form, head: Form, end: Form, before: Any, attempt: int) -> Form:
        """The next guess at a form, from `head` at the top of a turn and `end` at its bottom."""
        joined = self._merger.joined(head, end)
        first, last = (getattr(own, "general", None) for own in (start, end))
        match joined, head, first, last:
            case Several(), Several(), Several(), Several():
                each = zip(first.parts, head.parts, last.parts, before, strict=True)
                return Several(head.kind, tuple(self._grown(*own, attempt) for own in each))
            case OneNumber(slot), OneNumber(now), OneNumber(opening), OneNumber(closing):
                if now.is_python and not slot.is_python:
                    # What the guess has made of the Python number does not count.
                    element = closing.narrow or closing.element
                    own = OneNumber(Slot(element, False, None)) if not closing.is_python else joined
                    return self._merger.joined(first, own)
                if slot.is_python and slot.element.kind in "iu" and now.element.kind in "iu":
                    steps = _steps(getattr(end, "thing", None), before)
                    return OneNumber(_of_python_integer(opening, now, closing, steps))
                is_open = slot.is_python or (attempt > 1 and slot.bounds != now.bounds)
                return OneNumber(slot.unbounded()) if is_open else joined
        return joined if joined == head else _opened(joined, any_size=True)


def _moves() -> int:
    return sum(scope.moves for scope in open_scopes())


def _opened(form: Form, *, any_size: bool = False) -> Form:
    """The first guess: numbers vary, and Python's integers count upwards."""
    form = getattr(form, "general", None) or form
    if isinstance(form, Several):
        return replace(form, parts=tuple(_opened(own, any_size=any_size) for own in form.parts))
    if isinstance(form, Optional):
        return replace(form, inner=_opened(form.inner, any_size=True))
    if not (isinstance(form, OneNumber) and (own := form.slot.bounds)):
        return form
    if any_size or (form.slot.is_python and form.slot.element is not I64):
        return OneNumber(form.slot.unbounded())
    guess = Bounds(min(own.low, 0), max(own.high, 0) + _ROOM_TO_COUNT).clipped(I64)
    return OneNumber(replace(form.slot, bounds=guess)) if form.slot.is_python else form


def _of_python_integer(start: Slot, head: Slot, end: Slot, steps: Bounds | None) -> Slot:
    assert start.bounds and head.bounds and end.bounds
    if steps and steps.magnitude <= _LONGEST_STEP and head.element is I64:
        reach = start.bounds + Bounds(min(steps.low, 0), max(steps.high, 0)) * Bounds(0, MOST_TURNS)
        return replace(head, bounds=(head.bounds | reach).clipped(I64))
    if end.element is U64 and end.bounds.high >= 2**63 and start.bounds.high >= 0:
        return end.unbounded()  # A hash or a generator's state, whose seed is left to a check.
    both = head.bounds | end.bounds
    low = head.bounds.low if both.low == head.bounds.low else -math.inf
    high = head.bounds.high if both.high == head.bounds.high else math.inf
    return (end if end.element is U64 else head).within(Bounds(low, high))


def _steps(after: Any, before: Any) -> Bounds | None:
    if not (type(after) is Int and type(before) is Int):
        return None
    return _distance(after._integer.wrapped.value, before._integer.wrapped.value)


def _distance(value: Value, origin: Value) -> Bounds | None:
    """By how much one integer is counted on from another, each time that it is, if by constants."""
    known: dict[Value, Bounds | None] = {origin: Bounds(0, 0)}
    # A stack, since the chain is as long as the loop's body.
    pending = [value]
    while pending:
        if (top := pending.pop()) in known:
            continue
        sources = _counted_from(top)
        if missing := [own for own in sources if own not in known]:
            pending += [top, *missing]
            continue
        ways = [distance for own in sources if (distance := known[own])]
        step = _own_step(top) if ways and len(ways) == len(sources) else None
        known[top] = step and reduce(operator.or_, ways) + step
    return known[value]


def _counted_from(value: Value) -> list[Value]:
    """The integers that it goes on from, one for each way to reach it."""
    op = value.op
    if isinstance(op, scf.If):
        return [own.yielded[op.results.index(value)] for own in op.regions]
    if isinstance(op, scf.For | scf.While):
        return [op.operands[op.results.index(value) - len(op.results)]]
    return op.operands[:1] if op and op.name in ("arith.add", "arith.sub") else []


def _own_step(value: Value) -> Bounds | None:
    op = value.op
    if isinstance(op, scf.For | scf.While):
        at, body = op.results.index(value) - len(op.results), op.regions[-1]
        return _distance(body.yielded[at], body.args[at])
    if op and op.name in ("arith.add", "arith.sub"):
        step = _small(op.operands[1])
        return step and (step if op.name == "arith.add" else -step)
    return Bounds(0, 0)


def _small(value: Value) -> Bounds | None:
    if (constant := arith.constant_of(value)) is not None:
        return Bounds(min(int(constant), 0), max(int(constant), 0))
    is_truth = value.op and value.op.name == "arith.convert" and value.op.operands[0].type is BOOL
    return Bounds(0, 1) if is_truth else None


def _started(form: Form, first: Any) -> list[Value]:
    if isinstance(form, Several) and first is not Missing.NOTHING_YET:
        pairs = zip(form.parts, first, strict=True)
        return [value for part, own in pairs for value in _started(part, own)]
    is_number = isinstance(form, OneNumber) and first is not Missing.NOTHING_YET
    return [form.slot.started(first)] if is_number else form.stored(first)  # type: ignore[attr-defined]


def _require_replaced(form: Form, first: Any, last: Any) -> None:
    if isinstance(form, Several) and first is not Missing.NOTHING_YET:
        for own in zip(form.parts, first, last, strict=True):
            _require_replaced(*own)
    elif isinstance(form, OneNumber) and isinstance(first, int | float):
        form.slot.require_replaced(first, last)
