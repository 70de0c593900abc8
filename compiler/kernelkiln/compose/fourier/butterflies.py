"""Transforms of a few points, written out."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import reduce

from kernelkiln.compose.fourier.parts import Parts

WRITTEN_OUT = (8, 4, 2, 3, 5)


def butterfly(x: Sequence[Parts]) -> list[Parts]:
    if len(x) == 1:
        return list(x)
    return _of_odd_length(x) if len(x) % 2 else _from_halves(x)


def _from_halves(x: Sequence[Parts]) -> list[Parts]:
    """For 2, 4 or 8 points."""
    pairs = []
    for k, (even, odd) in enumerate(zip(butterfly(x[::2]), butterfly(x[1::2]), strict=True)):
        eighths = 8 * k // len(x)
        turned = Parts(odd.re + odd.im, odd.im - odd.re) * math.sqrt(0.5) if eighths % 2 else odd
        pairs.append(
            (even + turned, even - turned) if eighths < 2 else even.plus_and_minus_i(turned)[::-1]
        )
    return [pair[half] for half in (0, 1) for pair in pairs]


def _of_odd_length(x: Sequence[Parts]) -> list[Parts]:
    """Points at opposite angles share their products."""
    half = range(1, len(x) // 2 + 1)
    sums, differences = [x[j] + x[-j] for j in half], [x[j] - x[-j] for j in half]
    y = [reduce(operator.add, sums, x[0])] * len(x)
    for k in half:
        cosines, sines = zip(*(_cosine_and_sine(j * k, len(x)) for j in half), strict=True)
        even = reduce(operator.add, map(operator.mul, sums, cosines), x[0])
        odd = reduce(operator.add, map(operator.mul, differences, sines))
        y[-k], y[k] = even.plus_and_minus_i(odd)
    return y


def _cosine_and_sine(k: int, period: int) -> tuple[float, float]:
    """Correctly rounded, which those of a rounded angle are not."""
    k %= period
    cosine, sine = _ON_THE_CIRCLE[period][min(k, period - k) - 1]
    return cosine, sine if 2 * k < period else -sine


_ON_THE_CIRCLE = {
    3: [(-0.5, 0.8660254037844386)],
    5: [(0.30901699437494745, 0.9510565162951535), (-0.8090169943749475, 0.5877852522924731)],
}
