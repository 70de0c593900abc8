"""Eigenvalues and singular values. A matrix that is not finite fails."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import in_order, rolled
from kernelkiln.frontend.numpy import additions
from kernelkiln.frontend.routines.linalg.scalars import conjugate, is_complex, size
from kernelkiln.frontend.routines.spectral.balancing import isolate
from kernelkiln.frontend.routines.spectral.elements import (
    blank,
    times,
    widened,
    within,
    working_type,
)
from kernelkiln.frontend.routines.spectral.general import eig_of_stack, load_square
from kernelkiln.frontend.routines.spectral.hermitian import eigh_of_stack
from kernelkiln.frontend.routines.spectral.schur import iterate, matrix_in, reduce_to_hessenberg
from kernelkiln.frontend.routines.spectral.singular import svd_of_stack


def syevd(a: Any, lower: bool) -> tuple[Any, Any, Any]:
    values, vectors, failed = eigh_of_stack(a, a.dtype, lower)
    return vectors, values, failed.astype(np.int32)


def gesdd(a: Any, vectors: bool, full: bool, gives_v: bool) -> tuple[Any, ...]:
    u, values, vh, failed = svd_of_stack(a, a.dtype, vectors, full)
    factors = (u, conjugate(vh).mT if gives_v else vh) if vectors else ()
    return values, *factors, failed.astype(np.int32)


def geev(a: Any, left: bool, right: bool) -> tuple[Any, ...]:
    """Gives the values, the left vectors, the right ones and `info`. Unwanted vectors are zeros."""
    count, dtype = len(a), np.result_type(a.dtype, np.complex64)
    # The left vectors are the adjoint's right ones. One stack of both has the code built once.
    both = np.concatenate([a, conjugate(a).mT]) if left else a
    values, vectors, failed = eig_of_stack(both, dtype, left or right)
    lefts = rights = additions.zeros(a.shape, dtype)
    if left:
        lefts = _in_order_of(values[:count], np.conjugate(values[count:]), vectors[count:])
        values, failed = values[:count], failed[:count] | failed[count:]
    if right:
        rights = vectors[:count]
    parts = (values,) if is_complex(a) else (values.real, values.imag)
    return *parts, lefts, rights, failed.astype(np.int32)


def _in_order_of(wanted: Any, values: Any, vectors: Any) -> Any:
    """For each wanted value, the vector of the nearest value that is left."""
    count, n = wanted.shape
    ordered = blank((count, n, n), vectors.dtype)
    for at in rolled(count):
        is_taken = additions.zeros((n,), np.bool_)
        for k in in_order(n):
            best, least = k, np.float64(np.inf)
            for other in in_order(n):
                distance = size(widened(values[at, other]) - wanted[at, k])
                if ~is_taken[other] & (distance < least):
                    best, least = other, distance
            is_taken[best] = True
            for i in in_order(n):
                ordered[at, i, k] = vectors[at, i, best]
    return ordered


def gees(a: Any) -> tuple[Any, ...]:
    """Gives Schur's form, its vectors, the values, how many of those are sorted, and `info`."""
    count, n, _ = a.shape
    t, z, info = blank(a.shape, a.dtype), blank(a.shape, a.dtype), blank(count, np.int32)
    for at in rolled(count):
        work, order = blank((n + 1, 2 * n + 1), working_type(a)), blank(n, np.int64)
        isolate(a[at], order)
        scale, is_finite = load_square(a[at], work, order)
        reduce_to_hessenberg(work, n)
        info[at] = ~(iterate(work, n, whole=True) & is_finite)
        form = matrix_in(work, n)
        for i in in_order(n):
            for j in in_order(n):
                t[at, i, j] = times(form[i, j], 1 / scale)
                z[at, within(int(order[i]), n), j] = work[j, i]
    values = np.diagonal(t, axis1=1, axis2=2)
    parts = (values,) if is_complex(a) else (values, _imaginary_parts(t))
    return t, z, *parts, additions.zeros((count,), np.int32), info


def _imaginary_parts(t: Any) -> Any:
    """Of a real Schur form's values. Each 2 by 2 block has a pair, with the positive one first."""
    below, above = (np.sqrt(abs(np.diagonal(t, offset, 1, 2))) for offset in (-1, 1))
    parts = additions.zeros(t.shape[:2], t.dtype)
    parts[:, :-1] += below * above
    parts[:, 1:] -= below * above
    return parts
