"""Arrays as sets. One is sorted, and the other's elements are looked for in it."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import implements
from kernelkiln.frontend.numpy.additions import asarray
from kernelkiln.frontend.numpy.batches import unstacked
from kernelkiln.frontend.numpy.intrinsics import flat, is_static, nearest
from kernelkiln.frontend.routines.sets.searching import places_in
from kernelkiln.frontend.routines.sets.unique import unique

_FEW = 32
"""Up to so many candidates are each compared with every element."""
_SPARSEST = 8
"""The bytes of a table, for each element of the two arrays."""


@implements(np.isin)
def isin(
    element: Any,
    test_elements: Any,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: Any = None,
) -> Any:
    x, candidates = asarray(element), flat(test_elements)
    are_integers = x.dtype.kind in "biu" and candidates.dtype.kind in "biu"
    if kind not in (None, "sort") and not (kind == "table" and are_integers):
        raise ValueError("the kind of np.isin must be 'sort', or 'table' for integers")
    if is_static(len(candidates)) and len(candidates) <= _FEW:
        is_found = np.any(x[..., None] == candidates, -1)
    elif are_integers and np.result_type(x, candidates).kind == "f":
        # No type holds both, but only those from 0 to the greatest i64 can be equal.
        x, candidates = x.astype(np.int64), candidates.astype(np.int64)
        is_found = _look_up(np.sort(candidates), x)[1] & (x >= 0)
    elif are_integers:
        is_found = unstacked(_among_integers(flat(x), candidates), x, 0)
    else:
        is_found = _look_up(np.sort(candidates), x)[1]
    return asarray(is_found != invert)


def _among_integers(x: Any, candidates: Any) -> Any:
    """By a table of bools, if that is no larger than a few of the arrays."""
    dtype = np.uint64 if np.uint64 in (x.dtype, candidates.dtype) else np.int64
    x, candidates, limits = x.astype(dtype), candidates.astype(dtype), np.iinfo(dtype)
    least, greatest = candidates.min(initial=limits.max), candidates.max(initial=limits.min)
    span = (greatest - least).astype(np.uint64)
    if len(candidates) == 0 or span > _SPARSEST * (len(x) + len(candidates)):
        return _look_up(np.sort(candidates), x)[1]
    table = np.zeros(int(span) + 1, bool)
    table[(candidates - least).astype(np.int64)] = True
    return nearest(table, (x - least).astype(np.int64)) & (x >= least) & (x <= greatest)


def _look_up(table: Any, x: Any) -> tuple[Any, Any]:
    """The places, and whether the elements are there."""
    places = places_in(table, x, "left")
    return places, (nearest(table, places) == x) & (len(table) > 0)


@implements(np.intersect1d)
def intersect1d(
    ar1: Any, ar2: Any, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    first, second = flat(ar1), flat(ar2)
    dtype = np.result_type(first, second)
    if not return_indices:
        values = unique(first)
        return values[_look_up(np.sort(second), values)[1]].astype(dtype)
    (values, ours), order = unique(first, return_index=True), np.argsort(second)
    places, is_common = _look_up(nearest(second, order), values)
    return values[is_common].astype(dtype), ours[is_common], nearest(order, places[is_common])


@implements(np.union1d)
def union1d(ar1: Any, ar2: Any) -> Any:
    return unique(np.concatenate([flat(ar1), flat(ar2)]))


@implements(np.setdiff1d)
def setdiff1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    values = flat(ar1) if assume_unique else unique(ar1)
    return values[isin(values, ar2, invert=True)]


@implements(np.setxor1d)
def setxor1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    both = [flat(each) if assume_unique else unique(each) for each in (ar1, ar2)]
    values, counts = unique(np.concatenate(both), return_counts=True, equal_nan=False)
    return values[counts == 1]
