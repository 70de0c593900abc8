"""Integers and slices as positions along one axis, with their checks."""

from __future__ import annotations

import operator
from functools import reduce
from typing import Any

from kernelkiln.abi import Status
from kernelkiln.compose import control
from kernelkiln.compose.integers import are_trusted
from kernelkiln.dialects.num import Num, select
from kernelkiln.frontend import source, variables
from kernelkiln.frontend.handlers import is_nested
from kernelkiln.frontend.numpy.operands import require
from kernelkiln.frontend.numpy.traced import Number, Size, Traced, extent_of
from kernelkiln.frontend.refusals import spelled
from kernelkiln.frontend.variables import is_never_negative, named
from kernelkiln.ir.extent import ONE, ZERO, Extent, call
from kernelkiln.ir.types import I64, U64

BEYOND_ANY_AXIS = 1 << 60


def out_of_range(extent: Extent) -> str:
    axis = "its axis" if extent.variables() else f"an axis of extent {extent}"
    return f"an index is out of range for {axis}{source.at_line()}"


def scalar_position(given: Any, extent: Extent) -> Num:
    """An integer as an i64 of the host that counts from the start."""
    if not isinstance(given, Traced):
        return variables.number(position(given, extent))
    if given.element is U64:
        at = variables.scalar_of(given.value).to(I64)
        is_bad = (at < 0) | (at >= variables.number(extent))
        control.fail_if(is_bad, Status.BAD_INDEX, out_of_range(extent))
        return at
    formula = extent_of(given)
    if are_trusted.get():
        return variables.number(formula)
    is_count = isinstance(given, Number) and given.bounds.low >= 0
    return variables.remembered((formula, extent), lambda: _checked(formula, extent, is_count))


def _checked(formula: Extent, extent: Extent, is_count: bool) -> Num:
    at, length = variables.number(formula), variables.number(extent)
    is_count = is_count or is_never_negative(formula)
    faults = [] if is_count or is_never_negative(formula + extent) else [at < -length]
    faults += [] if is_never_negative(extent - formula - 1) else [at >= length]
    if faults:
        control.fail_if(reduce(operator.or_, faults), Status.BAD_INDEX, out_of_range(extent))
        variables.assume(extent - formula - 1)
    return at if is_count else select(at < 0, at + length, at)


def position(given: Any, extent: Extent) -> Extent:
    """An integer as an extent that counts from the start."""
    if isinstance(given, Traced) and are_trusted.get():
        return extent_of(given)
    if _is_computed(given) or (isinstance(given, Size) and not _has_one_sign(given.extent)):
        return variables.formula(scalar_position(given, extent).value, never_negative=True)
    at, from_end = _from_start(given, extent)
    index = repr(given) if isinstance(given, Size) else given
    complaint = f"the index {index} is out of range for an axis of extent {spelled(extent)}"
    require(at if from_end else extent - at - 1, complaint, Status.BAD_INDEX)
    return at


def _is_computed(given: Any) -> bool:
    """Anything but a constant, or a formula of extents that is taken to keep to one end.

    That is so of `n - 1` in `x[: n - 1]`, whose length would else be no readable formula.
    """
    if not isinstance(given, Size):
        return isinstance(given, Traced)
    has_remainder = any(getattr(atom, "function", "") == "mod" for atom in given.extent.atoms())
    may_turn = (is_nested() or has_remainder) and not _has_one_sign(given.extent)
    return may_turn or bool(given.extent.variables())


def _has_one_sign(number: Extent) -> bool:
    return number.never_negative or (-number - 1).never_negative


def _from_start(given: Any, extent: Extent) -> tuple[Extent, bool]:
    """A position counted from the start, and whether it was given from the end."""
    at = extent_of(given)
    if at.static is not None:
        at = Extent.of(max(-BEYOND_ANY_AXIS, min(at.static, BEYOND_ANY_AXIS)))
    if at != ZERO and (-at).never_negative:
        require(-at - 1, f"the index {at} is 0, not from the end", Status.BAD_INDEX)
        return at + extent, True
    require(at, f"the index {at} is negative; count it from the start", Status.BAD_INDEX)
    return at, False


def window(entry: slice, extent: Extent) -> tuple[Extent, Extent, Extent]:
    """Start, step and length. The start means nothing when the length is 0."""
    step = ONE if entry.step is None else extent_of(entry.step)
    if step == ZERO:
        raise source.error("a slice's step cannot be 0")
    if step.static is not None:
        first, length = _run(entry, extent, Extent.of(abs(step.static)), step.static < 0)
        return first, step, length
    size = call("max", step, -step)
    require(size - 1, "a slice's step cannot be 0", Status.BAD_VALUE)
    size = _least(size, Extent.of(BEYOND_ANY_AXIS))
    forwards = _run(entry, extent, size, False)
    if is_never_negative(step):
        return forwards[0], step, forwards[1]
    back, both = _is_negative(step), zip(forwards, _run(entry, extent, size, True), strict=True)
    first, length = (a + back * (b - a) for a, b in both)
    return first, step, named(length)


def _run(entry: slice, extent: Extent, step: Extent, backwards: bool) -> tuple[Extent, Extent]:
    low, high = (entry.stop, entry.start) if backwards else (entry.start, entry.stop)
    first = ZERO if low is None else _edge(low, extent, int(backwards), is_end=False)
    end = extent if high is None else _edge(high, extent, int(backwards), is_end=True)
    if are_trusted.get() and step == ONE and (end - first).static is None:
        return end - 1 if backwards else first, end - first
    distance = _greatest(end - first, ZERO)
    length = call("floordiv", distance + step - 1, step) if step != ONE else distance
    is_plain = length == end - first
    length = length if is_plain else named(length)
    if low is not None and high is not None and extent_of(high) - extent_of(low) == ONE:
        length = _least(length, ONE)  # So that `a[:, k : k + 1]` broadcasts.
    return end - 1 if backwards else first, length


def _edge(given: Any, extent: Extent, shift: int, *, is_end: bool) -> Extent:
    """A bound of a slice, counted from the start. Only what can change the length is clamped."""
    if isinstance(given, Traced) and are_trusted.get():
        return extent_of(given) + shift
    if not _is_computed(given):
        at, from_end = _from_start(given, extent)
        if is_end:
            return at + shift if from_end else _least(at + shift, extent)
        return _greatest(at + shift, ZERO) if from_end else at + shift
    at = extent_of(given)
    if is_never_negative(at):
        return (
            named(_least(at, extent - shift) + shift)
            if _may_pass(at + shift, extent)
            else at + shift
        )
    # Clamping comes before each sum, so that none of them overflows.
    at = _greatest(_least(at, extent), -extent - 1)
    return named(_greatest(_least(at + extent * _is_negative(at) + shift, extent), ZERO))


def _may_pass(at: Extent, extent: Extent) -> bool:
    return not is_never_negative(extent - at)


def _is_negative(number: Extent) -> Extent:
    """1 or 0."""
    return -call("max", call("min", number, ZERO), -ONE)


def _least(a: Extent, b: Extent) -> Extent:
    return a if is_never_negative(b - a) else b if is_never_negative(a - b) else call("min", a, b)


def _greatest(a: Extent, b: Extent) -> Extent:
    return a if is_never_negative(a - b) else b if is_never_negative(b - a) else call("max", a, b)
