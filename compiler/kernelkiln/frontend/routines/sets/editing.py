"""Repeating, dropping, inserting and replacing elements, by masks and by positions."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.abi import Status
from kernelkiln.frontend.flow.routines import implements
from kernelkiln.frontend.numpy import assembly
from kernelkiln.frontend.numpy.additions import arange, asarray, ones
from kernelkiln.frontend.numpy.batches import unstacked
from kernelkiln.frontend.numpy.intrinsics import (
    flat,
    in_runs,
    intrinsic,
    is_gpu,
    is_static,
    nearest,
    refuse_if,
    shaped,
    vector,
)
from kernelkiln.frontend.numpy.operands import axis_numbers
from kernelkiln.frontend.routines.axes import (
    from_end,
    laid_along,
    require_at_least,
    require_same,
)
from kernelkiln.frontend.routines.sets.searching import places_in

_repeat_evenly = intrinsic(assembly.repeat_evenly)


def _along(a: Any, axis: Any) -> tuple[Any, int]:
    """The array, flat if there is no axis, and the axis as counted from the end."""
    a = flat(a) if axis is None else asarray(a)
    return a, -1 if axis is None else from_end(axis, a)


def _taken(a: Any, places: Any, axis: int) -> Any:
    return nearest(a, laid_along(axis, places), axis)


@implements(np.repeat)
def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    a, axis = _along(a, axis)
    if not (isinstance(repeats, list | tuple) or np.ndim(repeats)):
        return _repeat_evenly(a, repeats, axis)
    counts, length = vector(repeats), a.shape[axis]
    if not np.can_cast(counts.dtype, np.int64) and not (is_static(len(counts)) and not len(counts)):
        raise TypeError(f"np.repeat cannot count in {counts.dtype}; use .astype(int)")
    complaint = "np.repeat needs one count, or one for each element"
    if is_static(repeats) and len(repeats) == 1:
        return _repeat_evenly(a, int(repeats[0]), axis)
    if is_static(repeats):
        require_same(length, len(repeats), complaint)
        return _taken(a, asarray(np.repeat(np.arange(len(repeats)), repeats)), axis)
    refuse_if((len(counts) != length) & (len(counts) != 1), complaint)
    counts = nearest(counts.astype(np.int64), arange(length))
    refuse_if(counts < 0, "the number of repeats is negative")
    ends = np.cumsum(counts)
    refuse_if(ends < 0, "there are too many repeats")
    places = np.arange(ends.max(initial=0))
    if is_gpu():
        return _taken(a, places_in(ends, places, "right"), axis)
    if len(a.extents) == 1:
        return in_runs(a, ends, places)
    return _taken(a, in_runs(arange(length), ends, places), axis)


@implements(np.compress)
def compress(condition: Any, a: Any, axis: Any = None, out: Any = None) -> Any:
    a, axis = _along(a, axis)
    is_chosen = vector(condition, bool)
    if out is None and a.extents == is_chosen.extents:
        return a[is_chosen]
    return np.take(a, np.flatnonzero(condition if is_static(condition) else is_chosen), axis, out)


@implements(np.extract)
def extract(condition: Any, arr: Any) -> Any:
    return compress(flat(condition), arr)


@implements(np.place)
def place(arr: Any, mask: Any, vals: Any) -> None:
    is_chosen, values = _mask_and_values(arr, mask, vals)
    refuse_if(is_chosen & (len(values) == 0), "np.place needs at least one value")
    _replace(arr, is_chosen, values, np.cumsum(is_chosen) - 1)


@implements(np.putmask)
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    is_chosen, values = _mask_and_values(a, mask, values)
    _replace(a, is_chosen & (len(values) > 0), values, arange(len(is_chosen)))


def _mask_and_values(a: Any, mask: Any, values: Any) -> tuple[Any, Any]:
    is_array = isinstance(values, np.ndarray) or getattr(values, "is_array", False)
    if is_array and not np.can_cast(values.dtype, a.dtype):
        raise TypeError(f"cannot store {values.dtype} in an array of {a.dtype}; use .astype")
    complaint = "the mask and the array must be of the same size"
    return shaped(flat(mask, bool), flat(a).shape, complaint), flat(values, a.dtype)


def _replace(a: Any, is_chosen: Any, values: Any, turns: Any) -> None:
    """The values are used over and over."""
    if is_static(len(values)) and len(values) == 1:
        new = values[0]
    else:
        new = unstacked(nearest(values, turns % max(len(values), 1)), a, 0)
    a[...] = np.where(unstacked(is_chosen, a, 0), new, a)


def _positions(given: Any, length: Any, last: Any) -> Any:
    """Counted from the start."""
    at = asarray(given, np.int64 if is_static(given) and not np.size(given) else None)
    if at.dtype.kind not in "iu":
        raise IndexError(f"an index cannot have the type {at.dtype}")
    refuse_if((at < -length) | (at > last), "an index is out of range", Status.BAD_INDEX)
    at = at.astype(np.int64)
    return np.where(at < 0, at + length, at)


@implements(np.delete)
def delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    a, axis = _along(arr, axis)
    length, count = a.shape[axis], None
    is_kept = ones(length, bool)
    if isinstance(obj, slice):
        is_kept[obj], count = False, len(is_kept[obj])
    elif asarray(obj).dtype == bool:
        is_kept = ~shaped(obj, (length,), "the mask must be as long as the axis")
        count = int(np.sum(obj)) if is_static(obj) else None
    else:
        gone = _positions(obj, length, length - 1)
        if is_static(gone.size) and gone.size == 1:
            require_at_least(length, 1, "an index is out of range", Status.BAD_INDEX)
            at = arange(length - 1)
            return _taken(a, at + (at >= gone.reshape(())), axis)
        is_kept[gone] = False
        if is_static(obj) and (is_static(length) or len(np.unique(np.less(obj, 0))) < 2):
            count = len(np.unique(np.mod(obj, max(length, 1)) if is_static(length) else obj))
    if count is None:
        return compress(is_kept, a, axis)
    # The result's length is then a formula of the array's.
    require_at_least(length, count, "an index is out of range", Status.BAD_INDEX)
    return _taken(a, nearest(np.flatnonzero(is_kept), arange(length - count)), axis)


@implements(np.insert)
def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    a, axis = _along(arr, axis)
    length, values = a.shape[axis], asarray(values, a.dtype)
    if isinstance(obj, slice):
        obj = arange(length)[obj]
    elif asarray(obj).dtype == bool:
        obj = np.flatnonzero(obj if is_static(obj) else vector(obj))
    before = _positions(obj, length, length)
    if is_static(before.size) and before.size == 1 and before.ndim < 2:
        values = _as_block(values, a, axis, is_one_slice=before.ndim == 0)
        count, first = values.shape[axis], before.reshape(())
        at = arange(length + count)
        places = np.where(
            at < first, at, np.where(at < first + count, at - first + length, at - count)
        )
    else:
        count, order = len(vector(before)), np.argsort(before)
        news, at = nearest(before, order) + arange(count), arange(length + count)
        passed = places_in(news, at, "right")
        is_new = (passed > 0) & (nearest(news, passed - 1) == at)
        places = np.where(is_new, length + nearest(order, passed - 1), at - passed)
    after = a.shape[axis:][1:]
    block = np.broadcast_to(values, a.shape[:axis] + (count, *after))  # noqa: RUF005
    return _taken(np.concatenate([a, block], axis), places, axis)


def _as_block(values: Any, a: Any, axis: int, *, is_one_slice: bool) -> Any:
    """What goes in at one position, with the array's rank."""
    if not values.extents:
        return values[(None,) * -axis]
    values = values[(None,) * (a.ndim - values.ndim)]
    return np.moveaxis(values, 0, axis) if is_one_slice else values


@implements(np.trim_zeros)
def trim_zeros(filt: Any, trim: str = "fb", axis: Any = None) -> Any:
    if trim.lower() not in ("fb", "bf", "f", "b"):
        raise ValueError("trim must be 'f', 'b' or 'fb'")
    a = asarray(filt)
    key = [slice(None)] * a.ndim
    for number in axis_numbers(axis, a.extents):
        others = tuple([other for other in range(a.ndim) if other != number])
        is_used, at = np.any(a != 0, others), arange(a.shape[number])
        start = np.where(is_used, at, len(at)).min(initial=len(at))
        stop = np.where(is_used, at + 1, 0).max(initial=0)
        key[number] = slice(
            start if "f" in trim.lower() else None, stop if "b" in trim.lower() else None
        )
    return a[tuple(key)]
