"""`kk.cond`, `kk.while_loop` and `kk.fori_loop`, traced and on ordinary arrays.

A *state* is an array or a number, or a tuple or list of states. The functions get copies of its
arrays, which they may change in place. Python's own `if`, `while` and `for` copy nothing.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from kernelkiln.dialects.num import Num, as_num
from kernelkiln.frontend import source
from kernelkiln.frontend.decisions import current_site
from kernelkiln.frontend.flow import loops
from kernelkiln.frontend.flow.branches import branch
from kernelkiln.frontend.flow.calls import callee
from kernelkiln.frontend.flow.conditions import as_scalar, truth
from kernelkiln.frontend.flow.frames import traced_once
from kernelkiln.frontend.flow.merging import CopyingMerger
from kernelkiln.frontend.handlers import current_trace, dispatch, handles
from kernelkiln.frontend.numpy.operands import as_constant, as_value
from kernelkiln.frontend.numpy.traced import Number, Traced
from kernelkiln.frontend.refusals import describe
from kernelkiln.ir.types import BOOL

_TURNS = "the states before and after a turn of the loop"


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
    arms = (partial(_called, own, *operands) for own in (if_true, if_false))
    merger = CopyingMerger(current_site(), between="the branches")
    return branch(_truth(condition), next(arms), next(arms), merger)[0]


@handles(while_loop)
def _trace_while_loop(
    condition: Callable[[Any], Any], body: Callable[[Any], Any], init: Any
) -> Any:
    return loops.while_loop(
        [init],
        lambda state: _truth(_called(condition, *state)[0]),
        lambda state: _called(body, *state),
        CopyingMerger(current_site(), between=_TURNS),
    )[0]


@handles(fori_loop)
def _trace_fori_loop(start: Any, stop: Any, body: Callable[[Any, Any], Any], init: Any) -> Any:
    for bound in start, stop:
        number = bound if isinstance(bound, Traced) else as_constant(bound)
        if number.dtype.kind not in "iu" and type(bound) is not int:
            raise source.error("the bounds of a loop must be integers")
        if isinstance(bound, Traced) and bound.extents:
            shape = describe(bound.extents)
            raise source.error(f"a loop's bound must be one number, not an array of shape {shape}")
    merger = CopyingMerger(current_site(), between=_TURNS)
    return loops.counted_loop(start, stop, [init], lambda i, now: _called(body, i, *now), merger)[0]


def _called(function: Callable[..., Any], *states: Any) -> Sequence[Any]:
    with traced_once(function):
        return [callee(function)(*_copied(states))]


def _truth(condition: Any) -> Num:
    known = truth(condition)
    return as_scalar(known) if isinstance(known, Number) else as_num(known, BOOL)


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
