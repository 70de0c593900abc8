"""Triangular factors, and the systems that they solve."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import in_order, rolled
from kernelkiln.frontend.numpy import additions
from kernelkiln.frontend.routines.linalg import stacks
from kernelkiln.frontend.routines.linalg.scalars import conjugate, pick, size


def getrf(a: Any) -> tuple[Any, Any, Any]:
    factors, swaps, info = stacks.lu_factor(a)
    return factors, swaps + 1, info


def swapped(rows: Any, swaps: Any) -> Any:
    """After each step has exchanged its own row with the one, from 0, that it names."""
    rows = rows.copy()
    for item in rolled(len(rows)):
        for k in in_order(swaps.shape[1]):
            other = int(swaps[item, k])
            if 0 <= other < rows.shape[1]:
                rows[item, k], rows[item, other] = rows[item, other], rows[item, k]
    return rows


def potrf(a: Any, lower: bool) -> tuple[Any, Any]:
    """The other triangle stays as it was."""
    factor, info = stacks.cholesky_factor(a, lower=lower)
    at = np.arange(a.shape[1])
    return np.where(at[:, None] >= at if lower else at[:, None] <= at, factor, a), info


def cholesky(a: Any, lower: bool) -> Any:
    """As in XLA, a matrix that is not positive definite gives nothing but NaN."""
    factor, info = stacks.cholesky_factor(a, lower=lower)
    return np.where(info[:, None, None] == 0, factor, np.nan)


def trsm(a: Any, b: Any, left: bool, lower: bool, unit: bool, transpose: str) -> Any:
    a = conjugate(a) if transpose == "C" else a
    # From the right, it is the transposed system from the left.
    if (transpose != "N") == left:
        a, lower = a.mT, not lower
    x = stacks.solve_triangular(a, b if left else b.mT, lower=lower, unit_diagonal=unit)
    return x if left else x.mT


def gtsv(below: Any, diagonal: Any, above: Any, b: Any) -> tuple[Any, ...]:
    """By elimination with partial pivoting. Row i is `below[i], diagonal[i], above[i]`.

    Gives the three diagonals of U, outermost first and the main one second, then x and `info`.
    """
    count, n, width = b.shape
    far, d, near = (additions.zeros((count, n), b.dtype) for _ in "dun")
    x, info = b.copy(), additions.zeros((count,), np.int32)
    for item in rolled(count):
        head = neighbour = nothing = b.dtype.type(0)
        if n > 0:
            head, neighbour = diagonal[item, 0], above[item, 0]
        for i in in_order(n - 1):
            under, middle = below[item, i + 1], diagonal[item, i + 1]
            last = pick(i + 2 < n, above[item, i + 1], nothing)
            swaps = size(under) > size(head)
            pivot, second = pick(swaps, under, head), pick(swaps, middle, neighbour)
            third, ratio = pick(swaps, last, nothing), pick(swaps, head, under) / pivot
            d[item, i], near[item, i], far[item, i] = pivot, second, third
            head = pick(swaps, neighbour, middle) - ratio * second
            neighbour = pick(swaps, -ratio * last, last)
            for j in in_order(width):
                own, later = x[item, i, j], x[item, i + 1, j]
                top = pick(swaps, later, own)
                x[item, i, j], x[item, i + 1, j] = top, pick(swaps, own, later) - ratio * top
        if n > 0:
            d[item, n - 1] = head
        for i in reversed(in_order(n)):
            info[item] = pick(d[item, i] == 0, i + 1, info[item])
            for j in in_order(width):
                rest = x[item, i, j]
                if i + 1 < n:
                    rest -= near[item, i] * x[item, i + 1, j]
                if i + 2 < n:
                    rest -= far[item, i] * x[item, i + 2, j]
                x[item, i, j] = rest / d[item, i]
    return far, d, near, x, info


def tridiagonal_solution(below: Any, diagonal: Any, above: Any, b: Any) -> Any:
    return gtsv(below, diagonal, above, b)[3]
