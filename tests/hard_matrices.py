"""Matrices on which factorisations go wrong, and the errors of a factorisation of each."""

import numpy as np

EPSILON = np.finfo(float).eps


def drawn(rng, shape, dtype=float):
    is_complex = np.dtype(dtype).kind == "c"
    return rng.normal(size=shape) + (1j * rng.normal(size=shape) if is_complex else 0)


def hard_matrices(rng, m, n, dtype=float, *, hermitian=False):
    """By name."""
    k = min(m, n)
    plain, grades = drawn(rng, (m, n), dtype), np.logspace(0, -12, max(m, n))
    left = np.linalg.qr(drawn(rng, (m, k), dtype)).Q
    right = left if hermitian else np.linalg.qr(drawn(rng, (n, k), dtype)).Q

    def with_values(values):
        return left * values @ right.conj().T

    graded = plain * grades[:m, None] * grades[:n]
    beside = np.eye(m, n, 1) + np.eye(m, n, -1)
    found = {
        "plain": plain,
        "ill-conditioned": with_values(np.logspace(0, -17, k)),
        "repeated": with_values(1.0 + np.arange(k) % 2),
        "clustered": with_values(1 + EPSILON * np.arange(k)),
        "half rank": with_values(np.arange(k) % 2),
        "graded": graded,
        "graded upwards": graded[::-1, ::-1],
        "graded columns": plain * grades[:n] ** 20,
        "huge": plain * 1e305,
        "tiny": plain * 1e-300,
        "zeros": plain * 0,
        "ones": plain * 0 + 1,
        "sparse": plain * (rng.random((m, n)) < 0.2),
        "triangular": np.tril(plain),
        "a Jordan block": np.eye(m, n, 1),
        "a cycle": np.roll(np.eye(m, n), 1, 0),
        "no diagonal": beside,
        "Wilkinson's": beside + np.eye(m, n) * abs(np.arange(n) - (n - 1) / 2),
        "a graded band": beside * np.logspace(-200, 0, n),
    }
    if hermitian:
        found = {name: a / 2 + a.conj().T / 2 for name, a in found.items()}
    return {name: a.astype(dtype) for name, a in found.items()}


def relative(difference, a):
    return abs(difference).max(initial=0) / (abs(a).max(initial=0) or 1)


def skew(q):
    """How far its columns are from orthonormal."""
    return abs(q.conj().T @ q - np.eye(q.shape[1])).max(initial=0)


def qr_errors(a, q, r):
    return relative(q @ r - a, a), skew(q), relative(np.tril(r, -1), a)


def eigh_errors(a, w, v):
    assert (np.diff(w) >= 0).all()
    return relative(a @ v - v * w, w), skew(v)


def svd_errors(a, u, s, vh):
    assert (np.diff(s, append=0) <= 0).all()
    return relative(u[:, : len(s)] * s @ vh[: len(s)] - a, s), skew(u), skew(vh.conj().T)


def eig_errors(a, w, v):
    lengths = np.linalg.norm(v, axis=0)
    return relative(a @ v - v * w, abs(a).sum(1)), abs(lengths - 1).max(initial=0)


def assert_as_accurate(errors, a, ours, lapacks, name):
    """Within ten times LAPACK's errors, which count as one rounding where they are less."""
    assert [(x.shape, x.dtype) for x in ours] == [(x.shape, x.dtype) for x in lapacks], name
    own, allowed = errors(a, *ours), 10 * np.maximum(errors(a, *lapacks), EPSILON)
    assert (np.array(own) <= allowed).all(), f"{name}, {a.shape}: {own} beyond {allowed}"
