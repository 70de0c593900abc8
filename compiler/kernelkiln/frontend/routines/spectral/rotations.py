"""The QR iteration on a tridiagonal or bidiagonal matrix, and its plane rotations.

`d` is the diagonal. `e[i]` joins `d[i - 1]` to `d[i]`, and both ends of `e` are 0.

The rotations of several sweeps are recorded, and then applied to the vectors strip by strip. A
strip stays in the cache meanwhile, and each thread takes its own.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import any_order, in_order, rolled
from kernelkiln.frontend.routines.spectral.elements import (
    DOWN,
    EPSILON,
    NEGLIGIBLE,
    ONE,
    UP,
    ZERO,
    back_to_one,
    blank,
)

STRIP = 32
MOST_SWEEPS = 30
"""For each value, as in LAPACK."""


def rotation(f: Any, g: Any) -> tuple[Any, Any, Any]:
    """The cosine and sine that take (f, g) to (length, 0), and that length."""
    length = divisor = np.sqrt(f * f + g * g)
    if length < 1e-140:
        f, g = f * UP, g * UP
        divisor = np.sqrt(f * f + g * g)
        length = divisor * DOWN
        if divisor == 0:
            f = divisor = ONE
    return f / divisor, g / divisor, length


def identity_in_strips(sides: int, n: Any) -> Any:
    """Element i of vector k on each side is at `[side, i // STRIP, k, i % STRIP]`."""
    strips = blank((sides, (n + STRIP - 1) // STRIP, n, STRIP))
    for side in in_order(sides):
        for strip in in_order(strips.shape[1]):
            for k in in_order(n):
                for lane in any_order(STRIP):
                    strips[side, strip, k, lane] = strip * STRIP + lane == k
    return strips


def copy_vector(target: Any, strips: Any, k: Any, sign: Any = ONE) -> None:
    """From one side. The rest of the target gets zeros."""
    n, square = strips.shape[1], ZERO
    for strip in in_order(len(strips)):
        for lane in any_order(STRIP):
            square += strips[strip, k, lane] * strips[strip, k, lane]
    factor = sign * back_to_one(square)
    for strip in in_order(len(strips)):
        for lane in in_order(min(STRIP, n - strip * STRIP)):
            target[strip * STRIP + lane] = factor * strips[strip, k, lane]
    for i in in_order(n, len(target)):
        target[i] = 0


def diagonalize(d: Any, e: Any, sweep: Callable[..., None], strips: Any) -> Any:
    """Whether it has converged. `strips` is None if no vectors are wanted.

    `sweep(d, e, low, high, record)` takes one step on a block. Unless `record` is None, it gets
    the cosine and sine for the vectors i and i + 1 at `[side, i]`.
    """
    n = len(d)
    if strips is not None:
        records = blank((MOST_SWEEPS, len(strips), n, 2))
        blocks = blank((MOST_SWEEPS, 2), np.int64)
    end = np.int64(n - 1)
    for _ in in_order(n):
        count = np.int64(0)
        for number in in_order(MOST_SWEEPS):
            start, end = _last_block(d, e, end)
            low, high = max(int(start), 0), min(int(end), n - 1)
            if high <= low:
                break
            sweep(d, e, low, high, None if strips is None else records[number])
            e[low] = 0
            if strips is not None:
                blocks[number, 0], blocks[number, 1] = low, high
                count += 1
        if strips is not None:
            _rotate(strips, records, blocks, min(int(count), MOST_SWEEPS))
        if end <= 0:
            break
    return end <= 0


def is_split(d: Any, e: Any, i: Any) -> Any:
    """Whether what joins row i to the one above is too small to matter."""
    return abs(e[i]) <= 2 * EPSILON * (abs(d[i - 1]) + abs(d[i])) + NEGLIGIBLE


def _last_block(d: Any, e: Any, end: Any) -> tuple[Any, Any]:
    """The first and last rows of the lowest block that has not split up, or else 0 and 0."""
    start = np.int64(0)
    for i in reversed(in_order(1, min(int(end) + 1, len(d)))):
        if is_split(d, e, i):
            e[i] = 0
            if i < end:
                start = np.int64(i)
                break
            end = np.int64(i - 1)
    return start, end


def _rotate(strips: Any, records: Any, blocks: Any, count: Any) -> None:
    sides, across, n, _ = strips.shape
    for side in in_order(sides):
        for strip in rolled(across):
            for number in in_order(count):
                low = max(0, min(int(blocks[number, 0]), n - 1))
                high = max(0, min(int(blocks[number, 1]), n - 1))
                for lane in any_order(STRIP):
                    x = strips[side, strip, low, lane]
                    for i in in_order(low, high):
                        c, s = records[number, side, i, 0], records[number, side, i, 1]
                        y = strips[side, strip, i + 1, lane]
                        strips[side, strip, i, lane] = c * x + s * y
                        x = c * y - s * x
                    strips[side, strip, high, lane] = x
