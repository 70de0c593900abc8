"""Making arrays of indices, and writing through them."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import implements
from kernelkiln.frontend.numpy.additions import asarray
from kernelkiln.frontend.numpy.traced import is_weak
from kernelkiln.frontend.refusals import unsupported
from kernelkiln.frontend.routines.axes import from_end, laid_along, require_same


@implements(np.diag_indices)
def diag_indices(n: Any, ndim: int = 2) -> Any:
    return (np.arange(n),) * ndim


@implements(np.diag_indices_from)
def diag_indices_from(arr: Any) -> Any:
    if arr.ndim < 2:
        raise ValueError("an array of fewer than 2 axes has no diagonal")
    for size in arr.shape[1:]:
        require_same(size, len(arr), "all axes of this array must be of one length")
    return np.diag_indices(len(arr), arr.ndim)


@implements(np.tril_indices)
def tril_indices(n: Any, k: Any = 0, m: Any = None) -> Any:
    return np.nonzero(np.tri(n, m, k, bool))


@implements(np.triu_indices)
def triu_indices(n: Any, k: Any = 0, m: Any = None) -> Any:
    return np.nonzero(~np.tri(n, m, k - 1, bool))


@implements(np.tril_indices_from)
def tril_indices_from(arr: Any, k: Any = 0) -> Any:
    rows, columns = arr.shape
    return np.tril_indices(rows, k, columns)


@implements(np.triu_indices_from)
def triu_indices_from(arr: Any, k: Any = 0) -> Any:
    rows, columns = arr.shape
    return np.triu_indices(rows, k, columns)


@implements(np.mask_indices)
def mask_indices(n: Any, mask_func: Any, k: Any = 0) -> Any:
    return np.nonzero(mask_func(np.ones((n, n), int), k))


def as_indices(given: Any) -> Any:
    indices = asarray(given)
    if indices.dtype.kind not in "biu":
        raise TypeError(f"an index cannot have the type {indices.dtype}")
    return indices.astype(np.int64)


def within(indices: Any, size: Any, mode: str, complaint: str) -> Any:
    """From 0 to below `size`, or a `ValueError`."""
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"there is no mode {mode!r}; use raise, wrap or clip")
    if mode != "raise":
        indices = indices % size if mode == "wrap" else np.clip(indices, 0, size - 1)
    is_certain = mode != "raise" and isinstance(size, int) and size > 0
    if not is_certain and np.any((indices < 0) | (indices >= size)):
        raise ValueError(complaint)
    return indices


@implements(np.ravel_multi_index)
def ravel_multi_index(multi_index: Any, dims: Any, mode: Any = "raise", order: str = "C") -> Any:
    sizes = list(dims) if np.ndim(dims) else [dims]
    modes = [mode] * len(sizes) if isinstance(mode, str) else list(mode)
    if order not in ("C", "F") or len(modes) != len(sizes):
        raise ValueError("np.ravel_multi_index takes the order C or F, and a mode for each axis")
    require_same(len(multi_index), len(sizes), "np.ravel_multi_index needs indices for each axis")
    flat, room = 0, 1.0
    for axis in range(len(sizes))[:: 1 if order == "C" else -1]:
        size, indices = int(sizes[axis]), as_indices(multi_index[axis])
        flat = flat * size + within(
            indices, size, modes[axis], "invalid entry in coordinates array"
        )
        room *= size
    if room >= 2.0**63:
        raise ValueError("this shape has too many elements for an index")
    return flat


@implements(np.put)
def put(a: Any, ind: Any, v: Any, mode: str = "raise") -> None:
    places, values = np.ravel(as_indices(ind)), asarray(v, a.dtype)
    if a.size == 0 and len(places) > 0:
        raise IndexError("cannot replace elements of an empty array")
    if values.extents:
        places = places[: len(places) * min(values.size, 1)]
        values = np.resize(values, len(places))
    if mode != "raise":
        places = within(places, a.size, mode, "")
    elif np.any((places < -a.size) | (places >= a.size)):
        raise IndexError("an index of np.put is out of range")
    target = np.atleast_1d(a)
    target[np.unravel_index(places % a.size, a.shape) if a.ndim > 1 else places] = values


@implements(np.put_along_axis)
def put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> None:
    if axis is None:
        raise unsupported("np.put_along_axis with axis=None")
    indices, axis = asarray(indices), from_end(axis, arr)
    if indices.ndim != arr.ndim or indices.dtype.kind not in "iu":
        raise ValueError("the indices must be integers, with as many axes as the array")
    key = [laid_along(n, np.arange(arr.shape[n])) for n in range(-arr.ndim, 0)]
    arr[tuple(indices if n == axis else key[n] for n in range(-arr.ndim, 0))] = values


@implements(np.copyto)
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    adapts = is_weak(src) and np.result_type(dst, src) == dst.dtype
    src = asarray(src, dst.dtype if adapts else None)
    if not np.can_cast(src.dtype, dst.dtype, casting):
        raise TypeError(f"cannot cast {src.dtype} to {dst.dtype} by the rule {casting!r}")
    if not (is_weak(where) or isinstance(where, list) or where.dtype == bool):
        raise TypeError(f"where= must be bool, not {where.dtype}")
    is_whole = isinstance(where, bool) and where
    dst[...] = src.astype(dst.dtype) if is_whole else np.where(where, src.astype(dst.dtype), dst)
