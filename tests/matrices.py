"""Matrices that are hard to factorise, and residuals that are free of the test's own rounding."""

import numpy as np

KINDS = ["plain", "ill-conditioned", "badly scaled", "huge", "tiny"]


def normal(rng, shape, dtype=float):
    x = rng.normal(size=shape)
    return (x + 1j * rng.normal(size=shape) if np.dtype(dtype).kind == "c" else x).astype(dtype)


def general(rng, kind, count, n, dtype=float):
    a = normal(rng, (count, n, n), dtype)
    if kind == "ill-conditioned":
        left, _, right = np.linalg.svd(a)
        return left * np.logspace(0, -13, n) @ right
    if kind == "badly scaled":
        return a * _scales(rng, (count, n, 1)) * _scales(rng, (count, 1, n))
    return a * {"huge": 1e290, "tiny": 1e-290}.get(kind, 1)


def positive(rng, kind, count, n, dtype=float):
    basis = np.linalg.qr(normal(rng, (count, n, n), dtype))[0]
    a = basis * np.logspace(0, -13 if kind == "ill-conditioned" else -1, n) @ basis.conj().mT
    a = ((a + a.conj().mT) / 2).astype(dtype)
    if kind == "badly scaled":
        scales = _scales(rng, (count, n, 1))
        return a * (scales * scales.mT)
    return a * {"huge": 1e290, "tiny": 1e-290}.get(kind, 1)


def _scales(rng, shape):
    return 10.0 ** rng.integers(-40, 40, shape)


def residual(a, x, b):
    """The worst backward error of `a @ x == b` in a batch."""
    a, x, b = (
        own.astype(np.clongdouble if x.dtype.kind == "c" else np.longdouble) for own in (a, x, b)
    )
    errors, of_a, of_x = (abs(own).max((-2, -1)) for own in (a @ x - b, a, x))
    return float((errors / (of_a * of_x)).max())


def assert_solves(a, x, b):
    wanted = np.linalg.solve(a, b)
    assert (x.shape, x.dtype) == (wanted.shape, wanted.dtype)
    assert residual(a, x, b) <= 10 * residual(a, wanted, b)


def assert_is_cholesky(a, lower):
    wanted = np.linalg.cholesky(a)
    assert (lower.shape, lower.dtype) == (wanted.shape, wanted.dtype)
    assert not np.triu(lower, 1).any()
    assert residual(lower, lower.conj().mT, a) <= 10 * residual(wanted, wanted.conj().mT, a)
