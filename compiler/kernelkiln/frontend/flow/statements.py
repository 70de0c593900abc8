"""`for` and `while`. Python runs one as it is, until that fails or would give too much code."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from kernelkiln import limits
from kernelkiln.abi import Status
from kernelkiln.dialects import arith, hlo, mem, memref, scf, shape
from kernelkiln.dialects.num import Num, as_num
from kernelkiln.frontend import source
from kernelkiln.frontend.decisions import Decision, current_site
from kernelkiln.frontend.flow import loops
from kernelkiln.frontend.flow.conditions import Truth, as_scalar, both, fork, negated
from kernelkiln.frontend.flow.frames import Variables, traced_once
from kernelkiln.frontend.flow.merging import Merger
from kernelkiln.frontend.flow.sequences import Counted, Generated, InnerClause, counted, fail_when
from kernelkiln.frontend.handlers import compiling, current_trace, open_scopes, the_trace
from kernelkiln.frontend.numpy.traced import Number
from kernelkiln.ir.core import Op, Region
from kernelkiln.ir.types import BOOL, Tensor

Turn = Callable[[Any], None]

_FEW_TURNS, _SOME_TURNS, _MOST_PYTHON_TURNS = 8, 256, 100_000
_MOST_TURNS_IN_ONE_PASS, _FEWEST_STEPS_TO_RECUR = 32, 4
"""More turns are written out only if each is as light as a filter's tap."""
_MOST_UNROLLED_OPS = 6000
_FUSES = (arith.Constant, arith.Elementwise, hlo.Splat, hlo.View, hlo.Constant, shape.Assert)
_LOOKS_UP = (mem.Gather, hlo.Addresses, hlo.Stride, hlo.Check, hlo.Yield, shape.ExtentOf)
_IS_OF_PROGRAMS = (scf.If, scf.For, scf.While, memref.Access, memref.Assign)


def for_(items: Any, turn: Turn, holder: Any, live: Sequence[str], stop: str | None = None) -> None:
    _Loop(Variables(holder, live), stop, turn).over(items, turn)


def while_(
    test: Callable[[], Truth],
    turn: Callable[[], None],
    holder: Any,
    live: Sequence[str],
    stop: str | None = None,
) -> None:
    _Loop(Variables(holder, live), stop, turn).as_long_as(test, turn)


def _is_of_a_lookup(op: Op) -> bool:
    """Its check finds the extremes of the indices."""
    if isinstance(op, hlo.Reduce):
        return op.results[0].element.kind in "iu" and not op.results[0].shaped.shape
    return isinstance(op, _LOOKS_UP)


def _within(ops: list[Op]) -> list[Op]:
    body = Region()
    body.ops = ops
    return list(body.walk())


def _computed_arrays(ops: list[Op]) -> list[Tensor]:
    types = (value.type for op in ops if isinstance(op, arith.Elementwise) for value in op.results)
    return [type_ for type_ in types if isinstance(type_, Tensor) and type_.shape]


def _may_recur(one_turn: list[Op], turns: int) -> bool:
    """As a loop, it would be one pass too, and a shorter one. But with `...`, not on a GPU."""
    arrays = _computed_arrays(_within(one_turn))
    is_long = turns > _MOST_TURNS_IN_ONE_PASS and len(arrays) >= _FEWEST_STEPS_TO_RECUR
    return is_long and not any(type_.lead for type_ in arrays)


def _may_overflow(op: Op) -> bool:
    return isinstance(op, shape.Failing) and op.status == Status.OVERFLOW.name


@dataclass
class _Items:
    """Of a loop that Python runs."""

    iterator: Iterator[Any]
    is_over: bool = False

    def one(self) -> list[Any]:
        """The next, if there is any."""
        taken = list(itertools.islice(self.iterator, 1))
        self.is_over = not taken
        return taken


class _Loop:
    def __init__(self, own: Variables, stop: str | None, code: Callable[..., None]) -> None:
        self._own, self._stop, self._code = own.also(stop), stop, code
        self._trace = current_trace.get()
        self._site = current_site() if self._trace else ()

    def over(self, items: Any, turn: Turn) -> None:
        if isinstance(items, Generated) and not items.is_started and self._trace:
            items.spend(is_whole=not self._stop)
            return self.over(items.items, partial(self._take, items, turn))
        sequence = counted(items) if self._trace else None
        if sequence and not sequence.is_fixed:
            return self._counted(sequence, turn)
        if sequence and self._is_rolled():
            return self._rolled(sequence, turn)
        return self._unrolled(items, turn, sequence.length if sequence else None)

    def _rolled(self, items: Counted, turn: Turn) -> None:
        decisions, ops = the_trace().decisions, open_scopes()[-1].region.ops
        start = len(ops)
        with self._or_else_unrolled():
            self._counted(items, turn)
        is_optional = decisions.has(Decision.OPTIONAL, self._site)
        if is_optional and any(map(_may_overflow, _within(ops[start:]))):
            decisions.restart(Decision.UNROLLED, self._site)

    def _take(self, clause: Generated, turn: Turn, item: Any) -> None:
        ((*tests, element),) = clause.turn(item)

        def go_on(tests: list[Callable[[], Any]]) -> None:
            if tests:
                self._when(tests[0](), partial(go_on, tests[1:]))
            elif isinstance(found := element(), InnerClause):
                _Loop(self._own, self._stop, self._code).over(found, turn)
            else:
                turn(found)

        go_on(tests)

    def _when(self, condition: Truth, block: Callable[[], None]) -> None:
        if isinstance(condition, Number):
            fork(condition, block, lambda: None, self._own)
        elif condition:
            block()

    def _goes_on(self) -> Truth:
        return negated(self._own[self._stop]) if self._stop else True

    def _unrolled(self, items: Any, turn: Turn, count: int | None) -> None:
        if count and count > _MOST_PYTHON_TURNS:
            self._roll()
        ops = open_scopes()[-1].region.ops if self._trace else []
        start = len(ops)
        goes_on: Truth = True
        rest = _Items(iter(items))
        for done in itertools.count(1):
            self._next_turn(rest, goes_on, turn)
            if rest.is_over:
                break
            if count and len(ops) > start:
                self._roll_if_long(ops[start:], count - done + 1)
                count = None
            if (goes_on := self._goes_on()) is False:
                break
            limits.OPS.check(len(ops), source.here() if len(ops) > limits.OPS.most else None)

    def _next_turn(self, rest: _Items, goes_on: Truth, turn: Turn) -> None:
        def whole_turn() -> None:
            for item in rest.one():
                turn(item)

        if not isinstance(goes_on, Number):
            return whole_turn()
        trace, ops = the_trace(), open_scopes()[-1].region.ops
        if trace.decisions.has(Decision.GUARDED, self._site):
            return self._when(goes_on, whole_turn)
        changes, start = trace.changes, len(ops)
        taken = rest.one()
        may_fail = any(isinstance(op, shape.Failing) for op in _within(ops[start:]))
        if trace.changes != changes or may_fail:
            trace.decisions.restart(Decision.GUARDED, self._site)
        for item in taken:
            self._when(goes_on, partial(turn, item))
        return None

    def _roll_if_long(self, one_turn: list[Op], turns: int) -> None:
        decisions = the_trace().decisions
        if self._is_too_much(one_turn, turns):
            # Only an inner loop's choice may have made it so.
            is_small = len(_within(one_turn)) * turns <= _MOST_UNROLLED_OPS
            is_optional = is_small and bool(decisions.within(Decision.OPTIONAL, self._site))
        elif not (is_optional := _may_recur(one_turn, turns) and not self._has_integer()):
            return
        if is_optional:
            decisions.add(Decision.OPTIONAL, [self._site])
        self._roll()

    def _has_integer(self) -> bool:
        """Python's integers may grow without bound only for as long as Python computes them."""
        return any(type(thing) is int for thing in self._own.state())

    def _is_too_much(self, one_turn: list[Op], turns: int) -> bool:
        ops = _within(one_turn)
        is_program = any(isinstance(op, _IS_OF_PROGRAMS) for op in ops)
        if turns <= 2 or (self._has_integer() and not is_program and turns <= _SOME_TURNS):
            return False
        others = [op for op in ops if not isinstance(op, _FUSES)]
        may_look_up = turns <= _MOST_TURNS_IN_ONE_PASS and all(map(_is_of_a_lookup, others))
        is_one_pass = bool(_computed_arrays(ops)) and (not others or may_look_up)
        has_loops = any(isinstance(op, scf.For | scf.While) for op in ops)
        is_long = has_loops or (turns > _FEW_TURNS and not is_one_pass)
        return is_long or len(ops) * turns > _MOST_UNROLLED_OPS

    def as_long_as(self, test: Callable[[], Truth], turn: Callable[[], None]) -> None:
        if self._trace and self._is_rolled():
            with self._or_else_unrolled():
                return self._while(test, turn)
        ops = open_scopes()[-1].region.ops if self._trace else []
        start, done = len(ops), 0
        while (goes_on := self._goes_on()) is True and (goes_on := test()) is True:
            turn()
            done += 1
            is_milestone = done in (_FEW_TURNS + 1, _SOME_TURNS + 1) and len(ops) > start
            if is_milestone and self._is_too_much(ops[start:][: (len(ops) - start) // done], done):
                self._roll()
            if self._trace and (
                done == _MOST_PYTHON_TURNS or len(ops) - start > _MOST_UNROLLED_OPS
            ):
                self._roll()
            limits.OPS.check(len(ops), source.here() if len(ops) > limits.OPS.most else None)
        if goes_on is not False:
            # The test has left ops behind, and may have had effects, so it must not run twice.
            self._roll()
            if done == 0 and the_trace().decisions.setback:
                raise the_trace().decisions.setback  # type: ignore[misc]
            has_tested = self._goes_on() is True

            def rest() -> None:
                if has_tested:
                    turn()
                self._while(test, turn)

            self._when(goes_on, rest)
        return None

    def _is_rolled(self) -> bool:
        decisions = the_trace().decisions
        return decisions.has(Decision.ROLLED, self._site) and not self._must_unroll()

    def _must_unroll(self) -> bool:
        return the_trace().decisions.has(Decision.UNROLLED, self._site)

    def _roll(self) -> None:
        if not self._must_unroll():
            the_trace().decisions.restart(Decision.ROLLED, self._site)

    @contextmanager
    def _or_else_unrolled(self) -> Iterator[None]:
        decisions = the_trace().decisions
        try:
            yield
        except Exception as fault:
            decisions.setback = source.as_compile_error(fault)
            decisions.forget_within(Decision.UNROLLED, self._site)
            decisions.restart(Decision.UNROLLED, self._site)

    def _is_peeled(self) -> bool:
        return the_trace().decisions.has(Decision.PEELED, self._site)

    def _require_a_turn(self, has_one: Any) -> None:
        complaint = f"a loop that changes the type of a variable has no turn{source.at_line()}"
        fail_when(negated(has_one), ValueError, complaint)

    def _turn(self, state: Sequence[Any], block: Callable[[], Any]) -> Any:
        self._own.take(state)
        if self._stop:
            self._own[self._stop] = False
        with traced_once(self._code, self._own):
            block()
        return self._own.state()

    def _counted(self, items: Counted, turn: Turn) -> None:
        start = items.begin
        if self._is_peeled():
            self._require_a_turn(items.begin < items.end)
            turn(items.item(start))
            start += 1

        def rest() -> None:
            if self._stop:
                self._own[self._stop] = False
            with compiling():
                state = loops.counted_loop(
                    start,
                    items.end,
                    self._own.state(),
                    lambda at, state: self._turn(state, lambda: turn(items.item(at))),
                    Merger(self._site, is_loop=True),
                    breaks=bool(self._stop),
                    marks=items.marks or (),
                )
            self._own.take(state)

        self._when(self._goes_on(), rest)
        items.spend()

    def _while(self, test: Callable[[], Truth], turn: Callable[[], None]) -> None:
        if self._is_peeled():
            self._require_a_turn(test())
            turn()

        def goes_on(state: Sequence[Any]) -> Num:
            self._own.take(state)
            with traced_once(test, self._own):
                condition = both(self._goes_on(), test)
            is_known = not isinstance(condition, Number)
            return as_num(condition, BOOL) if is_known else as_scalar(condition)

        with compiling():
            merger = Merger(self._site, is_loop=True)
            state = loops.while_loop(
                self._own.state(), goes_on, partial(self._turn, block=turn), merger
            )
        self._own.take(state)
