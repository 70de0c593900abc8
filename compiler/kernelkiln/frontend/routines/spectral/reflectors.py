"""Householder reflectors `H = I - tau v v^H`, with LAPACK's signs.

Reflector k of a sequence lies in row k of an array, from its leading 1 onwards.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from kernelkiln.frontend.flow.routines import any_order, in_order
from kernelkiln.frontend.routines.linalg.scalars import conjugate, is_complex, pick
from kernelkiln.frontend.routines.spectral.elements import (
    DOWN,
    ONE,
    UP,
    ZERO,
    blank,
    squared,
    times,
)

BLOCK = 32
"""So many reflectors are applied by one pair of matrix products."""


class Reflector(NamedTuple):
    tau: Any
    beta: Any
    """The one element that it leaves, which is real."""
    scale: Any
    factor: Any
    """After its leading 1, `v` is `x * scale * factor`. The product of the two may overflow."""


def make_reflector(x: Any, start: Any) -> Reflector:
    """Replaces `x[start:]` by the `v` for which `H^H x` has nothing after its first element."""
    head, tail, scale = x[start], ZERO, ONE
    for i in any_order(start + 1, len(x)):
        tail += squared(x[i])
    total = tail + squared(head)
    has_work = tail != 0
    if (tail < 1e-280) | (total > 1e300):
        scale = DOWN if total > 1e300 else UP if total < 1e-280 else ONE
        tail = ZERO
        for i in in_order(start + 1, len(x)):
            tail += squared(times(x[i], scale))
            has_work |= x[i] != 0
    if is_complex(x):
        has_work |= head.imag != 0
    alpha, nothing = times(head, scale), x.dtype.type(0)
    beta = -np.copysign(np.sqrt(squared(alpha) + tail), alpha.real)
    excess = alpha - beta
    if is_complex(x):
        tau, factor = times(excess, -1 / beta), times(conjugate(excess), 1 / squared(excess))
    else:
        tau, factor = -excess / beta, 1 / excess
    factor = pick(has_work, factor, nothing)
    for i in any_order(start + 1, len(x)):
        x[i] = times(times(x[i], scale), factor)
    x[start] = 1
    tau, beta = pick(has_work, tau, nothing), pick(has_work, beta / scale, head.real)
    return Reflector(tau, beta, scale, factor)


def reflect(x: Any, v: Any, start: Any, tau: Any) -> None:
    """Replaces `x[start:]` by `H x`."""
    total = x.dtype.type(0)
    for i in any_order(start, len(x)):
        total += times(conjugate(v[i]), x[i])
    total = times(total, tau)
    for i in any_order(start, len(x)):
        x[i] -= times(total, v[i])


def as_block(vectors: Any, tau: Any, first: Any, offset: int) -> tuple[Any, Any]:
    """`v` and `w`, such that the product of a block of reflectors is `I - w.T @ v.conj()`.

    Both start at the leading 1 of the first. That of reflector k is its element `k + offset`.
    """
    taus = tau[first:][:BLOCK]
    block = vectors[first:, first + offset :]
    count, length = min(len(taus), len(block)), block.shape[1]
    v, w = blank((count, length), vectors.dtype), blank((count, length), vectors.dtype)
    for k in in_order(count):
        own = taus[k]
        for i in any_order(length):
            x = pick(i >= k, block[k, i], 0)
            v[k, i], w[k, i] = x, times(own, x)
        for earlier in reversed(in_order(k)):
            reflect(w[k], v[earlier], 0, taus[earlier])
    return v, w


def reflect_all(
    columns: Any, vectors: Any, tau: Any, offset: int = 0, *, is_identity: bool = False
) -> None:
    """Multiplies each of the `columns` by the product of all the reflectors, first to last."""
    for block in reversed(in_order((len(tau) + BLOCK - 1) // BLOCK)):
        first = block * BLOCK
        v, w = as_block(vectors, tau, first, offset)
        part = columns[first + offset if is_identity else 0 :, first + offset :]
        part -= part @ conjugate(v).T @ w
