"""Selection, partitions, and sorts by several keys.

To find some ranks of a long vector, a sorted sample gives two values that most likely bracket them,
as in Floyd and Rivest's selection. Only what lies between those is sorted. A bound that turns out
to be wrong is dropped, so the worst case is one whole sort.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import implements, rolled
from kernelkiln.frontend.numpy.additions import asarray
from kernelkiln.frontend.numpy.intrinsics import (
    flat,
    intrinsic,
    is_static,
    nearest,
    refuse_if,
    shaped,
)
from kernelkiln.frontend.numpy.reducing import scans
from kernelkiln.frontend.routines.axes import (
    is_vector,
    laid_along,
    require_at_least,
)

_LONG = 4096
_MOST_KEYS = 3
"""That one sort compares together. More are sorted by one after another."""

_order_by = intrinsic(scans.order_by)


def suits_selection(x: Any) -> bool:
    is_real_vector = is_vector(x) and x.dtype.kind in "iuf"
    return is_real_vector and not (is_static(len(x)) and len(x) < _LONG)


def outside(x: Any, first: Any, last: Any) -> tuple[Any, Any, Any]:
    """Masks of elements below the rank `first` and above `last`, and the count of the former."""
    low = high = x.dtype.type(0)
    skipped, has_low, has_high = np.int64(0), np.False_, np.False_
    if len(x) >= _LONG:
        step = int(math.cbrt(len(x))) | 1
        sample = np.sort(nearest(x, np.arange(len(x) // step) * step))
        margin = 2 * int(math.sqrt(len(sample)))  # Four standard deviations.
        low, high = nearest(sample, first // step - margin), nearest(sample, last // step + margin)
        below, up_to = np.sum(x < low), np.sum(x <= high)
        has_low, has_high = below <= first, up_to > last
        skipped = below * has_low
    return has_low & (x < low), has_high & ~(x <= high), skipped


@implements(np.partition)
def partition(
    a: Any, kth: Any, axis: Any = -1, kind: str = "introselect", order: Any = None
) -> Any:
    x, axis, ranks = _to_partition(a, kth, axis, kind, order)
    if not suits_selection(x):
        return np.sort(x, axis)
    before, after, _ = outside(x, ranks.min(initial=len(x)), ranks.max(initial=0))
    return _joined(x[before], np.sort(x[~(before | after)]), x[after], x)


@implements(np.argpartition)
def argpartition(
    a: Any, kth: Any, axis: Any = -1, kind: str = "introselect", order: Any = None
) -> Any:
    x, axis, ranks = _to_partition(a, kth, axis, kind, order)
    if not suits_selection(x):
        return np.argsort(x, axis)
    before, after, _ = outside(x, ranks.min(initial=len(x)), ranks.max(initial=0))
    middle = np.flatnonzero(~(before | after))
    middle = nearest(middle, np.argsort(nearest(x, middle)))
    return _joined(np.flatnonzero(before), middle, np.flatnonzero(after), x)


def _joined(before: Any, middle: Any, after: Any, x: Any) -> Any:
    whole = np.concatenate([before, middle, after])
    return shaped(whole, x.shape, "the array has changed while it was partitioned")


def _to_partition(a: Any, kth: Any, axis: Any, kind: str, order: Any) -> tuple[Any, int, Any]:
    if kind != "introselect" or order is not None:
        raise ValueError("a partition takes no order, and no kind but 'introselect'")
    x, axis = (flat(a), 0) if axis is None else (asarray(a), axis)
    ranks, length = asarray(kth), x.shape[axis]
    if ranks.dtype.kind not in "iu" or ranks.ndim > 1:
        raise TypeError("kth must be an integer, or a vector of them")
    refuse_if(((ranks < -length) | (ranks >= length)) & (x.size > 0), "kth is out of bounds")
    ranks = ranks.astype(np.int64)
    return x, axis, np.where(ranks < 0, ranks + length, ranks)


@implements(np.lexsort)
def lexsort(keys: Any, axis: int = -1) -> Any:
    if isinstance(keys, list | tuple):
        first = asarray(keys[0])
        rows = [shaped(key, first.shape, "all keys must have the same shape") for key in keys]
        return _order_by(rows[::-1], axis) if first.extents else np.int64(0)
    require_at_least(len(keys), 1, "np.lexsort needs at least one key")
    return order_by_rows(keys[::-1], axis) if keys.ndim > 1 else np.int64(0)


def order_by_rows(keys: Any, axis: int) -> Any:
    """The stable order by `keys[0]`, then by `keys[1]`, and so on."""
    left = len(keys)
    if is_static(left) and 0 < left <= _MOST_KEYS:
        return _order_by(list(keys), axis)
    shape = keys.shape[1:]
    axis = axis % len(shape) - len(shape)
    order = np.zeros_like(keys, np.int64, shape=shape) + laid_along(axis, np.arange(shape[axis]))
    for done in rolled(left):
        key = nearest(keys[left - 1 - done], order, axis)
        order = nearest(order, np.argsort(key, axis), axis)
    return order


@implements(np.sort_complex)
def sort_complex(a: Any) -> Any:
    x = np.sort(a)
    if x.dtype.kind == "c":
        return x
    return x.astype(np.complex64 if x.dtype.kind in "iu" and x.itemsize <= 2 else np.complex128)
