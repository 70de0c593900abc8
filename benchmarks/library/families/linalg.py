"""Batches of small matrices, and single large ones."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg

import kernelkiln as kk
from benchmarks.library.case import Arguments, Case, Function, Group

BATCHES = Group("Small matrices", each=10)
SYSTEMS = Group("Large systems", each=0.8)
OTHERS = Group("Other decompositions")

_ORDERS = (3, 5, 8)

Draw = Callable[[np.random.Generator, tuple[int, ...]], Any]


def _solve(a: Any, b: Any) -> Any:
    return np.linalg.solve(a, b[..., None])


def _inv(a: Any) -> Any:
    return np.linalg.inv(a)


def _eigh(a: Any) -> Any:
    return np.linalg.eigh(a)


def _svd(a: Any) -> Any:
    return np.linalg.svd(a)


solve_3, solve_5, solve_8 = (kk.kernel(f"f64[b, {n}, {n}], f64[b, {n}]")(_solve) for n in _ORDERS)
inv_3, inv_5, inv_8 = (kk.kernel(f"f64[b, {n}, {n}]")(_inv) for n in _ORDERS)
eigh_3, eigh_5, eigh_8 = (kk.kernel(f"f64[b, {n}, {n}]")(_eigh) for n in _ORDERS)
eigh = kk.kernel("f64[n, n]")(_eigh)
svd = kk.kernel("f64[m, n]")(_svd)
inv = kk.kernel("f64[n, n]")(_inv)


@kk.kernel("f64[n, n], f64[n]")
def solve(a: Any, b: Any) -> Any:
    return np.linalg.solve(a, b)


@kk.kernel("f64[n, n]")
def cholesky(a: Any) -> Any:
    return np.linalg.cholesky(a)


@kk.kernel("f64[m, n]")
def qr(a: Any) -> Any:
    return np.linalg.qr(a)


@kk.kernel("f64[n, n]")
def spectral_radius(a: Any) -> Any:
    return abs(np.linalg.eigvals(a)).max()


@kk.kernel("f64[m, n], f64[m]")
def lstsq(a: Any, b: Any) -> Any:
    return np.linalg.lstsq(a, b)[0]


def _general(rng: np.random.Generator, shape: tuple[int, ...]) -> Arguments:
    return (rng.normal(size=shape),)


def _system(rng: np.random.Generator, shape: tuple[int, ...]) -> Arguments:
    return rng.normal(size=shape), rng.normal(size=shape[:-1])


def _positive(rng: np.random.Generator, shape: tuple[int, ...]) -> Arguments:
    a = rng.normal(size=shape)
    return (a @ a.mT + np.eye(shape[-1]),)


def _check_eigh(arguments: Arguments, result: Any) -> None:
    (a,), (w, v) = arguments, result
    np.testing.assert_allclose(w, np.linalg.eigvalsh(a), rtol=1e-10)
    np.testing.assert_allclose(v * w[..., None, :] @ v.mT, a, atol=1e-10)


def _check_svd(arguments: Arguments, result: Any) -> None:
    (a,), (u, s, vh) = arguments, result
    np.testing.assert_allclose(s, np.linalg.svdvals(a), atol=1e-10)
    np.testing.assert_allclose(u * s @ vh, a, atol=1e-10)


def _case(
    group: Group, spec: Any, draw: Draw, shape: tuple[int, ...], peer: Function | None = None
) -> Case:
    label = " by ".join(f"{extent:,}" for extent in shape)
    check = {_eigh: _check_eigh, _svd: _check_svd}.get(spec.__wrapped__)
    unchecked = partial(peer, check_finite=False) if peer else None
    return Case(group, spec, label, lambda rng: draw(rng, shape), unchecked, check)


def _batches(draw: Draw, *specs: Any) -> list[Case]:
    pairs = zip(specs, _ORDERS, strict=True)
    return [_case(BATCHES, spec, draw, (10_000, n, n)) for spec, n in pairs]


CASES = [
    *_batches(_system, solve_3, solve_5, solve_8),
    *_batches(_general, inv_3, inv_5, inv_8),
    *_batches(_positive, eigh_3, eigh_5, eigh_8),
    _case(SYSTEMS, solve, _system, (1024, 1024), scipy.linalg.solve),
    _case(SYSTEMS, cholesky, _positive, (1024, 1024), scipy.linalg.cholesky),
    _case(OTHERS, solve, _system, (100, 100), scipy.linalg.solve),
    _case(OTHERS, inv, _general, (512, 512), scipy.linalg.inv),
    _case(OTHERS, lstsq, _system, (10_000, 20), scipy.linalg.lstsq),
    *(_case(OTHERS, qr, _general, (n, n), scipy.linalg.qr) for n in (64, 512)),
    *(_case(OTHERS, eigh, _positive, (n, n), scipy.linalg.eigh) for n in (64, 512)),
    *(_case(OTHERS, svd, _general, (n, n), scipy.linalg.svd) for n in (64, 512)),
    *(_case(OTHERS, spectral_radius, _general, (n, n)) for n in (64, 512)),
]
