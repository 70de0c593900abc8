"""Results whose size depends on the data, searches and histograms."""

from __future__ import annotations

from typing import Any

import numpy as np

import kernelkiln as kk
from benchmarks.library.case import Arguments, Case, Group

SEARCHES = Group("Masks and searches", each=2)
_MILLION = 1_000_000


@kk.kernel("f64[n], bool[n]")
def masked(x: Any, mask: Any) -> Any:
    return x[mask]


@kk.kernel("f64[m], f64[n]")
def searchsorted(table: Any, x: Any) -> Any:
    return np.searchsorted(table, x)


@kk.kernel("f64[n]")
def histogram(x: Any) -> Any:
    return np.histogram(x, 100)


@kk.kernel("f64[n], f64[m], f64[m]")
def interp(x: Any, known_x: Any, known_y: Any) -> Any:
    return np.interp(x, known_x, known_y)


def _masked(share: float) -> Case:
    def make(rng: np.random.Generator) -> Arguments:
        return rng.random(_MILLION), rng.random(_MILLION) < share

    return Case(SEARCHES, masked, f"{share:.0%} of 1M", make)


def _searched(length: int) -> Case:
    def make(rng: np.random.Generator) -> Arguments:
        return np.sort(rng.random(length)), rng.random(_MILLION // 10)

    return Case(SEARCHES, searchsorted, f"100K in {length:,}", make)


def _interpolated(length: int) -> Case:
    def make(rng: np.random.Generator) -> Arguments:
        return rng.random(_MILLION // 10), np.sort(rng.random(length)), rng.random(length)

    return Case(SEARCHES, interp, f"100K in {length:,}", make)


CASES = [
    *map(_masked, (0.01, 0.5, 0.99)),
    *map(_searched, (100, _MILLION)),
    Case(SEARCHES, histogram, "1M in 100 bins", lambda rng: (rng.normal(size=_MILLION),)),
    *map(_interpolated, (100, 100_000)),
]
