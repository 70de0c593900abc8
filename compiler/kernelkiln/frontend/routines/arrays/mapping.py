"""Calling a spec's function for each element or row of an array."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import implements
from kernelkiln.frontend.numpy.additions import asarray
from kernelkiln.frontend.numpy.batches import stacked, unstacked
from kernelkiln.frontend.refusals import unsupported
from kernelkiln.frontend.routines.axes import from_end, require_at_least


@implements(np.fromfunction)
def fromfunction(function: Any, shape: Any, *, dtype: Any = float, **kwargs: Any) -> Any:
    lines = np.indices(shape, dtype, sparse=True)
    return function(*[grid.copy() for grid in np.broadcast_arrays(*lines)], **kwargs)


@implements(np.fromiter)
def fromiter(iter: Any, dtype: Any, count: Any = -1) -> Any:
    items = np.array(iter, dtype)
    if items.ndim != 1:
        raise ValueError("np.fromiter takes numbers")
    require_at_least(len(items), count, "np.fromiter has too few items")
    return items[: len(items) if count < 0 else count]


@implements(np.apply_along_axis)
def apply_along_axis(func1d: Any, axis: int, arr: Any, *args: Any, **kwargs: Any) -> Any:
    arr = asarray(arr)
    axis = from_end(axis, arr)
    moved = rows = np.moveaxis(arr, axis, -1)
    if moved.has_lead or moved.ndim != 2:
        # These may be a copy, so they are made read-only: a change would not reach `arr`.
        rows = stacked(moved, 1)
        rows = np.broadcast_to(rows, rows.shape)
    require_at_least(len(rows), 1, "np.apply_along_axis has no row to call the function on")
    first = asarray(func1d(rows[0], *args, **kwargs))
    results = np.empty_like(first, shape=(len(rows), *first.shape))
    results[0] = first
    for row in range(1, len(rows)):
        results[row] = np.asarray(func1d(rows[row], *args, **kwargs))
    own = list(range(-first.ndim, 0))
    return np.moveaxis(asarray(unstacked(results, moved, 1)), own, [n + axis + 1 for n in own])


@implements(np.apply_over_axes)
def apply_over_axes(func: Any, a: Any, axes: Any) -> Any:
    for axis in list(axes) if np.ndim(axes) else [axes]:
        rank, axis = a.ndim, from_end(axis, a) + a.ndim
        a = func(a, axis)
        if rank - a.ndim not in (0, 1):
            raise ValueError("the function must keep the axes, or drop the one that it is given")
        a = a if a.ndim == rank else np.expand_dims(a, axis)
    return a


@implements(np.vectorize.__call__)
def call_vectorized(self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """As in NumPy, the function gets Python's numbers, and before that NumPy's to tell its type."""
    if self.signature is not None:
        raise unsupported("np.vectorize with a signature")
    given: dict[Any, Any] = dict(enumerate(args))
    given.update(kwargs)
    keys = [key for key in given if key not in self.excluded]
    arrays = np.broadcast_arrays(*[asarray(given[key]) for key in keys])
    lines = [stacked(array, 0) for array in arrays]

    def results_for(numbers: list[Any]) -> Any:
        own = given | dict(zip(keys, numbers, strict=True))
        results = self.pyfunc(*[own[n] for n in range(len(args))], **{k: own[k] for k in kwargs})
        return results if isinstance(results, tuple) else (results,)

    dtypes = self.otypes
    if dtypes is None:
        require_at_least(len(lines[0]), 1, "np.vectorize needs otypes= for an empty array")
        dtypes = [asarray(result).dtype for result in results_for([line[0] for line in lines])]
    outputs = tuple(np.empty_like(lines[0], dtype) for dtype in list(dtypes))
    for at in range(len(lines[0])):
        results = results_for([line[at].item() for line in lines])
        for output, result in zip(outputs, results, strict=True):
            output[at] = result
    shaped = tuple(asarray(unstacked(output, arrays[0], 0)) for output in outputs)
    return shaped if len(shaped) > 1 else shaped[0]
