"""`kk.cond`, `kk.while_loop` and `kk.fori_loop`, traced and on ordinary arrays.

A *state* is an array or a number, or a tuple or list of states. The functions get copies of its
arrays, which they may change in place. They may read any other array, but change none.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kernelkiln.compose import control
from kernelkiln.compose.bounds import Bounds
from kernelkiln.compose.integers import Integer
from kernelkiln.frontend import source
from kernelkiln.frontend.handlers import current_trace, dispatch, handles, nested_scope
from kernelkiln.frontend.numpy.operands import as_constant, as_value
from kernelkiln.frontend.numpy.traced import Int, Traced
from kernelkiln.frontend.python.numbers import integer_of
from kernelkiln.frontend.python.outside_state import Snapshot
from kernelkiln.frontend.python.states import Leaf, Slot
from kernelkiln.frontend.refusals import describe
from kernelkiln.ir.core import Region, Value, building, cursor
from kernelkiln.ir.types import BOOL, I64, Scalar, Tensor

_MOST_TURNS = 2**56
"""No loop gets further: at 30 ns a turn, these take 68 years. So a count needs no check."""


def cond(
    condition: Any, if_true: Callable[..., Any], if_false: Callable[..., Any], *operands: Any
) -> Any:
    """`if_true(*operands)` or `if_false(*operands)`. Only one runs, but their types must agree."""
    if isinstance(condition, Traced):
        return dispatch(cond, condition, if_true, if_false, operands)
    return _copied((if_true if condition else if_false)(*_copied(operands)))


def while_loop(condition: Callable[[Any], Any], body: Callable[[Any], Any], init: Any) -> Any:
    """`state = body(state)` for as long as `condition(state)`, starting from `init`."""
    if current_trace.get():
        return dispatch(while_loop, condition, body, init)
    state = _copied(init)
    while condition(state):
        state = _next_state(state, body(state))
    return state


def fori_loop(start: Any, stop: Any, body: Callable[[Any, Any], Any], init: Any) -> Any:
    """`state = body(i, state)` for each i in `range(start, stop)`, starting from `init`."""
    if current_trace.get():
        return dispatch(fori_loop, start, stop, body, init)
    state = _copied(init)
    for counter in range(operator.index(start), operator.index(stop)):
        state = _next_state(state, body(counter, state))
    return state


@handles(cond)
def _trace_cond(
    condition: Traced, if_true: Callable[..., Any], if_false: Callable[..., Any], operands: Any
) -> Any:
    truth = _one_number(condition, BOOL, "a condition")
    regions = Region(), Region()
    states: list[tuple[Any, list[Leaf]]] = []
    for region, function in zip(regions, (if_true, if_false), strict=True):
        with building(region), _traced_once(function):
            state = function(*_copied(operands))
            states.append((state, [Leaf.of(leaf) for leaf in _leaves(state)]))
    (layout, first), (other_layout, second) = states
    _require_same_layout(layout, other_layout, "the branches")
    slots = [a.slot.joined(b.slot, "the branches") for a, b in zip(first, second, strict=True)]

    def branch(region: Region, leaves: list[Leaf]) -> list[Value]:
        cursor().ops.extend(region.ops)
        return [leaf.stored_in(slot) for leaf, slot in zip(leaves, slots, strict=True)]

    results = control.branch(
        truth, partial(branch, regions[0], first), partial(branch, regions[1], second)
    )
    return _rebuilt(layout, slots, results)


@handles(while_loop)
def _trace_while_loop(
    condition: Callable[[Any], Any], body: Callable[[Any], Any], init: Any
) -> Any:
    loop = _Loop(init, lambda _: body, _MOST_TURNS)

    def goes_on(carried: list[Value]) -> Value:
        with _traced_once(condition):
            return _one_number(condition(loop.state(carried)), BOOL, "a condition")

    return loop.outcome(control.while_loop(loop.first, goes_on, partial(loop.turn, body)))


@handles(fori_loop)
def _trace_fori_loop(start: Any, stop: Any, body: Callable[[Any, Any], Any], init: Any) -> Any:
    low, high = map(_bound, (start, stop))
    last = min(high.bounds.high - 1, low.bounds.high + _MOST_TURNS)
    counters = Bounds(low.bounds.low, max(last, low.bounds.low)).clipped(I64)
    limits = [bound.to(I64, "a loop's bound").value for bound in (low, high)]

    def at(counter: Value) -> Callable[[Any], Any]:
        return lambda state: body(Int(Integer.of_tensor(counter, counters)), state)

    loop = _Loop(init, at, min(_MOST_TURNS, counters.high - counters.low + 1))
    return loop.outcome(
        control.for_loop(limits[0], limits[1], loop.first, lambda i, now: loop.turn(at(i), now))
    )


def _bound(given: Any) -> Integer:
    number = given if isinstance(given, Traced) else as_constant(given)
    if number.dtype.kind not in "iu" and type(given) is not int:
        raise source.error("the bounds of a loop must be integers")
    if not isinstance(given, Int | int):
        _one_number(given, I64, "a loop's bound")
    return integer_of(given)


@contextmanager
def _traced_once(function: Callable[..., Any]) -> Iterator[None]:
    """The scope of a branch or a loop's body, which may run any number of times."""
    before = Snapshot(function)
    with nested_scope():
        yield
    if changed := Snapshot(function).change_since(before):
        raise source.error(
            f"a branch or a loop changes `{changed}`, which would happen once, at build time",
            "keep it in the state, and return it; draw random numbers before the loop",
        )


class _Loop:
    _BETWEEN = "the states before and after a turn of the loop"

    def __init__(
        self, init: Any, at: Callable[[Value], Callable[[Any], Any]], turns: float
    ) -> None:
        """`at` gives the body for a counter."""
        self._init, self._turns = init, turns
        leaves = [Leaf.of(leaf) for leaf in _leaves(init)]
        self._starts = [leaf.slot for leaf in leaves]
        self._slots = [own.unbounded() if own.is_python else own for own in self._starts]
        # A Python number takes the type that the body gives it, which takes trial runs to learn.
        while any(slot.is_open for slot in self._slots):
            before, self._slots = self._slots, self._tried(at)
            if before == self._slots:
                break
        self._leaves = leaves
        self.first = [leaf.started_in(slot) for leaf, slot in zip(leaves, self._slots, strict=True)]

    def outcome(self, last: Sequence[Value]) -> Any:
        for leaf, value in zip(self._leaves, last, strict=True):
            leaf.require_replaced(value)
        return self.state(last)

    def state(self, carried: Sequence[Value]) -> Any:
        return _rebuilt(self._init, self._slots, carried)

    def turn(self, body: Callable[[Any], Any], carried: list[Value]) -> list[Value]:
        results = []
        for slot, leaf in zip(self._slots, self._after(body, carried), strict=True):
            replace(slot, is_python=False).joined(leaf.slot, self._BETWEEN)
            results.append(leaf.stored_in(slot))
        return results

    def _tried(self, at: Callable[[Value], Callable[[Any], Any]]) -> list[Slot]:
        region = Region([Tensor((), I64), *(slot.type for slot in self._slots)])
        counter, *carried = region.args
        with building(region):
            after = self._after(at(counter), carried)
        slots = []
        for start, now, leaf, old in zip(self._starts, self._slots, after, carried, strict=True):
            slot = now.joined(leaf.slot, self._BETWEEN)
            if not slot.is_python and now.is_python:
                slot = start.joined(replace(leaf.slot, bounds=None), self._BETWEEN)
            elif slot.is_python and start.bounds and (step := leaf.step_from(old)) is not None:
                reach = start.bounds + Bounds.around(0, step * self._turns)
                slot = replace(slot, bounds=reach.clipped(slot.type.element))
            elif slot.bounds != now.bounds:
                slot = slot.unbounded()
            slots.append(slot)
        return slots

    def _after(self, body: Callable[[Any], Any], carried: Sequence[Value]) -> list[Leaf]:
        with _traced_once(body):
            after = body(self.state(carried))
            _require_same_layout(self._init, after, self._BETWEEN)
            return [Leaf.of(leaf) for leaf in _leaves(after)]


def _one_number(given: Any, element: Scalar, what: str) -> Value:
    value = as_value(given, element)
    if value.shaped.shape:
        raise source.error(
            f"{what} must be one number, not an array of shape {describe(value.shaped.shape)}",
            "use np.where to choose for each element, or .any() or .all()",
        )
    return value


def _mapped(function: Callable[[Any], Any], state: Any) -> Any:
    if not isinstance(state, tuple | list):
        return function(state)
    return getattr(type(state), "_make", type(state))([_mapped(function, part) for part in state])


def _leaves(state: Any) -> list[Any]:
    leaves: list[Any] = []
    _mapped(leaves.append, state)
    return leaves


def _copied(state: Any) -> Any:
    def copy(leaf: Any) -> Any:
        if isinstance(leaf, np.ndarray) and current_trace.get():
            return Traced(as_value(leaf)).as_array().copy()
        return leaf.copy() if isinstance(leaf, np.ndarray | Traced) else leaf

    return _mapped(copy, state)


def _next_state(before: Any, after: Any) -> Any:
    """Its arrays share no memory, with each other or with any outside. The loop's own are kept."""
    own = {id(leaf): leaf for leaf in _leaves(before)}
    return _mapped(lambda leaf: own.pop(id(leaf)) if id(leaf) in own else _copied(leaf), after)


def _rebuilt(layout: Any, slots: Sequence[Slot], values: Sequence[Value]) -> Any:
    leaves = map(Slot.holding, slots, values)
    return _mapped(lambda _: next(leaves), layout)


def _require_same_layout(first: Any, second: Any, between: str) -> None:
    def layout(state: Any) -> str:
        return f"({', '.join(map(layout, state))})" if isinstance(state, tuple | list) else "array"

    if layout(first) != layout(second):
        raise source.error(f"{between} disagree: {layout(first)} is not {layout(second)}")
