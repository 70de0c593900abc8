"""Results whose size depends on the data, searches and histograms."""

from __future__ import annotations

from typing import Any

import numpy as np

import kernelkiln as kk
from benchmarks.library.case import Arguments, Case, Group

SEARCHES = Group("Masks and searches", each=2)
SORTS = Group("Sets, quantiles and windows")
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


@kk.kernel("f64[n]")
def unique(x: Any) -> Any:
    return np.unique(x, return_counts=True)


@kk.kernel("i64[n], i64[k]")
def isin(x: Any, candidates: Any) -> Any:
    return np.isin(x, candidates)


@kk.kernel("f64[n]")
def median(x: Any) -> Any:
    return np.median(x)


@kk.kernel("f64[m, n]")
def row_medians(x: Any) -> Any:
    return np.median(x, axis=1)


@kk.kernel("f64[n], f64[k]")
def convolve(x: Any, weights: Any) -> Any:
    return np.convolve(x, weights, "same")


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
    Case(SORTS, unique, "1M", lambda rng: (rng.normal(size=_MILLION).round(4),)),
    Case(SORTS, isin, "1M in 1M", lambda rng: tuple(rng.integers(0, _MILLION, (2, _MILLION)))),
    Case(SORTS, median, "1M", lambda rng: (rng.normal(size=_MILLION),)),
    Case(SORTS, row_medians, "1,000 by 1,000", lambda rng: (rng.normal(size=(1000, 1000)),)),
    Case(SORTS, convolve, "1M by 101", lambda rng: (rng.random(_MILLION), rng.random(101))),
]
