"""`np.linalg`. Residuals on hard matrices are in frontend/routines/.

A factor that is free to change its sign or its order is compared by what it multiplies to.
"""

import numpy as np
from numpy import linalg as la

from function_table.rows import row

REGULAR = {"types": "i16 f32 f64 c128", "values": "plain ties", "error": 512, "is_slow": True}
WITH_NANS = REGULAR | {"values": "plain ties nan"}


def dominant(a, *rest):
    """Well conditioned, so that two right answers are close."""
    return a + 40 * np.eye(*a.shape[-2:]), *rest


def positive(a):
    return dominant(a + a.conj().mT)


def adjoint(a):
    return a.conj().mT


row(la.solve, "T[..., n, n], U[n]", given=dominant, **WITH_NANS)
row(la.solve, "T[n, n], T[n, k]", given=dominant, **REGULAR)
row([la.inv, la.det, la.slogdet], "T[..., n, n]", given=dominant, **REGULAR)
row(la.inv, "T[b, 3, 3]", given=dominant, **REGULAR)
row(la.cholesky, "T[n, n]", lambda f, a: (f(a), f(a, upper=True)), given=positive, **REGULAR)
row(la.matrix_power, "T[n, n]", lambda f, a: (f(a, 0), f(a, 3)), given=dominant, **REGULAR)
row(la.tensorinv, "T[4, 4]", lambda f, a: f(a.reshape(4, 2, 2), 1), given=dominant, **REGULAR)
row(
    la.tensorsolve,
    "T[4, 4], T[2, 2]",
    lambda f, a, b: f(a.reshape(2, 2, 4), b),
    given=dominant,
    **REGULAR,
)
row(la.qr, "T[..., m, n]", given=dominant, **REGULAR)
row(la.qr, "T[m, n]", lambda f, a: (f(a, "r"), f(a, "complete")), given=dominant, **REGULAR)
row(la.qr, "T[3, 2]", lambda f, a: f(a, "raw"), given=dominant, **REGULAR)


def eigh(f, a):
    w, v = f(a, "U")
    return w, v * w[..., None, :] @ adjoint(v)


def svd(f, a):
    u, s, vh = f(a, full_matrices=False)
    return s, u * s[..., None, :] @ vh


def eig(f, a):
    w, v = (own.astype(complex) for own in f(a * 1.0))
    return abs(a @ v - v * w) < 1e-4, la.norm(v, axis=0).round(4)


row(la.eigh, "T[..., n, n]", eigh, **REGULAR)
row(la.eigh, "T[b, 3, 3]", eigh, **REGULAR)
row(la.eigvalsh, "T[n, n]", **REGULAR)
row(la.svd, "T[..., m, n]", svd, **REGULAR)
row(la.svd, "T[b, 2, 3]", svd, **REGULAR)
row(la.svdvals, "T[m, n]", **WITH_NANS)
row(la.eig, "T[n, n]", eig, **REGULAR)
row(la.eigvals, "T[n, n]", lambda f, a: np.sort(abs(f(a))), **WITH_NANS | {"values": "plain nan"})
row(la.lstsq, "T[m, n], U[m]", given=dominant, **REGULAR)
# NumPy changes the type for an empty matrix of integers, and for a polynomial with no roots.
row(la.pinv, "T[m, n]", given=dominant, **REGULAR | {"types": "f32 f64 c128"})
row(
    np.roots,
    "T[n]",
    lambda f, p: np.sort(abs(f(p))),
    given=lambda p: p + (p == 0),
    **REGULAR | {"values": "plain", "sizes": {"n": [4, 2, 5]}},
)
row(
    la.matrix_rank,
    "T[m, n]",
    lambda f, a: (f(a), f(a, tol=1.7)),
    **REGULAR | {"sizes": {"m": [3, 1, 4], "n": [4, 2]}},
)
row(la.cond, "T[n, n]", lambda f, a: (f(a), f(a, 1)), given=dominant, **REGULAR)

ORDERS_OF_VECTORS = (None, 0, 1, 3, -1, np.inf, -np.inf)
ORDERS_OF_MATRICES = ("fro", 1, -1, np.inf, -np.inf)

row(la.norm, "T[n]", lambda f, x: [f(x, order) for order in ORDERS_OF_VECTORS], error=8)
row(la.norm, "T[m, n]", lambda f, x: [f(x, order) for order in ORDERS_OF_MATRICES], error=8)
row(la.norm, "T[m, n]", lambda f, x: f(x, 2, (1, 0), True), **REGULAR)
row(la.vector_norm, "T[m, n]", lambda f, x: (f(x), f(x, axis=0, keepdims=True, ord=1)), error=8)
row(la.matrix_norm, "T[..., m, n]", lambda f, x: (f(x), f(x, ord=1, keepdims=True)), error=8)
row(la.matrix_norm, "T[m, n]", lambda f, x: f(x, ord="nuc"), **REGULAR)
row(
    np.polyfit,
    "T[n], T[n]",
    lambda f, x, y: f(x, y, 1),
    given=lambda x, y: (np.arange(len(x)) + 1, y),
    **REGULAR | {"sizes": {"n": [5, 2, 0]}},
)
