"""Similarity transformations that make no rounding error, and let eigenvalues come out better."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import in_order
from kernelkiln.frontend.routines.spectral.elements import (
    NO,
    ONE,
    YES,
    ZERO,
    squared,
    times,
    within,
)

_WIDEST_SCALE = 2.0**500


def isolate(a: Any, order: Any) -> tuple[Any, Any]:
    """Orders the rows and columns so that all but those from `low` up to `stop` are triangular.

    Gives `low` and `stop`.
    """
    n = len(a)
    for k in in_order(n):
        order[k] = k
    low, stop = np.int64(0), np.int64(n)
    for by_columns in in_order(2):
        for _ in in_order(n):
            first, last = max(int(low), 0), min(int(stop), n)
            for step in in_order(first, last):
                k = within(step if by_columns == 1 else first + last - 1 - step, n)
                if _is_alone(a, order, k, low, stop, by_columns == 1):
                    end = within(int(low if by_columns == 1 else stop - 1), n)
                    order[k], order[end] = order[end], order[k]
                    low, stop = low + by_columns, stop + (by_columns - 1)
            if stop - low == last - first:
                break
    return max(int(low), 0), min(int(stop), n)


def _is_alone(a: Any, order: Any, k: Any, low: Any, stop: Any, is_column: Any) -> Any:
    """Whether a row or a column has nothing but its diagonal element within the block."""
    n, is_alone = len(a), YES
    own = within(int(order[k]), n)
    for place in in_order(max(int(low), 0), min(int(stop), n)):
        other = within(int(order[place]), n)
        if (other != own) & ((a[other, own] if is_column else a[own, other]) != 0):
            is_alone = NO
            break
    return is_alone


def equilibrate(h: Any, scales: Any, low: Any, stop: Any) -> None:
    """Scales each column by a power of two, and its row by the inverse, to even out their norms."""
    n = len(scales)
    for k in in_order(n):
        scales[k] = 1
    for _ in in_order(10 * n + 100):
        has_changed = NO
        for k in in_order(low, stop):
            column = row = ZERO
            for i in in_order(low, stop):
                column, row = column + squared(h[i, k]), row + squared(h[k, i])
            column, row = np.sqrt(column), np.sqrt(row)
            factor = np.ldexp(ONE, np.frexp(row / column)[1] >> 1)
            scale = min(max(scales[k] * factor, 1 / _WIDEST_SCALE), _WIDEST_SCALE)
            factor = scale / scales[k]
            if column * factor + row / factor < 0.95 * (column + row) and min(column, row) > 0:
                scales[k], has_changed = scale, YES
                diagonal = h[k, k]
                for i in in_order(n):
                    h[i, k] = times(h[i, k], factor)
                    h[k, i] = times(h[k, i], 1 / factor)
                h[k, k] = diagonal
        if not has_changed:
            break
