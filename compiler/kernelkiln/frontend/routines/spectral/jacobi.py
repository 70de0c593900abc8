"""Jacobi's method for the singular values of a small matrix.

It visits the same elements whatever the data, so the matrices of a batch can share the lanes of
vectors. Every loop here stays scalar, which leaves the vectors to the loop over the batch.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import in_order
from kernelkiln.frontend.routines.linalg.scalars import conjugate
from kernelkiln.frontend.routines.spectral.elements import (
    EPSILON,
    NO,
    YES,
    back_to_one,
    set_identity,
    squared,
    times,
)

_MOST_SWEEPS = 40


def orthogonalize_small(columns: Any, lengths: Any, vectors: Any) -> Any:
    """Rotates the columns until they are orthogonal, with the longest first.

    Leaves their squared `lengths`, and tells whether it has converged. `vectors` may be None.
    """
    n, m = columns.shape
    for k in in_order(n):
        lengths[k] = _product(columns, k, k).real
    if vectors is not None:
        set_identity(vectors)
    has_rotated = NO
    for _ in in_order(_MOST_SWEEPS):
        has_rotated = NO
        for p in in_order(n - 1):
            for q in in_order(p + 1, n):
                scale = 1 / (np.maximum(lengths[p], lengths[q]) + 2.0**-1000)
                first, second = lengths[p] * scale, lengths[q] * scale
                between = times(_product(columns, p, q), scale)
                # A column that is all rounding error may shrink for ever. The last term ends that.
                is_skew = squared(between) > (m + 4) * EPSILON**2 * first * second + EPSILON**4
                is_reversed = lengths[p] < lengths[q]
                if is_skew | is_reversed:
                    between = between if is_skew else columns.dtype.type(0)
                    gap = np.maximum(abs(second - first), 2.0**-200)
                    c, s = _rotation(gap if is_reversed else -gap, between)
                    _rotate(columns, p, q, c, s, is_reversed)
                    lengths[p] = _product(columns, p, p).real
                    lengths[q] = _product(columns, q, q).real
                    if vectors is not None:
                        _rotate(vectors, p, q, c, s, is_reversed)
                    has_rotated = YES
        if not has_rotated:
            break
    if vectors is not None:
        _normalize(vectors)
    return ~has_rotated


def _rotation(gap: Any, between: Any) -> tuple[Any, Any]:
    """The cosine and the sine that diagonalize a 2 by 2 matrix."""
    square = squared(between)
    side = (gap + np.copysign(np.sqrt(gap * gap + 4 * square), gap)) / 2
    inverse = np.copysign(1 / np.sqrt(side * side + square), gap)
    return side * inverse, times(between, inverse)


def _rotated(x: Any, y: Any, c: Any, s: Any) -> tuple[Any, Any]:
    return times(x, c) - times(s, y), times(conjugate(s), x) + times(y, c)


def _rotate(rows: Any, p: Any, q: Any, c: Any, s: Any, exchanges: Any) -> None:
    for i in in_order(rows.shape[1]):
        x, y = _rotated(rows[p, i], rows[q, i], c, s)
        rows[p, i], rows[q, i] = y if exchanges else x, x if exchanges else y


def _normalize(rows: Any) -> None:
    for k in in_order(len(rows)):
        factor = back_to_one(_product(rows, k, k).real)
        for i in in_order(rows.shape[1]):
            rows[k, i] = times(rows[k, i], factor)


def _product(rows: Any, p: Any, q: Any) -> Any:
    total = rows.dtype.type(0)
    for i in in_order(rows.shape[1]):
        total += times(rows[p, i], conjugate(rows[q, i]))
    return total
