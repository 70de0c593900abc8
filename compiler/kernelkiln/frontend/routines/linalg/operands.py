"""The types and shapes that `np.linalg` takes."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.frontend.numpy import additions
from kernelkiln.frontend.numpy.traced import OpenShape


def result_type(*arrays: Any) -> np.dtype[Any]:
    """Bools and integers count as f64."""
    types = [np.dtype(float) if own.dtype.kind in "biu" else own.dtype for own in arrays]
    for dtype in types:
        if dtype.char not in "fdFD":
            raise TypeError(f"array type {dtype.name} is unsupported in linalg")
    return np.result_type(*types)


def widened(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """NumPy computes in this type, and rounds once at the end."""
    return np.promote_types(dtype, np.float64)


def known_rank(a: Any) -> int:
    """The least that it may have."""
    return len(a.shape.extents) - 1 if isinstance(a.shape, OpenShape) else len(a.shape)


def square(matrices: Any) -> Any:
    """The same array, with one name for its last two extents."""
    a = additions.asarray(matrices)
    if known_rank(a) < 2:
        raise np.linalg.LinAlgError("Array must be at least two-dimensional")
    if a.shape[-2] != a.shape[-1]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    return np.broadcast_to(a, with_core(a, a.shape[-1], a.shape[-1]))


def with_core(matrices: Any, *core: Any) -> Any:
    """The shape of their batch, and then these extents."""
    return matrices.shape[:-2] + core
