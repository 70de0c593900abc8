"""Factorisations that keep Householder's reflectors where they have made zeros."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import any_order, in_order, rolled
from kernelkiln.frontend.numpy import additions
from kernelkiln.frontend.routines.linalg.scalars import conjugate
from kernelkiln.frontend.routines.spectral.elements import (
    ZERO,
    blank,
    magnitude,
    real_type,
    scale_for,
    squared,
    times,
    working_type,
)
from kernelkiln.frontend.routines.spectral.hermitian import tridiagonalize
from kernelkiln.frontend.routines.spectral.qr import q_of_stack, qr_of_stack, transpose_into
from kernelkiln.frontend.routines.spectral.reflectors import make_reflector, reflect


def geqrf(a: Any) -> tuple[Any, Any]:
    return qr_of_stack(a, a.dtype)[1:]


def orgqr(packed: Any, tau: Any) -> Any:
    return q_of_stack(packed, tau, packed.shape[2])


def ormqr(c: Any, packed: Any, tau: Any, left: bool, adjoint: bool) -> Any:
    """`c` times Q or its adjoint, from either side."""
    count, total = tau.shape
    length, wide = packed.shape[1], working_type(c)
    # A row times Q is the adjoint of Q's adjoint times a column.
    vectors, is_forward = (c.mT if left else conjugate(c)).astype(wide).copy(), adjoint == left
    for at in rolled(count):
        v = blank(length, wide)
        for step in in_order(total):
            k = step if is_forward else total - 1 - step
            for i in in_order(k + 1, length):
                v[i] = packed[at, i, k]
            v[k], own = 1, tau[at, k].astype(wide)
            for j in in_order(vectors.shape[1]):
                reflect(vectors[at, j], v, k, conjugate(own) if is_forward else own)
    return (vectors.mT if left else conjugate(vectors)).astype(c.dtype)


def geqp3(a: Any, marks: Any) -> tuple[Any, Any, Any]:
    """QR that takes the longest remaining column next, after those whose mark is not 0."""
    count, m, n = a.shape
    total, wide = min(m, n), working_type(a)
    packed, tau = blank(a.shape, a.dtype), blank((count, total), a.dtype)
    order = blank((count, n), np.int32)
    scales = scale_for(np.max(magnitude(a), axis=(1, 2), initial=0).astype(np.float64))
    for at in rolled(count):
        work, origin = blank((n, m), wide), blank(n, np.int64)
        transpose_into(work, a[at])
        for j in in_order(n):
            origin[j] = j
        for k in in_order(total):
            best, longest = k, -np.float64(1)
            for j in in_order(k, n):
                length = ZERO
                for i in any_order(k, m):
                    length += squared(times(work[j, i], scales[at]))
                length = np.float64(np.inf) if marks[at, origin[j]] != 0 else length
                if length > longest:
                    best, longest = j, length
            origin[k], origin[best] = origin[best], origin[k]
            for i in in_order(m):
                work[k, i], work[best, i] = work[best, i], work[k, i]
            own = make_reflector(work[k], k)
            for j in in_order(k + 1, n):
                reflect(work[j], work[k], k, conjugate(own.tau))
            tau[at, k], work[k, k] = own.tau, own.beta
        transpose_into(packed[at], work)
        for j in in_order(n):
            order[at, j] = origin[j] + 1
    return packed, order, tau


def sytrd(a: Any, lower: bool) -> tuple[Any, ...]:
    """Gives the matrix with its reflectors, the two diagonals, `tau` and `info`."""
    # The upper triangle is reduced from its end, so it is the lower one of the reversed matrix.
    step = 1 if lower else -1
    a, (count, n, _), wide = a[:, ::step, ::step], a.shape, working_type(a)
    fewer, real = max(n - 1, 0), real_type(a.dtype)
    packed, taus = a.copy(), blank((count, fewer), a.dtype)
    diagonals, besides = blank((count, n), real), blank((count, fewer), real)
    for at in rolled(count):
        work, tau, d, e = blank((n, n), wide), blank(fewer, wide), blank(n), blank(n + 1)
        transpose_into(work, a[at])
        tridiagonalize(work, tau, d, e)
        for k in in_order(n):
            packed[at, k, k] = diagonals[at, k] = d[k]
        for k in in_order(fewer):
            packed[at, k + 1, k] = besides[at, k] = e[k + 1]
            taus[at, k] = tau[k]
            for i in in_order(k + 2, n):
                packed[at, i, k] = work[k, i]
    lists = (own[:, ::step] for own in (diagonals, besides, taus))
    return packed[:, ::step, ::step], *lists, additions.zeros((count,), np.int32)


def gehrd(a: Any) -> tuple[Any, Any, Any]:
    """Hessenberg's form with its reflectors, `tau` and `info`."""
    (count, n, _), wide = a.shape, working_type(a)
    fewer = max(n - 1, 0)
    packed, tau = blank(a.shape, a.dtype), blank((count, fewer), a.dtype)
    for at in rolled(count):
        work, product = blank((n, n), wide), blank(n, wide)
        transpose_into(work, a[at])
        for k in in_order(fewer):
            v = work[k]
            own = make_reflector(v, k + 1)
            for i in in_order(n):
                product[i] = 0
            for j in in_order(k + 1, n):
                for i in any_order(n):
                    product[i] += work[j, i] * v[j]
            for j in in_order(k + 1, n):
                weight = own.tau * conjugate(v[j])
                for i in any_order(n):
                    work[j, i] -= product[i] * weight
                reflect(work[j], v, k + 1, conjugate(own.tau))
            tau[at, k], v[k + 1] = own.tau, own.beta
        transpose_into(packed[at], work)
    return packed, tau, additions.zeros((count,), np.int32)
