"""`kk.cond`, `kk.while_loop` and `kk.fori_loop`, traced and on ordinary arrays.

A *state* is an array or a number, or a tuple or list of states. The functions get copies of its
arrays, which they may change in place. They may read any other array, but change none.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from kernelkiln.compose import control
from kernelkiln.frontend import source
from kernelkiln.frontend.handlers import current_trace, dispatch, handles, nested_scope
from kernelkiln.frontend.operands import as_value, common_type
from kernelkiln.frontend.refusals import describe
from kernelkiln.frontend.traced import Traced, is_weak
from kernelkiln.ir.core import Region, Value, building, cursor
from kernelkiln.ir.types import BOOL, I64, Scalar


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
    states: list[tuple[Any, list[_Leaf]]] = []
    for region, function in zip(regions, (if_true, if_false), strict=True):
        with building(region), nested_scope():
            state = function(*_copied(operands))
            states.append((state, [_Leaf(leaf) for leaf in _leaves(state)]))
    (layout, first), (other_layout, second) = states
    _require_same_layout(layout, other_layout, "the branches")
    elements = [a.unified(b, "the branches") for a, b in zip(first, second, strict=True)]

    def branch(region: Region, leaves: list[_Leaf]) -> list[Value]:
        cursor().ops.extend(region.ops)
        return [leaf.as_value(element) for leaf, element in zip(leaves, elements, strict=True)]

    results = control.branch(
        truth, partial(branch, regions[0], first), partial(branch, regions[1], second)
    )
    return _rebuilt(
        layout, results, [a.weak and b.weak for a, b in zip(first, second, strict=True)]
    )


@handles(while_loop)
def _trace_while_loop(
    condition: Callable[[Any], Any], body: Callable[[Any], Any], init: Any
) -> Any:
    loop = _Loop(init, body)

    def goes_on(carried: list[Value]) -> Value:
        with nested_scope():
            return _one_number(condition(loop.state(carried)), BOOL, "a condition")

    return loop.state(control.while_loop(loop.first, goes_on, partial(loop.turn, body)))


@handles(fori_loop)
def _trace_fori_loop(start: Any, stop: Any, body: Callable[[Any, Any], Any], init: Any) -> Any:
    if any(as_value(bound).element.kind not in "iu" for bound in (start, stop)):
        raise source.error("the bounds of a loop must be integers")
    low, high = (_one_number(bound, I64, "a loop's bound") for bound in (start, stop))

    def at(counter: Value) -> Callable[[Any], Any]:
        return lambda state: body(Traced(counter, weak=True), state)

    loop = _Loop(init, at(low))
    return loop.state(control.for_loop(low, high, loop.first, lambda i, now: loop.turn(at(i), now)))


class _Leaf:
    """One array or number of a state, which outlives the scope that it was traced in."""

    def __init__(self, given: Any) -> None:
        if not isinstance(given, Traced | np.ndarray | np.generic | int | float | complex):
            raise source.error(f"{given!r} is not an array, a number or a tuple of them")
        self.value, self.weak = as_value(given), is_weak(given)

    def as_value(self, element: Scalar) -> Value:
        return as_value(Traced(self.value), element)

    def unified(self, other: _Leaf, between: str) -> Scalar:
        """The type of both. Only a Python number adapts."""
        element = common_type(*(Traced(leaf.value, weak=leaf.weak) for leaf in (self, other)))
        types = [
            leaf.value.shaped if not leaf.weak else leaf.value.shaped.of(element)
            for leaf in (self, other)
        ]
        if types[0] != types[1]:
            first, second = (
                describe(x.value.shaped.shape, x.value.element.name) for x in (self, other)
            )
            raise source.error(
                f"{between} disagree: {first} is not {second}", "use .astype or np.broadcast_to"
            )
        return element


class _Loop:
    _BETWEEN = "the states before and after a turn of the loop"

    def __init__(self, init: Any, body: Callable[[Any], Any]) -> None:
        self._init = init
        leaves = [_Leaf(leaf) for leaf in _leaves(init)]
        self.first, self._weak = [leaf.value for leaf in leaves], [leaf.weak for leaf in leaves]
        # A Python number takes the type that the body gives it, which takes trial runs to learn.
        for _ in range(sum(self._weak)):
            before = [value.type for value in self.first], self._weak
            with building(Region()):
                after = self._after(body, self.first)
            elements = [self._now(n).unified(leaf, self._BETWEEN) for n, leaf in enumerate(after)]
            self.first = [leaf.as_value(e) for leaf, e in zip(leaves, elements, strict=True)]
            self._weak = [weak and leaf.weak for weak, leaf in zip(self._weak, after, strict=True)]
            if not any(self._weak) or before == ([value.type for value in self.first], self._weak):
                break

    def state(self, carried: Sequence[Value]) -> Any:
        return _rebuilt(self._init, carried, self._weak)

    def turn(self, body: Callable[[Any], Any], carried: list[Value]) -> list[Value]:
        results = []
        for first, leaf in zip(self.first, self._after(body, carried), strict=True):
            results.append(leaf.as_value(_Leaf(Traced(first)).unified(leaf, self._BETWEEN)))
        return results

    def _now(self, number: int) -> _Leaf:
        return _Leaf(Traced(self.first[number], weak=self._weak[number]))

    def _after(self, body: Callable[[Any], Any], carried: Sequence[Value]) -> list[_Leaf]:
        with nested_scope():
            after = body(self.state(carried))
            _require_same_layout(self._init, after, self._BETWEEN)
            return [_Leaf(leaf) for leaf in _leaves(after)]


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
            return Traced(as_value(leaf))
        return leaf.copy() if isinstance(leaf, np.ndarray | Traced) and not is_weak(leaf) else leaf

    return _mapped(copy, state)


def _next_state(before: Any, after: Any) -> Any:
    """Its arrays share no memory, with each other or with any outside. The loop's own are kept."""
    own = {id(leaf): leaf for leaf in _leaves(before)}
    return _mapped(lambda leaf: own.pop(id(leaf)) if id(leaf) in own else _copied(leaf), after)


def _rebuilt(layout: Any, values: Sequence[Value], weak: Sequence[bool]) -> Any:
    leaves = (Traced(value, weak=flag) for value, flag in zip(values, weak, strict=True))
    return _mapped(lambda _: next(leaves), layout)


def _require_same_layout(first: Any, second: Any, between: str) -> None:
    def layout(state: Any) -> str:
        return f"({', '.join(map(layout, state))})" if isinstance(state, tuple | list) else "array"

    if layout(first) != layout(second):
        raise source.error(f"{between} disagree: {layout(first)} is not {layout(second)}")
