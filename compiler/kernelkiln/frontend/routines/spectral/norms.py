"""Norms of vectors and matrices, and condition numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import implements
from kernelkiln.frontend.numpy import additions
from kernelkiln.frontend.numpy.batches import stacked, unstacked
from kernelkiln.frontend.numpy.traced import OpenShape
from kernelkiln.frontend.routines.linalg import operands, stacks
from kernelkiln.frontend.routines.spectral.decompositions import matrices, svdvals
from kernelkiln.frontend.routines.spectral.elements import real_type, squared


@implements(np.linalg.vector_norm)
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    if isinstance(ord, str):
        raise ValueError(f"Invalid norm order '{ord}' for vectors")
    wide, answer = _as_floats(x)
    if ord is None or ord == 2:
        result = np.sqrt(squared(wide).sum(axis, keepdims=keepdims))
    elif ord == np.inf:
        result = abs(wide).max(axis, keepdims=keepdims, initial=0)
    elif ord == -np.inf:
        result = abs(wide).min(axis, keepdims=keepdims)
    elif ord == 0:
        result = (wide != 0).sum(axis, keepdims=keepdims).astype(real_type(wide.dtype))
    else:
        powers = (abs(wide) ** ord).sum(axis, keepdims=keepdims)
        result = (powers ** (1 / ord)).astype(real_type(wide.dtype))
    return result.astype(answer)


def _as_floats(given: Any) -> tuple[Any, Any]:
    """The array in the type to compute in, and the type to round the answer to, once.

    NumPy does not count bf16 as inexact, and so treats it like an integer.
    """
    x = additions.asarray(given)
    own = x.dtype if np.issubdtype(x.dtype, np.inexact) else np.dtype(float)
    return x.astype(np.promote_types(own, np.float32)), real_type(own)


@implements(np.linalg.matrix_norm)
def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    return _over_two_axes(additions.asarray(x), ord, (-2, -1), keepdims)


@implements(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = additions.asarray(x)
    if axis is None and ord is None:
        return vector_norm(x, keepdims=keepdims)
    axes = tuple(range(x.ndim)) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    if len(axes) == 1:
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=ord)
    if len(axes) != 2:
        raise ValueError("Improper number of dimensions to norm.")
    return _over_two_axes(x, ord, axes, keepdims)


def _over_two_axes(x: Any, order: Any, axes: tuple[int, ...], keepdims: bool) -> Any:
    if order is None or (isinstance(order, str) and order in ("fro", "f")):
        return vector_norm(x, axis=axes, keepdims=keepdims)
    wide, answer = _as_floats(x)
    moved = np.moveaxis(wide, axes, (-2, -1))
    if isinstance(order, str):
        if order != "nuc":
            raise ValueError("Invalid norm order for matrices.")
        result = _singular_values(moved, answer).sum(-1)
    else:
        if abs(order) == 2:
            each = _singular_values(moved, answer)
        elif abs(order) == 1:
            each = abs(moved).sum(-2)
        elif abs(order) == np.inf:
            each = abs(moved).sum(-1)
        else:
            raise ValueError("Invalid norm order for matrices.")
        result = each.max(-1, initial=0) if order > 0 else each.min(-1)
    result = result.astype(answer)
    return np.moveaxis(result[..., None, None], (-2, -1), axes) if keepdims else result


def _singular_values(x: Any, answer: Any) -> Any:
    if answer == np.float16:
        raise TypeError("array type float16 is unsupported in linalg")
    return svdvals(x)


@implements(np.linalg.cond)
def cond(x: Any, p: Any = None) -> Any:
    x = matrices(x)
    if x.shape[-2] == 0 or x.shape[-1] == 0:
        raise np.linalg.LinAlgError("cond is not defined on empty arrays")
    if p is None or (not isinstance(p, str) and abs(p) == 2):
        s = svdvals(x)
        ratio = s[..., 0] / s[..., -1] if p is None or p > 0 else s[..., -1] / s[..., 0]
    else:
        ratio = _with_inverse(operands.square(x), p)
    is_singular = np.isnan(ratio) & ~np.isnan(x).any((-2, -1))
    result = np.where(is_singular, np.inf, ratio)
    return result if isinstance(x.shape, OpenShape) else result[()]


def _with_inverse(x: Any, order: Any) -> Any:
    """NaN for a singular matrix."""
    dtype, items = operands.result_type(x), stacked(x, 2)
    identities = np.broadcast_to(additions.asarray(np.eye(x.shape[-1])), items.shape)
    wide = operands.widened(dtype)
    inverse = unstacked(stacks.solve(items, identities, wide, wide, raises=False), x, 2)
    is_finite = np.isfinite(inverse).all((-2, -1), keepdims=True)
    both = matrix_norm(x, ord=order) * matrix_norm(np.where(is_finite, inverse, np.nan), ord=order)
    return both.astype(real_type(dtype))
