"""Factorisations of one large matrix, in place. Matrix products do nearly all the work.

These are the recursive algorithms of Toledo and Gustavson, as loops over the recursion's leaves.
The leaf that ends at `end` completes a subtree of `end & -end` rows, which then updates the next
subtree of that size.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import any_order, as_size, brief, in_bounds, over_blocks
from kernelkiln.frontend.numpy import additions
from kernelkiln.frontend.routines.linalg import small
from kernelkiln.frontend.routines.linalg.scalars import conjugate, divider, pick, product, size

_LEAF = 16
_TALLEST_UPDATE = 128
"""Of Cholesky's. An update also computes its part of the unused triangle."""


def workspace(rows: Any, width: Any, dtype: np.dtype[Any]) -> Any:
    """Its pitch is no large power of two, or a column would fall in one set of the cache."""
    return additions.empty((rows, width + (15 * width + 8) % 16), dtype)[:, :width]


@in_bounds
def lu(work: Any, swaps: Any) -> None:
    """Takes as many steps as `swaps` has room for, and applies them to any further columns."""
    (rows, width), steps = work.shape, len(swaps)
    panels = workspace(_LEAF, rows, work.dtype)
    for leaf in over_blocks(_count_of_leaves(steps)):
        first, end = _bounds(leaf, steps)
        columns = work[first:, first:end].T
        panel = panels[: columns.shape[0], : columns.shape[1]]
        panel[...] = columns
        for k in brief(len(panel)):
            at = swaps[first + k] = first + _eliminate_in_panel(panel, k)
            if at != first + k:
                _exchange(work[first + k], work[at])
        columns[...] = panel
        start, stop = (0, width) if end == steps else _siblings(leaf, steps)
        right = work[start:end, end:stop]
        substitute(work[start:end, start:end], right, lower=True, unit_diagonal=True)
        work[end:, end:stop] -= work[end:, start:end] @ right


def _eliminate_in_panel(panel: Any, k: Any) -> Any:
    """The panel is transposed, so that vectors run down the matrix's columns."""
    width, rows = panel.shape
    at, largest = k, size(panel[k, k])
    for i in any_order(k + 1, rows):
        if size(panel[k, i]) > largest:
            at, largest = i, size(panel[k, i])
    for j in brief(width):
        panel[j, k], panel[j, at] = panel[j, at], panel[j, k]
    divided = divider(pick(panel[k, k] == 0, 1, panel[k, k]))
    for i in any_order(k + 1, rows):
        factor = panel[k, i] = divided(panel[k, i])
        for j in brief(k + 1, width):
            panel[j, i] -= product(factor, panel[j, k])
    return at


def _exchange(row: Any, other: Any) -> None:
    for j in any_order(len(row)):
        row[j], other[j] = other[j], row[j]


@in_bounds
def substitute(triangle: Any, x: Any, *, lower: bool, unit_diagonal: bool = False) -> None:
    """Replaces x with the solution of a triangular system. The other triangle is not read."""
    n = len(x)

    def part(low: Any, high: Any) -> slice:
        return slice(low, high) if lower else slice(n - high, n - low)

    for leaf in over_blocks(_count_of_leaves(n)):
        first, end = _bounds(leaf, n)
        own, step = part(first, end), 1 if lower else -1
        _substitute_in_leaf(triangle[own, own][::step, ::step], x[own][::step], unit_diagonal)
        if end < n:
            start, stop = _siblings(leaf, n)
            done, following = part(start, end), part(end, stop)
            x[following] -= triangle[following, done] @ x[done]


def _substitute_in_leaf(
    lower: Any, x: Any, unit_diagonal: bool, *, conjugates: bool = False
) -> None:
    for j in any_order(x.shape[1]):
        for i in brief(len(x)):
            rest = x[i, j]
            for k in brief(i):
                rest -= product(conjugate(lower[i, k]) if conjugates else lower[i, k], x[k, j])
            x[i, j] = rest if unit_diagonal else divider(lower[i, i])(rest)


@in_bounds
def cholesky(work: Any) -> Any:
    """As `small.cholesky`. The lower triangle is spoilt, and has no effect."""
    n, info = len(work), np.int64(0)
    for leaf in over_blocks(_count_of_leaves(n)):
        first, end = _bounds(leaf, n)
        corner = work[first:end, first:end]
        failed = small.cholesky(small.Matrix(corner, work.dtype), len(corner))
        info = pick((info == 0) & (failed != 0), first + failed, info)
        if end < n:
            _substitute_in_leaf(corner.T, work[first:end, end:], False, conjugates=True)
            start, stop = (
                _siblings(leaf, n) if end % _TALLEST_UPDATE else (0, min(end + _TALLEST_UPDATE, n))
            )
            work[end:stop, end:] -= conjugate(work[start:end, end:stop]).T @ work[start:end, end:]
    return info


def _count_of_leaves(n: Any) -> Any:
    return (n + _LEAF - 1) // _LEAF


def _bounds(leaf: Any, n: Any) -> tuple[Any, Any]:
    """Written so that the compiler sees that a leaf ends within n, and products need no copy."""
    return leaf * _LEAF, n - as_size(max(n - (leaf + 1) * _LEAF, 0))


def _siblings(leaf: Any, n: Any) -> tuple[Any, Any]:
    """The start of the largest subtree that this leaf ends, and the end of its sibling."""
    start = as_size(leaf & (leaf + 1)) * _LEAF
    return start, min(2 * (leaf + 1) * _LEAF - start, n)
