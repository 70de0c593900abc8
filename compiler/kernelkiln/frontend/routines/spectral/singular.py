"""The singular value decomposition of a stack of matrices.

A wide matrix is decomposed as its transpose, so the work array's columns are the longer side.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import any_order, in_order, rolled
from kernelkiln.frontend.routines.linalg.scalars import conjugate
from kernelkiln.frontend.routines.spectral.elements import (
    EPSILON,
    ONE,
    ZERO,
    blank,
    blank_if,
    load_tall,
    one_or_nan,
    place_in_order,
    real_type,
    times,
    within,
    working_type,
)
from kernelkiln.frontend.routines.spectral.jacobi import orthogonalize_small
from kernelkiln.frontend.routines.spectral.qr import factor, form_q, is_small
from kernelkiln.frontend.routines.spectral.reflectors import make_reflector, reflect_all
from kernelkiln.frontend.routines.spectral.rotations import (
    copy_vector,
    diagonalize,
    identity_in_strips,
    rotation,
)


def svd_of_stack(a: Any, dtype: Any, vectors: bool = True, full: bool = False) -> tuple[Any, ...]:
    """Gives U, the values, Vh, and which have failed. Without `vectors`, U and Vh are None.

    A matrix fails, and gets NaNs, if it has a NaN or does not converge. One with an infinity only
    gets NaNs, as in LAPACK.
    """
    count, m, n = a.shape
    short, long, wide = min(m, n), max(m, n), working_type(a)
    s, failed = blank((count, short), real_type(dtype)), blank(count, np.bool_)
    u = blank_if(vectors, (count, m, m if full else short), dtype)
    vh = blank_if(vectors, (count, n if full else short, n), dtype)
    solve = _solve_small if is_small(m, n) else _solve
    for at in rolled(count):
        work, values = blank((short, long), wide), blank(short)
        left = blank_if(vectors, (long if full else short, long), wide)
        right = blank_if(vectors, (short, short), wide)
        scale, largest = load_tall(a[at], work)
        has_converged = solve(work, values, left, right)
        failed[at] = ~has_converged | np.isnan(largest)
        unit = one_or_nan(has_converged & (largest < np.inf))
        for k in in_order(short):
            s[at, k] = values[k] * (unit / scale)
        if vectors:
            _store(u[at], vh[at], left, right, unit)
    return u, s, vh, failed


def _store(u: Any, vh: Any, left: Any, right: Any, unit: Any) -> None:
    is_tall = len(u) >= vh.shape[1]

    def element(k: Any, i: Any, is_left: Any) -> Any:
        if is_left:
            return times(left[within(k, len(left)), within(i, left.shape[1])], unit)
        return times(conjugate(right[within(k, len(right)), within(i, len(right))]), unit)

    for i in in_order(len(u)):
        for k in in_order(u.shape[1]):
            u[i, k] = element(k, i, is_tall)
    for k in in_order(len(vh)):
        for i in in_order(vh.shape[1]):
            vh[k, i] = element(k, i, not is_tall)


def _solve_small(work: Any, values: Any, left: Any, right: Any) -> Any:
    n, m = work.shape
    has_converged = orthogonalize_small(work, values, right)
    for k in in_order(n):
        values[k] = np.sqrt(values[k])
    if left is not None:
        # Dividing the columns by their lengths would not do for those that are 0 or missing.
        tau, diagonal = blank(n, work.dtype), blank(n)
        factor(work, tau, diagonal, n)
        form_q(left, work, tau, n)
        for k in in_order(n):
            for i in in_order(m):
                left[k, i] = times(left[k, i], np.copysign(ONE, diagonal[k]))
    return has_converged


def _solve(work: Any, values: Any, left: Any, right: Any) -> Any:
    n, m = work.shape
    rows, d, e = blank((n, n), work.dtype), blank(n), blank(n + 1)
    left_tau, right_tau = blank(n, work.dtype), blank(max(n - 1, 0), work.dtype)
    _bidiagonalize(work, left_tau, rows, right_tau, d, e)
    strips: Any = None if left is None else identity_in_strips(2, n)
    has_converged = diagonalize(d, e, _sweep, strips)
    for k in in_order(n):
        e[k] = -abs(d[k])
    for k in in_order(n):
        place = place_in_order(e, n, k)
        values[place] = -e[k]
        if left is not None:
            copy_vector(left[place], strips[0], k)
            copy_vector(right[place], strips[1], k, np.copysign(ONE, d[k]))
    if left is not None:
        for k in in_order(n, len(left)):
            for i in in_order(m):
                left[k, i] = i == k
        for side in in_order(2):  # As a loop, it is compiled once.
            own = (left, work, left_tau) if side == 0 else (right, rows, right_tau)
            reflect_all(*own, side)
    return has_converged


def _bidiagonalize(work: Any, left_tau: Any, rows: Any, right_tau: Any, d: Any, e: Any) -> None:
    """Leaves the left reflectors in `work`, and the right ones in `rows`.

    Each step visits a column once. It subtracts the `x u^H` of the last right reflector, applies
    the left one, and adds the column's share to the next `x`. That needs no more of the next right
    reflector than its direction, which is the row's.
    """
    n, m = work.shape
    x, u, product = blank(m, work.dtype), blank(n, work.dtype), blank(m, work.dtype)
    nothing = work.dtype.type(0)
    for i in in_order(m):
        x[i] = 0
    for j in in_order(n):
        u[j] = 0
    e[0] = e[n] = 0
    for k in in_order(n):
        v = work[k]
        for i in any_order(k, m):
            v[i] -= times(x[i], conjugate(u[k]))
            product[i] = 0
        own = make_reflector(v, k)
        left_tau[k], d[k] = own.tau, own.beta
        for j in in_order(k + 1, n):
            total, behind = nothing, conjugate(u[j])
            for i in any_order(k, m):
                element = work[j, i] - times(x[i], behind)
                work[j, i] = element
                total += times(conjugate(v[i]), element)
            total = times(total, conjugate(own.tau))
            rows[k, j] = conjugate(work[j, k] - total)
            weight = rows[k, j] if j > k + 1 else nothing
            for i in any_order(k, m):
                element = work[j, i] - times(total, v[i])
                work[j, i] = element
                product[i] += times(element, weight)
        if k + 1 < n:
            own = make_reflector(rows[k], k + 1)
            right_tau[k], e[k + 1] = own.tau, own.beta
            for i in any_order(k + 1, m):
                rest = times(times(product[i], own.scale), own.factor)
                x[i] = times(own.tau, work[k + 1, i] + rest)
            for j in in_order(k + 1, n):
                u[j] = rows[k, j]


def _sweep(d: Any, e: Any, low: Any, high: Any, record: Any) -> None:
    least = largest = abs(d[low])
    for i in in_order(low, high):
        own = abs(d[i + 1])
        least, largest = min(least, own), max(largest, max(own, abs(e[i + 1])))
    if least <= EPSILON * largest:
        _sweep_without_shift(d, e, low, high, record)
    else:
        _sweep_with_shift(d, e, low, high, record, largest)


def _sweep_with_shift(d: Any, e: Any, low: Any, high: Any, record: Any, largest: Any) -> None:
    """Golub and Kahan's step. The shift is the smaller singular value of the last 2 by 2 block."""
    above, corner, last = abs(d[high - 1]), e[high], abs(d[high])
    twice_larger = np.sqrt((above + last) ** 2 + corner**2) + np.sqrt(
        (above - last) ** 2 + corner**2
    )
    shift, top = 2 * above * last / twice_larger, abs(d[low])
    pivot, bulge = (top - shift) * ((top + shift) / largest), e[low + 1] * (d[low] / largest)
    own, beside = d[low], e[low + 1]
    for i in in_order(low, high):
        c, s, e[i] = rotation(pivot, bulge)
        if record is not None:
            record[1, i, 0], record[1, i, 1] = c, s
        pivot, beside = c * own + s * beside, c * beside - s * own
        bulge, own = s * d[i + 1], c * d[i + 1]
        c, s, d[i] = rotation(pivot, bulge)
        if record is not None:
            record[0, i, 0], record[0, i, 1] = c, s
        pivot, own = c * beside + s * own, c * own - s * beside
        bulge, beside = s * e[i + 2], c * e[i + 2]
    d[high], e[high] = own, pivot


def _sweep_without_shift(d: Any, e: Any, low: Any, high: Any, record: Any) -> None:
    """Demmel and Kahan's step, which moves a tiny or zero value to the end, where it splits off."""
    c, left_c, left_s = ONE, ONE, ZERO
    for i in in_order(low, high):
        c, s, length = rotation(d[i] * c, e[i + 1])
        e[i] = left_s * length
        left_c, left_s, d[i] = rotation(left_c * length, d[i + 1] * s)
        if record is not None:
            record[0, i, 0], record[0, i, 1] = left_c, left_s
            record[1, i, 0], record[1, i, 1] = c, s
    last = d[high] * c
    d[high], e[high] = last * left_c, last * left_s
