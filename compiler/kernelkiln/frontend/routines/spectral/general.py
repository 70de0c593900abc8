"""Eigenvalues and eigenvectors of a stack of general matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import any_order, in_order, rolled, unrolled
from kernelkiln.frontend.numpy import complex_parts
from kernelkiln.frontend.routines.linalg.scalars import conjugate, is_complex, over_real, size
from kernelkiln.frontend.routines.spectral.balancing import equilibrate, isolate
from kernelkiln.frontend.routines.spectral.elements import (
    EPSILON,
    NO,
    ONE,
    ZERO,
    blank,
    blank_if,
    magnitude,
    one_or_nan,
    scale_for,
    squared,
    times,
    widened,
    within,
    working_type,
)
from kernelkiln.frontend.routines.spectral.reflectors import make_reflector
from kernelkiln.frontend.routines.spectral.schur import (
    TINY,
    iterate,
    matrix_in,
    reduce_to_hessenberg,
    reflect_both_sides,
)

_LARGEST_PART = 1e70
"""Of a vector on its way. Times any element or scale, it is still far from overflow."""


def eig_of_stack(a: Any, dtype: Any, vectors: bool = True) -> tuple[Any, Any, Any]:
    """Gives the values, the right vectors or None, and which have failed. `dtype` is complex.

    A matrix fails, and gets NaNs, if it is not finite or does not converge. For a real matrix, what
    is real has an imaginary part of exactly 0, and the rest comes in conjugate pairs.
    """
    count, n, _ = a.shape
    w, failed = blank((count, n), dtype), blank(count, np.bool_)
    v = blank_if(vectors, (count, n, n), dtype)
    for at in rolled(count):
        work = blank((n + 1, (2 * n if vectors else n) + 1), working_type(a))
        order, scales, values = blank(n, np.int64), blank(n), blank(n, np.complex128)
        low, stop = isolate(a[at], order)
        # Scaling helps the values, but its undoing may magnify the errors of the vectors.
        for attempt in in_order(2) if vectors else unrolled(0, 1):
            scale, is_finite = load_square(a[at], work, order)
            equilibrate(matrix_in(work, n), scales, low, stop if attempt == 0 else low)
            reduce_to_hessenberg(work, n)
            is_valid = iterate(work, n, whole=vectors) & is_finite
            _read_values(matrix_in(work, n), values)
            failed[at], unit = ~is_valid, one_or_nan(is_valid)
            for k in in_order(n):
                w[at, k] = times(values[k], unit / scale)
            if vectors:
                triangular = work if is_complex(a) else _without_blocks(work, values)
                _store_vectors(v[at], triangular, values, order, scales, unit, not is_complex(a))
                if failed[at] or not _has_spoilt(scales, a[at], values, v[at], scale):
                    break
    return w, v, failed


def _has_spoilt(scales: Any, a: Any, values: Any, v: Any, scale: Any) -> Any:
    """Whether the rows were scaled, and `a @ v` is more than a few roundings from `v * values`."""
    n, is_scaled, worst, norm = len(a), NO, ZERO, ZERO
    for k in in_order(n):
        is_scaled |= scales[k] != 1
    for i in in_order(n if is_scaled else 0):
        row = within(i, n)
        for k in in_order(n):
            rest, total = times(widened(v[row, k]), values[k]), ZERO
            for j in in_order(n):
                x = times(widened(a[row, j]), scale)
                rest, total = rest - times(widened(v[j, k]), x), total + size(x)
            worst, norm = max(worst, magnitude(rest)), max(norm, total)
    return worst > 8 * float(np.finfo(v.dtype).eps) * norm


def load_square(a: Any, work: Any, order: Any) -> tuple[Any, Any]:
    """Fills a work array of `schur`. Gives the scale, and whether the matrix is finite."""
    n, largest = len(a), ZERO
    for i in in_order(n):
        for j in in_order(n):
            largest = np.maximum(largest, magnitude(widened(a[i, j])))
    scale, is_finite = scale_for(largest, 200), largest < np.inf
    h, nothing = matrix_in(work, n), work.dtype.type(0)
    for j in in_order(n + 1):
        for i in in_order(work.shape[1]):
            work[j, i] = (i == j) & (i < work.shape[1] - n - 1)
    for j in in_order(n):
        for i in in_order(n):
            x = a[within(int(order[i]), n), within(int(order[j]), n)]
            h[i, j] = times(widened(x), scale) if is_finite else nothing
    return scale, is_finite


def _read_values(t: Any, values: Any) -> None:
    n = len(values)
    for k in in_order(n):
        values[k] = t[k, k]
    if not is_complex(t):
        for k in in_order(n - 1):
            if t[k + 1, k] != 0:
                imag = np.sqrt(abs(t[k + 1, k])) * np.sqrt(abs(t[k, k + 1]))
                values[k] = complex_parts.complex(t[k, k], imag)
                values[k + 1] = complex_parts.complex(t[k, k], -imag)


def _without_blocks(real_work: Any, values: Any) -> Any:
    """The complex Schur form from the real one. Its diagonal is in `values`."""
    n = len(values)
    work, v = blank(real_work.shape, np.complex128), blank(2, np.complex128)
    for j in in_order(n + 1):
        for i in in_order(work.shape[1]):
            work[j, i] = real_work[j, i]
    t = matrix_in(work, n)
    for k in in_order(n - 1):
        if values[k].imag > 0:
            v[0], v[1] = t[k, k + 1], complex_parts.complex(ZERO, values[k].imag)
            reflect_both_sides(work, n, k, v, make_reflector(v, 0).tau, 0, n)
    return work


def _store_vectors(
    v: Any, work: Any, values: Any, order: Any, scales: Any, unit: Any, is_real: bool
) -> None:
    """Each has the length 1. If it is complex, its largest element is real."""
    n = len(values)
    x = blank(2 * n, np.complex128)
    for k in in_order(n):
        # The second of a pair finds the first one's vector still there.
        is_second = is_real and values[k].imag < 0
        if not is_second:
            _substitute(x, work, values, k)
            _normalize(x, scales, is_real and values[k].imag == 0)
        for i in in_order(n):
            v[within(int(order[i]), n), k] = times(conjugate(x[i]) if is_second else x[i], unit)


def _substitute(x: Any, work: Any, values: Any, k: Any) -> None:
    """Solves for an eigenvector of the triangle, and meanwhile sums the Schur vectors by it."""
    n = len(values)
    least = max(2 * EPSILON * size(values[k]), TINY)
    for i in in_order(n + k):
        x[i] = work[k, i]
    for j in reversed(in_order(k)):
        pivot = values[k] - values[j]
        pivot = pivot if size(pivot) >= least else np.complex128(-least)
        divisor = size(pivot)
        direction = over_real(pivot, divisor)
        part = over_real(times(x[n + j], conjugate(direction)), squared(direction))
        if size(part) > _LARGEST_PART * divisor:
            for i in in_order(n + j):
                x[i] = times(x[i], divisor / size(part))
            divisor = size(part)
        part = over_real(part, divisor)
        for i in any_order(n + j):
            x[i] += times(work[j, i], part)


def _normalize(x: Any, scales: Any, is_real: Any) -> None:
    n, largest, total, bound = len(scales), np.complex128(0), ZERO, ZERO
    for i in in_order(n):
        x[i] = own = times(x[i].real.astype(np.complex128) if is_real else x[i], scales[i])
        bound = max(bound, size(own))
    for i in in_order(n):
        x[i] = own = over_real(x[i], bound)
        total += squared(own)
        largest = own if squared(own) > squared(largest) else largest
    turn = np.complex128(1) if is_real else over_real(conjugate(largest), np.sqrt(squared(largest)))
    factor = times(turn, ONE / np.sqrt(total))
    for i in in_order(n):
        own = times(x[i], factor)
        x[i] = own.real.astype(np.complex128) if is_real or x[i] == largest else own
