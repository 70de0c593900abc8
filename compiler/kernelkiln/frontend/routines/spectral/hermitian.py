"""Eigenvalues and eigenvectors of a stack of symmetric or Hermitian matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import any_order, in_bounds, in_order, rolled
from kernelkiln.frontend.routines.linalg.scalars import conjugate, pick
from kernelkiln.frontend.routines.spectral.elements import (
    ONE,
    YES,
    ZERO,
    blank,
    blank_if,
    load_hermitian,
    one_or_nan,
    place_in_order,
    real_type,
    set_identity,
    times,
    working_type,
)
from kernelkiln.frontend.routines.spectral.qr import is_small, transpose_into
from kernelkiln.frontend.routines.spectral.reflectors import make_reflector, reflect, reflect_all
from kernelkiln.frontend.routines.spectral.rotations import (
    MOST_SWEEPS,
    copy_vector,
    diagonalize,
    identity_in_strips,
    is_split,
    rotation,
)


def eigh_of_stack(a: Any, dtype: Any, lower: bool = True, vectors: bool = True) -> tuple[Any, ...]:
    """Gives the values, the vectors or None, and which have failed.

    A matrix fails, and gets NaNs, if it is not finite or does not converge.
    """
    count, n, _ = a.shape
    w, failed = blank((count, n), real_type(dtype)), blank(count, np.bool_)
    v = blank_if(vectors, (count, n, n), dtype)
    solve = _solve_small if is_small(n) else _solve
    for at in rolled(count):
        failed[at] = ~solve(a[at], lower, w[at], v[at] if vectors else None)
        if n == 1:  # Even if it is not finite.
            w[at, 0] = a[at, 0, 0].real
            if vectors:
                v[at, 0, 0] = 1
    return w, v, failed


@in_bounds
def _solve_small(a: Any, lower: bool, w: Any, v: Any) -> Any:
    n = len(a)
    work, tau, d, e, scale, is_finite = _reduced(a, lower)
    columns = blank_if(v is not None, (n, n), work.dtype)
    if v is not None:
        set_identity(columns)
        for k in reversed(in_order(n - 1)):
            for j in in_order(k + 1, n):
                reflect(columns[j], work[k], k + 1, tau[k])
    is_valid = _diagonalize_in_lanes(d, e, columns) & is_finite
    unit = one_or_nan(is_valid)
    for k in in_order(n):
        place = place_in_order(d, n, k)
        w[place] = d[k] * (unit / scale)
        if v is not None:
            for i in in_order(n):
                v[i, place] = times(columns[k, i], unit)
    return is_valid


def _diagonalize_in_lanes(d: Any, e: Any, columns: Any) -> Any:
    """No index depends on the data, so the matrices of a batch can share the lanes of vectors."""
    n, has_converged = len(d), YES
    record = blank_if(columns is not None, (1, n, 2), np.float64)
    for high in reversed(in_order(1, n)):
        for _ in in_order(MOST_SWEEPS):
            low = np.int64(0)
            for i in in_order(1, high + 1):
                low = pick(is_split(d, e, i), i, low)
            if low == high:
                break
            _sweep(d, e, 0, high, record, low)
            if columns is not None:
                for i in in_order(high):
                    if i >= low:
                        _rotate(columns, i, record[0, i, 0], record[0, i, 1])
        has_converged &= is_split(d, e, high)
    return has_converged


def _rotate(columns: Any, k: Any, c: Any, s: Any) -> None:
    for i in in_order(len(columns)):
        x, y = columns[k, i], columns[k + 1, i]
        columns[k, i], columns[k + 1, i] = times(x, c) + times(y, s), times(y, c) - times(x, s)


def _reduced(a: Any, lower: bool) -> tuple[Any, ...]:
    """The reflectors and their `tau`, both diagonals, the scale, and whether all is finite."""
    n, wide = len(a), working_type(a)
    work, tau, d, e = blank((n, n), wide), blank(max(n - 1, 0), wide), blank(n), blank(n + 1)
    scale, largest = load_hermitian(a, work, lower)
    tridiagonalize(work, tau, d, e)
    return work, tau, d, e, scale, largest < np.inf


def _solve(a: Any, lower: bool, w: Any, v: Any) -> Any:
    n, wide = len(a), working_type(a)
    work, tau, d, e, scale, is_finite = _reduced(a, lower)
    strips: Any = None if v is None else identity_in_strips(1, n)
    is_valid = diagonalize(d, e, _sweep, strips) & is_finite
    unit = one_or_nan(is_valid)
    columns = blank_if(v is not None, (n, n), wide)
    for k in in_order(n):
        place = place_in_order(d, n, k)
        w[place] = d[k] * (unit / scale)
        if v is not None:
            copy_vector(columns[place], strips[0], k, unit)
    if v is not None:
        reflect_all(columns, work, tau, 1)
        transpose_into(v, columns)
    return is_valid


def tridiagonalize(work: Any, tau: Any, d: Any, e: Any) -> None:
    """Leaves reflectors in place of the lower triangle, as LAPACK's sytrd does.

    Each subtracts `v w^H + w v^H` from the rest. That is put off until the next one multiplies the
    rest by its own vector, so each step makes one pass over it.
    """
    n = len(work)
    v, w, product = blank(n, work.dtype), blank(n, work.dtype), blank(n, work.dtype)
    for i in in_order(n):
        v[i] = w[i] = 0
    e[0] = e[n] = 0
    for k in in_order(n):
        u = work[k]
        for i in any_order(k, n):
            u[i] -= times(v[i], conjugate(w[k])) + times(w[i], conjugate(v[k]))
            product[i] = 0
        d[k] = u[k].real
        if k + 1 < n:
            own = make_reflector(u, k + 1)
            tau[k], e[k + 1] = own.tau, own.beta
            along = ZERO
            for j in in_order(k + 1, n):
                by_v, by_w, weight = conjugate(w[j]), conjugate(v[j]), u[j]
                diagonal = work[j, j].real - 2 * times(v[j], by_v).real
                work[j, j] = diagonal
                total = product[j] + times(weight, diagonal)
                for i in any_order(j + 1, n):
                    x = work[j, i] - (times(v[i], by_v) + times(w[i], by_w))
                    work[j, i] = x
                    total += times(conjugate(x), u[i])
                    product[i] += times(x, weight)
                product[j] = total
                along += times(conjugate(weight), total).real
            half = times(conjugate(own.tau), along / 2)
            for i in any_order(k + 1, n):
                v[i], w[i] = u[i], times(own.tau, product[i] - times(half, u[i]))


def _sweep(d: Any, e: Any, first: Any, high: Any, record: Any, low: Any = None) -> None:
    """An implicit QR step, with Wilkinson's shift. It passes over any rows before `low`."""
    low = first if low is None else low
    half, corner = (d[high - 1] - d[high]) / 2, e[high]
    shift = d[high] - corner * corner / (half + np.copysign(np.sqrt(half**2 + corner**2), half))
    c, s, moved, pivot = ONE, ONE, ZERO, ZERO
    for i in in_order(first, high):
        if i >= low:
            bulge, beside = s * e[i + 1], c * e[i + 1]
            c, s, length = rotation(pick(i == low, d[i] - shift, pivot), bulge)
            own, e[i] = d[i] - moved, pick(i == low, 0, length)
            mixed = (d[i + 1] - own) * s + 2 * beside * c
            moved = s * mixed
            d[i], pivot = own + moved, c * mixed - beside
            if record is not None:
                record[0, i, 0], record[0, i, 1] = c, s
    d[high] -= moved
    e[high] = pivot
