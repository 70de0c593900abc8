"""The rules that choose a histogram's bins, each of which gives their width."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from kernelkiln.frontend.numpy.intrinsics import refuse_if

_CountsIn = Callable[[Any], Any]
"""Gives the histogram with that many bins."""


def count_by(rule: str, x: Any, span: Any, counts_in: _CountsIn) -> Any:
    """How many bins cover a span."""
    if rule not in _RULES:
        raise ValueError(f"{rule!r} is no rule for the bins of a histogram")
    count = 1
    if len(x) > 0:
        is_integer = x.dtype.kind in "iu"
        reach = (x.max().astype(np.uint64) - x.min().astype(np.uint64)) if is_integer else np.ptp(x)
        width = _RULES[rule](x, reach, counts_in)
        width = np.where((width > 0) & (width < 1), 1, width)[()] if is_integer else width
        needed = np.where(width == 0, 1, np.ceil(span / width))
        refuse_if(~(needed < 2.0**60), "there are too many bins for the range of the data")
        count = int(needed)
    return count


def _square_root(x: Any, reach: Any, counts_in: _CountsIn) -> Any:
    return reach / np.sqrt(len(x))


def _sturges(x: Any, reach: Any, counts_in: _CountsIn) -> Any:
    return reach / (np.log2(len(x)) + 1)


def _rice(x: Any, reach: Any, counts_in: _CountsIn) -> Any:
    return reach / (2 * len(x) ** (1 / 3))


def _scott(x: Any, reach: Any, counts_in: _CountsIn) -> Any:
    return (24 * np.pi**0.5 / len(x)) ** (1 / 3) * x.std()


def _freedman_diaconis(x: Any, reach: Any, counts_in: _CountsIn) -> Any:
    lower, upper = np.percentile(x, [25, 75])
    return 2 * (upper - lower) * len(x) ** (-1 / 3)


def _doane(x: Any, reach: Any, counts_in: _CountsIn) -> Any:
    n, spread = np.float64(len(x)), x.std()
    skew = np.mean(((x - x.mean()) / spread) ** 3)
    usual_skew = np.sqrt(6 * (n - 2) / ((n + 1) * (n + 3)))
    width = reach / (1 + np.log2(n) + np.log2(1 + abs(skew) / usual_skew))
    return np.where((n > 2) & (spread > 0), width, 0)[()]


def _stone(x: Any, reach: Any, counts_in: _CountsIn) -> Any:
    """The least estimate of the squared error, by leaving one out."""
    n, best, least = len(x), 1, np.float64(np.inf)
    for count in range(1, max(100, int(np.sqrt(n))) + 1):
        shares = counts_in(count) / n
        risk = (2 - (n + 1) * (shares * shares).sum()) / (reach / count)
        if risk < least:
            best, least = count, risk
    return reach / best


def _automatic(x: Any, reach: Any, counts_in: _CountsIn) -> Any:
    robust = np.maximum(
        _freedman_diaconis(x, reach, counts_in), _square_root(x, reach, counts_in) / 2
    )
    return np.minimum(robust, _sturges(x, reach, counts_in))


_RULES = {
    "auto": _automatic, "doane": _doane, "fd": _freedman_diaconis, "rice": _rice, "scott": _scott,
    "sqrt": _square_root, "stone": _stone, "sturges": _sturges,
}  # fmt: skip
