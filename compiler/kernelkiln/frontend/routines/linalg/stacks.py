"""Factorisations of a stack of matrices, `[count, rows, columns]`, by the method for their size.

They change no argument, and compute in their arguments' type unless they are told another.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import brief, in_bounds, in_order, rolled, unrolled
from kernelkiln.frontend.numpy import additions
from kernelkiln.frontend.routines.linalg import blocked, small
from kernelkiln.frontend.routines.linalg.scalars import pick

_MOST_UNROLLED = 128
"""In real multiplications, about. More would take too long to compile."""
_MOST_ROWS = 8
"""Of a larger real matrix, whose loops over rows are unrolled."""
_MOST_IN_LANES = 4200
"""In elements. A vector of such matrices fits the second cache."""
_MOST_ALONE = 300
"""Of matrices that are too few to fill the lanes."""
_ENOUGH_FOR_LANES = 8

DType = np.dtype[Any]


def lu_factor(a: Any) -> tuple[Any, Any, Any]:
    """As getrf: L and U in one matrix; for each step the row, from 0, that was swapped in; and the
    number, from 1, of the first pivot that is zero, or 0. Such a step divides by nothing.
    """
    count, rows, columns = a.shape
    steps = min(rows, columns)
    factors, swaps = additions.empty(a.shape, a.dtype), additions.empty((count, steps), np.int32)

    def in_lanes(item: Any, matrix: small.Matrix) -> None:
        matrix.load(a, item)
        for k in matrix.down(0, steps):
            at = small.eliminate(matrix, k, rows, columns, keeps_lower=True)
            swaps[item, k] = at.astype(np.int32)
        matrix.store(factors, item)

    def in_blocks(item: Any, work: Any) -> None:
        work[...] = a[item]
        blocked.lu(work, swaps[item])
        factors[item] = work

    _for_each(a, columns, a.dtype, in_lanes, in_blocks)
    is_zero = np.diagonal(factors, axis1=1, axis2=2) == 0
    first = np.min(np.where(is_zero, np.arange(steps), steps), axis=1, initial=2**31 - 1)
    return factors, swaps, np.where(first < steps, first + 1, 0).astype(np.int32)


def signed_pivots(a: Any, working: DType) -> Any:
    """Those of LU, negated where rows were swapped. Their product is the determinant."""
    count, n, _ = a.shape
    a = np.broadcast_to(a, (count, n, n))
    pivots = additions.empty((count, n), working)

    def in_lanes(item: Any, matrix: small.Matrix) -> None:
        matrix.load(a, item)
        for k in matrix.down(0, n):
            at = small.eliminate(matrix, k, n, n)
            pivots[item, k] = pick(at == k, matrix.elements[k, k], -matrix.elements[k, k])

    def in_blocks(item: Any, work: Any) -> None:
        work[...] = a[item]
        swaps = additions.empty((n,), np.int64)
        blocked.lu(work, swaps)
        for k in in_order(n):
            pivots[item, k] = pick(swaps[k] == k, work[k, k], -work[k, k])

    _for_each(a, n, working, in_lanes, in_blocks)
    return pivots


def solve(a: Any, b: Any, working: DType, result: DType, *, raises: bool = True) -> Any:
    """As gesv, but a pivot that is zero `raises`, or else gives inf or NaN."""
    n, width = a.shape[1], a.shape[1] + b.shape[2]
    a, b = _fitted(a, b)
    x = additions.empty(b.shape, result)

    def require_pivots(m: Any, span: Callable[[Any, Any], Any]) -> None:
        is_singular = np.False_
        for k in span(0, n):
            is_singular = is_singular | (m[k, k] == 0)
        if raises and is_singular:
            raise np.linalg.LinAlgError("Singular matrix")

    def in_lanes(item: Any, matrix: small.Matrix) -> None:
        matrix.load(a, item)
        matrix.load(b, item, n)
        for k in matrix.down(0, n):
            small.eliminate(matrix, k, n, width)
        require_pivots(matrix.elements, matrix.down)
        small.substitute(matrix, n, width)
        matrix.store(x, item, n)

    def in_blocks(item: Any, work: Any) -> None:
        work[:, :n], work[:, n:] = a[item], b[item]
        blocked.lu(work, additions.empty((n,), np.int64))
        require_pivots(work, in_order)
        blocked.substitute(work[:, :n], work[:, n:], lower=False)
        x[item] = work[:, n:]

    _for_each(a, width, working, in_lanes, in_blocks)
    return x


def solve_triangular(a: Any, b: Any, *, lower: bool, unit_diagonal: bool = False) -> Any:
    """As trsm from the left. Only that triangle counts. A zero on the diagonal gives inf or NaN."""
    n, width = a.shape[1], a.shape[1] + b.shape[2]
    a, b = _fitted(a, b)
    x, step = additions.empty(b.shape, b.dtype), -1 if lower else 1

    def in_lanes(item: Any, matrix: small.Matrix) -> None:
        matrix.load(a[:, ::step, ::step], item)
        matrix.load(b[:, ::step], item, n)
        small.substitute(matrix, n, width, unit_diagonal=unit_diagonal)
        matrix.store(x[:, ::step], item, n)

    def in_blocks(item: Any, work: Any) -> None:
        work[...] = b[item]
        blocked.substitute(a[item], work, lower=lower, unit_diagonal=unit_diagonal)
        x[item] = work

    _for_each(a, width, b.dtype, in_lanes, in_blocks, b.shape[2])
    return x


def cholesky_factor(a: Any, *, lower: bool, working: DType | None = None) -> tuple[Any, Any]:
    """As potrf: the factor, from that triangle alone and with zeros in the other; and the number,
    from 1, of the first pivot that is not positive, or 0. From there on the factor is NaN.
    """
    count, n, _ = a.shape
    a = np.broadcast_to(a, (count, n, n))
    dtype = a.dtype if working is None else working
    factor = additions.empty(a.shape, dtype if a.dtype.kind in "biu" else a.dtype)
    info = additions.empty((count,), np.int32)
    given, upper = (a.mT, factor.mT) if lower else (a, factor)

    def in_lanes(item: Any, matrix: small.Matrix) -> None:
        m, span = matrix.elements, matrix.across
        for i in span(0, n):
            for j in span(i, n):
                m[i, j] = given[item, i, j].astype(dtype)
        info[item] = small.cholesky(matrix, n).astype(np.int32)
        for i in span(0, n):
            for j in span(0, i):
                upper[item, i, j] = 0
            for j in span(i, n):
                upper[item, i, j] = m[i, j]

    def in_blocks(item: Any, work: Any) -> None:
        work[...] = given[item]
        info[item] = blocked.cholesky(work).astype(np.int32)
        factor[item] = np.tril(work.T) if lower else np.triu(work)

    _for_each(a, n, dtype, in_lanes, in_blocks)
    return factor, info


def _fitted(a: Any, b: Any) -> tuple[Any, Any]:
    """Checks their extents, since no index is checked later."""
    count, n, _ = a.shape
    return np.broadcast_to(a, (count, n, n)), np.broadcast_to(b, (count, n, b.shape[2]))


@in_bounds
def _for_each(
    a: Any,
    width: Any,
    dtype: DType,
    in_lanes: Callable[[Any, small.Matrix], None],
    in_blocks: Callable[[Any, Any], None],
    width_in_blocks: Any = None,
) -> None:
    """Gives one of the two functions each item's number, and room for `width` columns."""
    count, rows, _ = a.shape
    weight = 4 if dtype.kind == "c" else 1
    is_static = isinstance(rows, int) and isinstance(width, int)
    if is_static and rows * rows * width * weight <= _MOST_UNROLLED:
        for item in rolled(0, count):
            in_lanes(item, small.Matrix({}, dtype, unrolled, unrolled))
    elif _suits_lanes(count, rows * width):
        is_low = isinstance(rows, int) and rows * rows * weight <= _MOST_ROWS**2
        down = unrolled if is_low else brief
        for item in rolled(0, count):
            in_lanes(item, small.Matrix(additions.empty((rows, width), dtype), dtype, down))
    else:
        own_width = width if width_in_blocks is None else width_in_blocks
        for item in unrolled(0, 1) if _is_one(count) else rolled(0, count):
            in_blocks(item, blocked.workspace(rows, own_width, dtype))


def _suits_lanes(count: Any, elements: Any) -> Any:
    """Where the answer is known at build time, only one method is compiled."""
    if isinstance(elements, int):
        is_few = isinstance(count, int) and count < _ENOUGH_FOR_LANES
        return elements <= (_MOST_ALONE if is_few else _MOST_IN_LANES)
    if _is_one(count):
        return False
    return elements <= (_MOST_ALONE if count < _ENOUGH_FOR_LANES else _MOST_IN_LANES)


def _is_one(count: Any) -> bool:
    return isinstance(count, int) and count == 1
