"""The distinct elements or rows of an array, by a sort."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import implements
from kernelkiln.frontend.numpy.additions import arange, asarray
from kernelkiln.frontend.numpy.batches import unstacked
from kernelkiln.frontend.numpy.intrinsics import flat, nearest, unpermuted
from kernelkiln.frontend.routines.sets.ordering import order_by_rows

_All, _Counts, _Inverse = (
    type(function([0])) for function in (np.unique_all, np.unique_counts, np.unique_inverse)
)


@implements(np.unique)
def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Any = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """They are sorted in any case."""
    a = asarray(ar)
    order: Any = None
    is_flat = axis is None or np.moveaxis(a, axis, 0).ndim == 1
    if is_flat:
        x = flat(a)
        order = np.argsort(x) if return_index or return_inverse else None
        x = np.sort(x) if order is None else nearest(x, order)
        is_first = starts_a_group(x, equal_nan)
        results = [x[is_first]]
    else:
        items = np.moveaxis(a, axis, 0)
        rows = items.reshape(len(items), math.prod(items.shape[1:]))
        order = order_by_rows(rows.T, 0)
        rows, at = nearest(rows, order[:, None], 0), arange(len(rows))
        is_first = (at == 0) | np.any(rows != nearest(rows, at[:, None] - 1, 0), 1)
        results = [np.take(a, order[is_first], axis)]
    if return_index:
        results.append(order[is_first])
    if return_inverse:
        inverse = unpermuted(np.cumsum(is_first) - 1, order)
        results.append(unstacked(inverse, a, 0) if is_flat else inverse)
    if return_counts:
        starts = np.flatnonzero(is_first)
        following = arange(len(starts)) + 1
        ends = np.where(following < len(starts), nearest(starts, following), len(is_first))
        results.append(ends - starts)
    return tuple(results) if len(results) > 1 else results[0]


def starts_a_group(x: Any, equal_nan: bool = False) -> Any:
    """Where the elements of a vector differ from the one before."""
    differs = x[1:] != x[:-1]
    if equal_nan and x.dtype.kind in "fc":
        differs &= ~(np.isnan(x[1:]) & np.isnan(x[:-1]))
    is_first = np.empty_like(x, bool)
    is_first[:1], is_first[1:] = True, differs
    return is_first


@implements(np.unique_all)
def unique_all(x: Any) -> Any:
    return _All(*unique(x, True, True, True, equal_nan=False))


@implements(np.unique_counts)
def unique_counts(x: Any) -> Any:
    return _Counts(*unique(x, return_counts=True, equal_nan=False))


@implements(np.unique_inverse)
def unique_inverse(x: Any) -> Any:
    return _Inverse(*unique(x, return_inverse=True, equal_nan=False))


@implements(np.unique_values)
def unique_values(x: Any) -> Any:
    return unique(x, equal_nan=False)
