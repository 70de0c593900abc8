"""The functions that NumPy lacks, on ordinary arrays, so that a spec runs without SciPy.

They are for untraced specs and the interpreter. No kernel calls them.
"""

from __future__ import annotations

import math
import statistics
import sys
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

_SERIES_START = 16
"""From here on, `_SERIES_TERMS` terms of an asymptotic series reach f64's precision."""
_SERIES_TERMS = 12
_LARGEST_FACTORIAL = 170


@cache
def bernoulli(n: int) -> Fraction:
    if n == 0:
        return Fraction(1)
    return -sum((math.comb(n + 1, k) * bernoulli(k) for k in range(n)), Fraction()) / (n + 1)


def _on_arrays(function: Callable[..., float]) -> Callable[..., Any]:
    """Compute in f64, and round to the operands' type."""

    def apply(*arrays: Any) -> Any:
        wide = (np.asarray(array, np.float64) for array in arrays)
        return np.vectorize(function, otypes=[np.float64])(*wide).astype(arrays[0].dtype)

    return apply


def _erfinv(y: float) -> float:
    if not abs(y) < 1:
        return y * math.inf if abs(y) == 1 else math.nan
    a = abs(y)
    x = -statistics.NormalDist().inv_cdf((1 - a) / 2) / math.sqrt(2)
    excess = math.erf(x) - a if a < 0.5 else (1 - a) - math.erfc(x)
    return math.copysign(x - excess * math.exp(x * x) * math.sqrt(math.pi) / 2, y)


def _lgamma(x: float) -> float:
    try:
        return math.lgamma(x)
    except (ValueError, OverflowError):
        return math.inf


def _digamma(x: float) -> float:
    if x == 0:
        return -math.copysign(math.inf, x)
    if x < 0 and (x == -math.inf or x == math.floor(x)):
        return math.nan
    if x < 0:
        return _digamma(1 - x) - math.pi / math.tan(math.pi * (x - round(x)))
    terms = []
    while x < _SERIES_START:
        terms.append(-1 / x)
        x += 1
    terms += [-bernoulli(2 * k) / (2 * k) * x ** (-2 * k) for k in range(1, _SERIES_TERMS)]
    return math.fsum([*terms, math.log(x), -0.5 / x])


def _zeta(s: float, q: float, unit: float = 1) -> float:
    """The sum of `((q + k) / unit) ** -s`."""
    if not s >= 1 or math.isnan(q):
        return math.nan
    if s == 1 or (q <= 0 and q == np.floor(q)):
        return math.inf
    if q < 0:
        if s != np.floor(s):
            return math.nan
        # The negative terms are the difference of two sums like this one, but for their sign.
        sign = -1 if s % 2 == 1 else 1
        above, below = (_zeta(s, abs(q - whole), unit) for whole in (np.floor(q), np.ceil(q)))
        return above + sign * below - sign * _zeta(s, 1 - q, unit)
    total = sum(np.power((q + k) / unit, -s) for k in reversed(range(_SERIES_START)))
    end = q + _SERIES_START
    tail, factor = 1 / (s - 1) + 0.5 / end, s / end / end
    for k in range(2, 2 * _SERIES_TERMS, 2):
        tail += bernoulli(k) / math.factorial(k) * factor
        factor *= (s + k - 1) * (s + k) / end / end
    scale = np.power(end / unit, 1 - s) * unit
    return float(total + scale * abs(tail) if scale else total)


def _polygamma(n: float, x: float) -> float:
    if n == 0:
        return _digamma(x)
    if not 0 < n < math.inf or n != math.floor(n):
        return math.nan
    sign, total = 1 if n % 2 else -1, _zeta(n + 1, x)
    if n <= _LARGEST_FACTORIAL and abs(total) >= sys.float_info.min:
        return sign * math.gamma(n + 1) * total
    return sign * _zeta(n + 1, x, unit=math.exp(math.lgamma(n + 1) / (n + 1)))


erf = _on_arrays(math.erf)
erfc = _on_arrays(math.erfc)
erfinv = _on_arrays(_erfinv)
lgamma = _on_arrays(_lgamma)
digamma = _on_arrays(_digamma)
zeta = _on_arrays(_zeta)
polygamma = _on_arrays(_polygamma)
