"""Least squares, the pseudoinverse and the rank: what depends on a cut among singular values."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import any_order, implements, in_order
from kernelkiln.frontend.numpy import additions
from kernelkiln.frontend.numpy.traced import OpenShape
from kernelkiln.frontend.routines.linalg import operands
from kernelkiln.frontend.routines.linalg.scalars import conjugate, over_real
from kernelkiln.frontend.routines.spectral.decompositions import matrices, svd
from kernelkiln.frontend.routines.spectral.elements import (
    EPSILON,
    ZERO,
    blank,
    real_type,
    squared,
    times,
)
from kernelkiln.frontend.routines.spectral.qr import factor, is_small, transpose_into
from kernelkiln.frontend.routines.spectral.singular import svd_of_stack

_NOT_GIVEN = object()


@implements(np.linalg.lstsq)
def lstsq(a: Any, b: Any, rcond: Any = None) -> tuple[Any, Any, Any, Any]:
    """QR takes `b` along, and leaves a triangle, whose SVD gives the shortest solution."""
    a, b = additions.asarray(a), additions.asarray(b)
    sides = b[:, None] if b.ndim == 1 else b
    if a.ndim != 2 or sides.ndim != 2:
        raise np.linalg.LinAlgError("Array must be two-dimensional")
    (m, n), count = a.shape, sides.shape[1]
    if m != len(sides):
        raise np.linalg.LinAlgError("Incompatible dimensions")
    dtype, short = operands.result_type(a, b), min(m, n)
    work = blank((n + count, m), operands.widened(dtype))
    transpose_into(work[:n], a)
    transpose_into(work[n:], sides)
    u, s, vh = _svd_of_triangle(work, n)
    ratio = np.float64(2 * EPSILON * max(m, n) if rcond is None else rcond)
    ratio = ratio if 0 < ratio < 1 else np.float64(EPSILON)  # As LAPACK does.
    values, found = blank(short, real_type(dtype)), np.int32(0)
    for k in in_order(short):
        values[k] = s[k]
        found += s[k] > ratio * s[0]
    x, residuals = blank((n, count), dtype), blank(count, real_type(dtype))
    solution = blank(n, work.dtype)
    for side in in_order(count):
        c, total = work[n + side], ZERO
        _solve(solution, u[:short], s, vh, c, min(int(found), short))
        for j in in_order(n):
            x[j, side] = solution[j]
        for i in any_order(short, m):
            total += squared(c[i])
        residuals[side] = total
    kept = count if found == n and m > n else 0
    return x[:, 0] if b.ndim == 1 else x, residuals[:kept], found, values


def _svd_of_triangle(work: Any, n: Any) -> tuple[Any, Any, Any]:
    """Factors the first `n` columns. Rows of zeros may give the triangle a constant size."""
    short = min(work.shape[1], n)
    tau, diagonal = blank(short, work.dtype), blank(short)
    factor(work, tau, diagonal, n)
    r = blank((1, n if is_small(n) else short, n), work.dtype)
    for i in in_order(r.shape[1]):
        for j in in_order(n):
            r[0, i, j] = 0
    for i in in_order(short):
        r[0, i, i] = diagonal[i]
        for j in in_order(i + 1, n):
            r[0, i, j] = work[j, i]
    u, s, vh, _ = svd_of_stack(r, work.dtype)
    for k in in_order(short):
        if np.isnan(s[0, k]):
            raise np.linalg.LinAlgError("SVD did not converge in Linear Least Squares")
    return u[0], s[0], vh[0]


def _solve(x: Any, u: Any, s: Any, vh: Any, c: Any, rank: Any) -> None:
    along = blank(len(s), x.dtype)
    for k in in_order(len(s)):
        along[k] = 0
    for i in in_order(len(u)):
        for k in any_order(rank):
            along[k] += times(conjugate(u[i, k]), c[i])
    for j in in_order(len(x)):
        x[j] = 0
    for k in in_order(rank):
        weight = over_real(along[k], s[k])
        for j in any_order(len(x)):
            x[j] += times(conjugate(vh[k, j]), weight)


@implements(np.linalg.pinv)
def pinv(a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = _NOT_GIVEN) -> Any:
    a = matrices(a)
    if rcond is not None and rtol is not _NOT_GIVEN:
        raise ValueError("`rtol` and `rcond` can't be both set.")
    if rtol is None:
        rcond = max(a.shape[-2], a.shape[-1]) * np.finfo(a.dtype).eps
    elif rcond is None:
        rcond = 1e-15 if rtol is _NOT_GIVEN else rtol
    u, s, vh = svd(a, full_matrices=False, hermitian=hermitian)
    largest = s.max(axis=-1, keepdims=True, initial=0)
    inverses = np.where(s > _for_each_value(rcond) * largest, 1 / s, 0)
    return conjugate(vh).mT @ (inverses[..., None] * conjugate(u).mT)


@implements(np.linalg.matrix_rank)
def matrix_rank(A: Any, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Any:
    if rtol is not None and tol is not None:
        raise ValueError("`tol` and `rtol` can't be both set.")
    a = additions.asarray(A)
    if not isinstance(a.shape, OpenShape) and a.ndim < 2:
        return int(np.any(a != 0))
    s = svd(a, compute_uv=False, hermitian=hermitian)
    if tol is not None:
        return np.sum(s > _for_each_value(tol), axis=-1)
    usual = max(a.shape[-2], a.shape[-1]) * np.finfo(s.dtype).eps
    largest = s.max(axis=-1, keepdims=True, initial=0)
    return np.sum(s > largest * (usual if rtol is None else _for_each_value(rtol)), axis=-1)


def _for_each_value(limit: Any) -> Any:
    return additions.asarray(limit)[..., None]
