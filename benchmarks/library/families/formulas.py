"""Functions that are short formulas of others, and so gain by fusion."""

from __future__ import annotations

from typing import Any

import numpy as np

import kernelkiln as kk
from benchmarks.library.case import Case, Group

FORMULAS = Group("Calculus, polynomials and choices")
_MILLION = 1_000_000


@kk.kernel("f64[m, n]")
def gradient(f: Any) -> Any:
    return np.gradient(f, 0.1)


@kk.kernel("f64[n], f64[n]")
def trapezoid(y: Any, x: Any) -> Any:
    return np.trapezoid(y, x)


@kk.kernel("f64[k], f64[n]")
def polyval(p: Any, x: Any) -> Any:
    return np.polyval(p, x)


@kk.kernel("f64[m, n], f64[p, q]")
def kron(a: Any, b: Any) -> Any:
    return np.kron(a, b)


@kk.kernel("f64[n]")
def select(x: Any) -> Any:
    return np.select([x < -1, x < 1], [-x, x * x], 1.0)


@kk.kernel("f64[n]")
def unwrap(phase: Any) -> Any:
    return np.unwrap(phase)


@kk.kernel("f64[m, n]")
def cov(x: Any) -> Any:
    return np.cov(x)


def _normal(spec: Any, label: str, *shapes: Any) -> Case:
    return Case(FORMULAS, spec, label, lambda rng: tuple(rng.normal(size=own) for own in shapes))


CASES = [
    _normal(gradient, "1,000 by 1,000", (1000, 1000)),
    _normal(trapezoid, "1M", _MILLION, _MILLION),
    _normal(polyval, "10 terms at 1M", 10, _MILLION),
    _normal(kron, "32 by 32, twice", (32, 32), (32, 32)),
    _normal(select, "1M", _MILLION),
    _normal(unwrap, "1M", _MILLION),
    _normal(cov, "100 by 10K", (100, 10_000)),
]
