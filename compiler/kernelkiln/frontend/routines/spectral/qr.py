"""The QR factorisation of a stack of matrices, in two steps as in LAPACK."""

from __future__ import annotations

from typing import Any

from kernelkiln.frontend.flow.routines import in_order, rolled
from kernelkiln.frontend.routines.linalg.scalars import conjugate
from kernelkiln.frontend.routines.spectral.elements import (
    blank,
    blank_if,
    set_identity,
    widened,
    working_type,
)
from kernelkiln.frontend.routines.spectral.reflectors import (
    BLOCK,
    as_block,
    make_reflector,
    reflect,
    reflect_all,
)

_SMALL = 8


def is_small(*extents: Any) -> bool:
    """Such matrices have code without matrix products, which runs across a batch in lanes."""
    return all(isinstance(n, int) and 0 < n <= _SMALL for n in extents)


def is_few(extent: Any) -> bool:
    """So few reflectors are applied one by one."""
    return isinstance(extent, int) and extent <= BLOCK


def factor_panel(work: Any, tau: Any, diagonal: Any, first: Any, last: Any, reach: Any) -> None:
    """Makes the reflectors of some columns, and applies them to those before `reach`."""
    for k in in_order(first, last):
        own = make_reflector(work[k], k)
        tau[k], diagonal[k] = own.tau, own.beta
        for j in in_order(k + 1, reach):
            reflect(work[j], work[k], k, conjugate(own.tau))


def factor(work: Any, tau: Any, diagonal: Any, width: Any) -> None:
    """Leaves the reflectors of the first `width` columns, and R apart from its diagonal."""
    n, m = work.shape
    total = len(tau)
    if is_few(m) or is_few(width):
        factor_panel(work, tau, diagonal, 0, total, n)
        return
    for block in in_order((total + BLOCK - 1) // BLOCK):
        first = block * BLOCK
        last = min(first + BLOCK, total)
        reach = n if n - first <= 2 * BLOCK else last
        factor_panel(work, tau, diagonal, first, last, reach)
        if reach < n:
            v, w = as_block(work, tau, first, 0)
            rest = work[reach:, first:]
            rest -= rest @ conjugate(w).T @ v


def form_q(columns: Any, vectors: Any, tau: Any, width: Any) -> None:
    set_identity(columns)
    if is_few(columns.shape[1]) or is_few(width):
        for k in reversed(in_order(len(tau))):
            for j in in_order(k, len(columns)):
                reflect(columns[j], vectors[k], k, tau[k])
    else:
        reflect_all(columns, vectors, tau, is_identity=True)


def transpose_into(target: Any, source: Any) -> None:
    """A matrix that is not in the cache is walked in strips, to use each line that is loaded."""
    m, n = target.shape
    for strip in in_order((m + 7) // 8):
        for j in in_order(n):
            for i in in_order(8 * strip, min(8 * strip + 8, m)):
                target[i, j] = source[j, i]


def qr_of_stack(a: Any, dtype: Any, columns: Any = None, rows: Any = None) -> tuple[Any, Any, Any]:
    """Gives so many `columns` of Q, or None; so many `rows` of R; and `tau`.

    Without `rows`, R comes with the reflectors below it, as from LAPACK's geqrf.
    """
    count, m, n = a.shape
    total, wide = min(m, n), working_type(a)
    q = blank_if(columns is not None, (count, m, columns), dtype)
    r, taus = blank((count, m if rows is None else rows, n), dtype), blank((count, total), dtype)
    for at in rolled(count):
        work, tau, diagonal = blank((n, m), wide), blank(total, wide), blank(total)
        transpose_into(work, a[at])
        factor(work, tau, diagonal, n)
        for i in in_order(r.shape[1]):
            for j in in_order(n):
                r[at, i, j] = work[j, i] if rows is None or j > i else wide(0)
        for k in in_order(total):
            r[at, k, k], taus[at, k] = diagonal[k], tau[k]
        if q is not None:
            formed = blank((columns, m), wide)
            form_q(formed, work, tau, n)
            transpose_into(q[at], formed)
    return q, r, taus


def q_of_stack(packed: Any, taus: Any, columns: Any) -> Any:
    """So many `columns` of the product of the reflectors, as from LAPACK's orgqr."""
    count, m, _ = packed.shape
    total, wide = taus.shape[1], working_type(packed)
    q = blank((count, m, columns), packed.dtype)
    for at in rolled(count):
        vectors, tau = blank((total, m), wide), blank(total, wide)
        for k in in_order(total):
            tau[k] = taus[at, k]
            for i in in_order(k, m):
                vectors[k, i] = widened(packed[at, i, k]) if i > k else wide(1)
        formed = blank((columns, m), wide)
        form_q(formed, vectors, tau, total)
        transpose_into(q[at], formed)
    return q
