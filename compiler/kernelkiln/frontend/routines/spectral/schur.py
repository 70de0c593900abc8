"""The Schur form of one general matrix: Hessenberg's form, and then Francis's QR iteration.

Row j of the work array holds column j of the Schur vectors, if they are wanted, and then column j
of the matrix. A reflector from the right thus treats both in one loop. The matrix has a spare row
and a spare column of zeros, so that the last reflector of a sweep is as long as the others.

The shifts and the tests are those that LAPACK documents, so the values mostly come in its order.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import any_order, in_order, unrolled
from kernelkiln.frontend.routines.linalg.scalars import (
    conjugate,
    divider,
    is_complex,
    over_real,
    size,
)
from kernelkiln.frontend.routines.spectral.elements import (
    EPSILON,
    blank,
    times,
    within,
)
from kernelkiln.frontend.routines.spectral.reflectors import make_reflector, reflect

TINY = 1e-290


def matrix_in(work: Any, n: Any) -> Any:
    """A view, with the spare row and column, whose indices are a row and a column."""
    return work[:, work.shape[1] - n - 1 :].T


def reduce_to_hessenberg(work: Any, n: Any) -> None:
    offset = work.shape[1] - n - 1
    h = matrix_in(work, n)
    v, product = blank(n + 1, work.dtype), blank(offset + n, work.dtype)
    for k in in_order(n - 1):
        for i in in_order(k + 1, n + 1):
            v[i], h[i, k] = h[i, k], 0
        own = make_reflector(v, k + 1)
        h[k + 1, k] = own.beta
        for i in in_order(offset + n):
            product[i] = 0
        for j in in_order(k + 1, n):
            weight = times(own.tau, v[j])
            for i in any_order(offset + n):
                product[i] += times(work[j, i], weight)
        for j in in_order(k + 1, n):
            weight = conjugate(v[j])
            for i in any_order(offset + n):
                work[j, i] -= times(product[i], weight)
            reflect(h[:, j], v, k + 1, conjugate(own.tau))


def iterate(work: Any, n: Any, *, whole: bool) -> Any:
    """Takes a Hessenberg matrix to Schur's form, and tells whether it has converged.

    A real matrix keeps a 2 by 2 block, with equal elements on its diagonal, for each complex pair.
    Unless the `whole` form is wanted, only these blocks and the diagonal are right.
    """
    h = matrix_in(work, n)
    length = 2 if is_complex(h) else 3
    v = blank(length, work.dtype)
    end, tries = np.int64(n - 1), np.int64(0)
    for _ in in_order(60 * n + 300):
        if end <= 0:
            break
        high = within(int(end), n)
        low = within(int(_start_of_block(h, high)), n)
        if low >= high or (low + 1 == high and not is_complex(h) and _is_pair(h, low)):
            end, tries = np.int64(low - 1), np.int64(0)
        else:
            tries += 1
            splits = _start_sweep(h, low, high, tries, v)
            for k in in_order(low, high):
                if k > low:
                    for i in unrolled(0, length):
                        v[i], h[k + i, k - 1] = h[k + i, k - 1], 0
                own = make_reflector(v, 0)
                if k > low:
                    h[k, k - 1] = own.beta
                reflect_both_sides(work, n, k, v, own.tau, *((0, n) if whole else (low, high + 1)))
            if not is_complex(h) and low + 1 == high:
                if splits:
                    h[high, low] = 0
                else:
                    h[low, low] = h[high, high] = (h[low, low] + h[high, high]) / 2
    return end <= 0


def reflect_both_sides(work: Any, n: Any, k: Any, v: Any, tau: Any, start: Any, stop: Any) -> None:
    """A short reflector on the rows and columns from `k`, within the block from `start`."""
    h, offset = matrix_in(work, n), work.shape[1] - n - 1
    parts = [v[i] for i in unrolled(1, len(v))]
    left, left_tau = [conjugate(part) for part in parts], conjugate(tau)
    for j in in_order(k, stop):
        _reflect_short(h[:, j], k, left, left_tau)
    for i in any_order(start, offset + min(k + len(v) + 1, stop)):
        _reflect_short(work[:, i], k, parts, tau)


def _reflect_short(line: Any, k: Any, weights: list[Any], tau: Any) -> None:
    """The weight of the first element is 1."""
    total = head = line[k]
    rest = [line[k + 1 + i] for i in unrolled(0, len(weights))]
    for i in unrolled(0, len(weights)):
        total += times(rest[i], weights[i])
    total = times(total, tau)
    line[k] = head - total
    for i in unrolled(0, len(weights)):
        line[k + 1 + i] = rest[i] - times(total, conjugate(weights[i]))


def _start_of_block(h: Any, high: Any) -> Any:
    start = np.int64(0)
    for k in reversed(in_order(1, high + 1)):
        if _is_negligible(h, k):
            h[k, k - 1], start = 0, np.int64(k)
            break
    return start


def _is_negligible(h: Any, k: Any) -> Any:
    """Ahues and Tisseur's test of `h[k, k - 1]`, which keeps small eigenvalues accurate."""
    below, last = size(h[k, k - 1]), size(h[k, k])
    around = size(h[k - 1, k - 1]) + last
    if around == 0:
        around = size(h[k + 1, k]) + (size(h[k - 1, k - 2]) if k > 1 else 0)
    is_negligible = below <= TINY
    if below <= 2 * EPSILON * around:
        above, gap = size(h[k - 1, k]), size(h[k - 1, k - 1] - h[k, k])
        scale = max(below, above) + max(last, gap)
        allowed = 2 * EPSILON * min(last, gap) * (max(last, gap) / scale)
        is_negligible |= min(below, above) * (max(below, above) / scale) <= allowed + TINY
    return is_negligible


def _is_pair(h: Any, k: Any) -> Any:
    has_two_signs = np.sign(h[k, k + 1]) * np.sign(h[k + 1, k]) < 0
    return has_two_signs & (h[k, k] == h[k + 1, k + 1])


def _start_sweep(h: Any, low: Any, high: Any, tries: Any, v: Any) -> Any:
    """Puts the vector for the first reflector in `v`.

    For a real 2 by 2 block, it tells whether that will make it triangular.
    """
    before = max(high - 1, 0)
    a, b, c, d = h[before, before], h[before, high], h[high, before], h[high, high]
    if tries % 10 == 0 and (is_complex(h) or low < before):
        # Shifts that have nothing to do with the last ones break a cycle.
        k = max(high - 2, 0) if tries % 20 == 0 else low
        own = (size(h[k + 1, k]) + size(h[within(k + 2, len(h)), k + 1])).astype(h.dtype)
        a = d = (d if tries % 20 == 0 else h[low, low]) + 0.75 * own
        b, c = -0.4375 * own, own
    half = times(a - d, np.float64(0.5))
    scale = size(half) + size(b) + size(c)
    p, product = over_real(half, scale), times(over_real(b, scale), over_real(c, scale))
    discriminant = times(p, p) + product
    if is_complex(h):
        root = np.sqrt(discriminant)
        far = p + (root if times(conjugate(p), root).real >= 0 else -root)
        shift = d - times(divider(far)(product), scale) if size(far) != 0 else d
        v[0], v[1] = h[low, low] - shift, h[low + 1, low]
        return False
    root = np.sqrt(abs(discriminant))
    far = p + np.copysign(root, p)
    if low < before:
        if discriminant >= 0:  # The nearer of two real shifts serves twice.
            _double_shift(h, low, d - product / far * scale if far != 0 else d, 0.0, v)
        else:
            _double_shift(h, low, d + half, root * scale, v)
    elif discriminant >= 0:
        v[0], v[1], v[2] = far, c / scale, 0
    else:  # This direction makes the diagonal's elements equal.
        both = (b + c) / scale
        v[0], v[1], v[2] = both + np.copysign(np.hypot(both, 2 * p), both), -2 * p, 0
    return discriminant >= 0


def _double_shift(h: Any, k: Any, real: Any, imag: Any, v: Any) -> None:
    """The direction of the first column of `(H - s)(H - conj(s))`."""
    first, below = h[k, k] - real, h[k + 1, k]
    scale = abs(first) + imag + abs(below)
    below /= scale
    v[0] = below * h[k, k + 1] + first * (first / scale) + imag * (imag / scale)
    v[1] = below * (first + (h[k + 1, k + 1] - real))
    v[2] = below * h[within(k + 2, len(h)), k + 1]
