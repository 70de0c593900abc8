"""The array API standard's names for what NumPy has under others, and products of many matrices."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import implements
from kernelkiln.frontend.numpy.additions import asarray
from kernelkiln.frontend.numpy.ufuncs import store_result
from kernelkiln.frontend.routines.axes import along, from_end, is_vector

_USUAL_SIZE = 100
"""Stands for a run-time extent where `multi_dot` chooses its order."""


def _cumulative(ufunc: Any, x: Any, axis: Any, dtype: Any, out: Any, include_initial: bool) -> Any:
    x = asarray(x)
    x = x if x.extents else x[None]
    if axis is None and not is_vector(x):
        raise ValueError("an array of several axes needs axis=")
    axis = from_end(-1 if axis is None else axis, x)
    if not include_initial:
        return ufunc.accumulate(x, axis, dtype, out)
    totals: Any = ufunc.accumulate(x, axis, dtype if out is None else dtype or out.dtype)
    totals = np.pad(totals, {axis: (1, 0)}, constant_values=ufunc.identity)
    return store_result(totals, out)


@implements(np.cumulative_sum)
def cumulative_sum(
    x: Any,
    /,
    *,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    include_initial: bool = False,
) -> Any:
    return _cumulative(np.add, x, axis, dtype, out, include_initial)


@implements(np.cumulative_prod)
def cumulative_prod(
    x: Any,
    /,
    *,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    include_initial: bool = False,
) -> Any:
    return _cumulative(np.multiply, x, axis, dtype, out, include_initial)


@implements(np.unstack)
def unstack(x: Any, /, *, axis: int = 0) -> Any:
    axis = from_end(axis, x)
    if not isinstance(x.shape[axis], int):
        raise ValueError("np.unstack needs an axis whose extent is a number in the signature")
    if not x.has_lead:
        return tuple(np.moveaxis(x, axis, 0))
    return tuple(x[along(axis, at)] for at in range(x.shape[axis]))


@implements(np.from_dlpack)
def from_dlpack(x: Any, /, *, copy: Any = None) -> Any:
    if not x.is_array:
        raise TypeError("np.from_dlpack takes an array, not a scalar")
    return np.asarray(x, copy=copy)


@implements(np.linalg.matmul)
def matmul(x1: Any, x2: Any, /) -> Any:
    return np.matmul(x1, x2)


@implements(np.linalg.outer)
def outer(x1: Any, x2: Any, /) -> Any:
    if np.ndim(x1) != 1 or np.ndim(x2) != 1:
        raise ValueError("np.linalg.outer takes two vectors")
    return np.outer(x1, x2)


@implements(np.linalg.tensordot)
def tensordot(x1: Any, x2: Any, /, *, axes: Any = 2) -> Any:
    return np.tensordot(x1, x2, axes)


@implements(np.linalg.vecdot)
def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    return np.vecdot(np.moveaxis(x1, axis, -1), np.moveaxis(x2, axis, -1))


@implements(np.linalg.diagonal)
def diagonal(x: Any, /, *, offset: Any = 0) -> Any:
    return np.diagonal(x, offset, -2, -1)


@implements(np.linalg.trace)
def trace(x: Any, /, *, offset: Any = 0, dtype: Any = None) -> Any:
    return np.trace(x, offset, -2, -1, dtype)


@implements(np.linalg.multi_dot)
def multi_dot(arrays: Any, *, out: Any = None) -> Any:
    factors = [asarray(factor) for factor in list(arrays)]
    if len(factors) < 2:
        raise ValueError("np.linalg.multi_dot takes at least two arrays")
    if len(factors) == 2:
        return np.dot(factors[0], factors[1], out)
    first, *inner, last = factors
    if any(factor.ndim != 2 for factor in inner) or not {first.ndim, last.ndim} <= {1, 2}:
        raise np.linalg.LinAlgError("all but the first and the last factor must be matrices")
    sizes = [len(first) if first.ndim == 2 else 1, *(len(factor) for factor in factors[1:])]
    sizes.append(last.shape[1] if last.ndim == 2 else 1)
    known = tuple(size if isinstance(size, int) else _USUAL_SIZE for size in sizes)
    return _product(factors, known, out)


def _product(factors: list[Any], sizes: tuple[int, ...], out: Any = None) -> Any:
    if len(factors) == 1:
        return factors[0]
    _, cut = _cheapest_cut(sizes)
    return np.dot(
        _product(factors[:cut], sizes[: cut + 1]), _product(factors[cut:], sizes[cut:]), out
    )


@functools.cache
def _cheapest_cut(sizes: tuple[int, ...]) -> tuple[int, int]:
    """How many multiplications a chain of matrices needs, and where its last product divides it."""

    def cost(cut: int) -> int:
        parts = _cheapest_cut(sizes[: cut + 1])[0] + _cheapest_cut(sizes[cut:])[0]
        return parts + sizes[0] * sizes[cut] * sizes[-1]

    return min(((cost(cut), cut) for cut in range(1, len(sizes) - 1)), default=(0, 0))
