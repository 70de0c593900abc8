"""Linear systems, inverses and Cholesky's factor."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from kernelkiln.frontend import source
from kernelkiln.frontend.flow.routines import implements, rolled
from kernelkiln.frontend.numpy import additions
from kernelkiln.frontend.numpy.batches import stacked, unstacked
from kernelkiln.frontend.numpy.traced import OpenShape
from kernelkiln.frontend.routines.linalg import stacks
from kernelkiln.frontend.routines.linalg.operands import (
    known_rank,
    result_type,
    square,
    widened,
)


@implements(np.linalg.solve)
def solve(a: Any, b: Any) -> Any:
    a, b = square(a), additions.asarray(b)
    dtype, is_vector = result_type(a, b), known_rank(b) < 2
    if is_vector and isinstance(b.shape, OpenShape):
        raise source.error(
            "whether np.linalg.solve takes b as a vector or as matrices depends on its rank",
            "for a batch of vectors, write np.linalg.solve(a, b[..., None])[..., 0]",
        )
    if known_rank(b) == 0:
        raise ValueError("solve: b must have at least one dimension")
    b = b[:, None] if is_vector else b
    n, k = a.shape[-1], b.shape[-1]
    if b.shape[-2] != n:
        raise ValueError("solve: a and b must have the same number of rows")
    batch = np.broadcast_arrays(a[..., None], b[..., None, :])[0].shape[:-3]
    a, b = np.broadcast_to(a, batch + (n, n)), np.broadcast_to(b, batch + (n, k))  # noqa: RUF005
    x = unstacked(stacks.solve(stacked(a, 2), stacked(b, 2), widened(dtype), dtype), b, 2)
    return x[..., 0] if is_vector else x


@implements(np.linalg.inv)
def inv(a: Any) -> Any:
    a = square(a)
    dtype, items = result_type(a), stacked(a, 2)
    identities = np.broadcast_to(additions.asarray(np.eye(a.shape[-1])), items.shape)
    return unstacked(stacks.solve(items, identities, widened(dtype), dtype), a, 2)


@implements(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: bool = False) -> Any:
    a = square(a)
    working = widened(result_type(a))
    factors, info = stacks.cholesky_factor(stacked(a, 2), lower=not upper, working=working)
    for item in rolled(0, len(info)):
        if info[item] != 0:
            raise np.linalg.LinAlgError("Matrix is not positive definite")
    return unstacked(factors, a, 2)


@implements(np.linalg.tensorsolve)
def tensorsolve(a: Any, b: Any, axes: Any = None) -> Any:
    a, b = additions.asarray(a), additions.asarray(b)
    order = list(range(a.ndim))
    for axis in iter(() if axes is None else axes):
        order.append(order.pop(order.index(axis)))
    a = a.transpose(order)
    shape = a.shape[b.ndim - a.ndim :]
    n = math.prod(shape)
    if a.size != n * n:
        raise np.linalg.LinAlgError("tensorsolve: a must have as many equations as unknowns")
    return solve(a.reshape(n, n), b.ravel()).reshape(shape)


@implements(np.linalg.tensorinv)
def tensorinv(a: Any, ind: int = 2) -> Any:
    if ind <= 0:
        raise ValueError("Invalid ind argument.")
    a = additions.asarray(a)
    front, back = a.shape[:ind], a.shape[ind:]
    return inv(a.reshape(math.prod(back), math.prod(front))).reshape(back + front)
