"""NumPy's views: transposes, broadcasts, new axes and basic indexing."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from kernelkiln.dialects import hlo
from kernelkiln.frontend import operands, source
from kernelkiln.frontend.operands import as_shape, as_traced, axis_number, axis_numbers, require
from kernelkiln.frontend.traced import (
    OpenShape,
    Size,
    Traced,
    describe,
    extent_of,
    handles,
    needs_rank,
    unsupported,
)
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import ONE, ZERO, Extent, Shape, axis, call

_BEYOND_ANY_AXIS = 1 << 60


class TracedView(Traced):
    """As in NumPy, it shows any later change to the array that it is a view of."""

    def __init__(self, base: Traced, shape: Shape, index: Sequence[Extent]) -> None:
        self._base, self._seen, self._index = base, base.value, index
        super().__init__(hlo.view(self._seen, shape, index))

    @property
    def value(self) -> Value:
        if (latest := self._base.value) is not self._seen:
            self._seen = latest
            self._value = hlo.view(latest, self._value.shaped.shape, self._index)
        return self._value

    def overwrite(self, value: Value) -> None:
        raise source.error("a view cannot be changed in place", "write `x = x + y` for `x += y`")


def rearranged(array: Traced, order: Sequence[int | None]) -> Traced:
    """The axes of `array` in `order`. None adds an axis; those left out must have extent 1."""
    shape = tuple(ONE if old is None else array.extents[old] for old in order)
    index = [axis(order.index(old)) if old in order else ZERO for old in range(len(array.extents))]
    return TracedView(array, shape, index)


@handles(np.transpose)
def transpose(a: Traced, axes: Any = None) -> Traced:
    rank = a.require_rank("a transpose of all axes")
    order = list(range(rank))[::-1] if axes is None else axis_numbers(list(axes), a.extents)
    if len(order) != rank:
        raise source.error(f"a transpose of {describe(a.extents)} needs {rank} axes")
    return rearranged(a, order)


@handles(np.swapaxes)
def swapaxes(a: Traced, axis1: int, axis2: int) -> Traced:
    first, second = axis_number(axis1, a.extents), axis_number(axis2, a.extents)
    order = list(range(len(a.extents)))
    order[first], order[second] = second, first
    return rearranged(a, order)


@handles(np.matrix_transpose, np.linalg.matrix_transpose)
def matrix_transpose(x: Traced) -> Traced:
    return swapaxes(x, -1, -2)


@handles(np.moveaxis)
def moveaxis(a: Traced, source: Any, destination: Any) -> Traced:
    moved, places = axis_numbers(source, a.extents), axis_numbers(destination, a.extents)
    order = [number for number in range(len(a.extents)) if number not in moved]
    for place, number in sorted(zip(places, moved, strict=True)):
        order.insert(place, number)
    return rearranged(a, order)


@handles(np.expand_dims)
def expand_dims(a: Traced, axis: Any) -> Traced:
    shape = a.extents + (ONE,) * np.size(axis)
    added, old = axis_numbers(axis, shape), iter(range(len(a.extents)))
    return rearranged(a, [None if place in added else next(old) for place in range(len(shape))])


@handles(np.squeeze)
def squeeze(a: Traced, axis: Any = None) -> Traced:
    dropped = axis_numbers(axis, a.extents)
    if axis is None and all(extent.static is not None for extent in a.extents):
        dropped = [number for number in dropped if a.extents[number] == ONE]
    if any(a.extents[number] != ONE for number in dropped):
        raise source.error(
            f"cannot tell that the squeezed axes of {describe(a.extents)} have extent 1",
            "pass axis=, naming only axes whose extent is the number 1",
        )
    return rearranged(a, [number for number in range(len(a.extents)) if number not in dropped])


@handles(np.broadcast_to)
def broadcast_to(array: Any, shape: Any) -> Traced:
    base, wanted = as_traced(array), as_shape(shape)
    operands.broadcast_to(base.value, wanted)
    skipped = len(wanted) - len(base.extents)
    return TracedView(base, wanted, [axis(number) for number in range(skipped, len(wanted))])


@handles(np.broadcast_arrays)
def broadcast_arrays(*arrays: Any) -> tuple[Traced, ...]:
    shape = reduce(operands.broadcast_shapes, (as_traced(array).extents for array in arrays))
    return tuple(broadcast_to(array, OpenShape(shape)) for array in arrays)


@handles(np.shape)
def shape_of(a: Traced) -> Any:
    return a.shape


@handles(np.ndim)
def rank_of(a: Traced) -> int:
    return a.ndim


@handles(np.size)
def size_of(a: Traced, axis: int | None = None) -> Any:
    return a.size if axis is None else a.shape[axis]


@handles(operator.getitem)
def getitem(array: Traced, key: Any) -> Traced:
    extents = iter(array.extents)
    shape: list[Extent] = []
    index: list[Extent] = []
    for entry in _one_entry_for_each_axis(array, key):
        if entry is None:
            shape.append(ONE)
        elif isinstance(entry, slice):
            start, step, length = _slice(entry, next(extents))
            index.append(start + axis(len(shape)) * step)
            shape.append(length)
        else:
            index.append(_position(entry, next(extents)))
    view = TracedView(array, tuple(shape), index)
    return view if shape else Traced(view.value)


def _one_entry_for_each_axis(array: Traced, key: Any) -> list[Any]:
    entries = list(key) if isinstance(key, tuple) else [key]
    for entry in entries:
        is_integer = isinstance(entry, int | np.integer | Size) and not isinstance(entry, bool)
        if not (is_integer or entry is None or entry is ... or isinstance(entry, slice)):
            raise unsupported("indexing with an array")
    gaps = [place for place, entry in enumerate(entries) if entry is ...]
    spare = len(array.extents) - sum(entry is not None and entry is not ... for entry in entries)
    if array.has_lead and (gaps != [0] or spare < 1):
        raise needs_rank("this index")
    if spare < 0 or len(gaps) > 1:
        raise source.error(f"too many indices for the shape {describe(array.extents)}")
    gap = gaps[0] if gaps else len(entries)
    return entries[:gap] + [slice(None)] * spare + entries[gap + 1 :]


def _from_start(given: Any, extent: Extent) -> tuple[Extent, bool]:
    """A position counted from the start, and whether it was given from the end."""
    position = extent_of(given)
    if position.static is not None:
        position = Extent.of(max(-_BEYOND_ANY_AXIS, min(position.static, _BEYOND_ANY_AXIS)))
    if position.static is not None and position.static < 0:
        return position + extent, True
    require(position, f"the index {position} is negative; count it from the start")
    return position, False


def _position(given: Any, extent: Extent) -> Extent:
    position, from_end = _from_start(given, extent)
    complaint = f"the index {given} is out of range for an axis of extent {extent}"
    require(position if from_end else extent - position - 1, complaint)
    return position


def _slice(entry: slice, extent: Extent) -> tuple[Extent, int, Extent]:
    """Start, step and length. The start means nothing when the length is 0."""
    step = 1 if entry.step is None else operator.index(entry.step)
    if step == 0:
        raise source.error("a slice's step cannot be 0")
    low, high = (entry.start, entry.stop) if step > 0 else (entry.stop, entry.start)
    shift = int(step < 0)
    first, end = ZERO, extent
    if low is not None:
        first, from_end = _from_start(low, extent)
        first = call("max", first + shift, ZERO) if from_end else first + shift
    if high is not None:
        end, from_end = _from_start(high, extent)
        end = end + shift if from_end else call("min", end + shift, extent)
    span = call("max", end - first, ZERO)
    length = call("floordiv", span + (abs(step) - 1), Extent.of(abs(step)))
    return first if step > 0 else end - 1, step, length
