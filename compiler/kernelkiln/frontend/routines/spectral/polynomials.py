"""The roots of a polynomial, and the polynomial that fits some points best."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import implements, in_order
from kernelkiln.frontend.numpy import additions
from kernelkiln.frontend.routines.linalg.operands import result_type
from kernelkiln.frontend.routines.spectral.decompositions import as_numpys, eigenpairs
from kernelkiln.frontend.routines.spectral.elements import blank, within
from kernelkiln.frontend.routines.spectral.least_squares import lstsq


@implements(np.roots)
def roots(p: Any) -> Any:
    """The eigenvalues of its companion matrix, and then a 0 for each zero at its end."""
    p = np.atleast_1d(additions.asarray(p))
    if p.ndim != 1:
        raise ValueError("Input must be a rank-1 array.")
    dtype, first, last = result_type(p), np.int64(len(p)), np.int64(0)
    for k in in_order(len(p)):
        if p[k] != 0:
            first, last = min(first, np.int64(k)), np.int64(k)
    start, n = max(int(first), 0), max(int(last - first), 0)
    companion = blank((n, n), dtype)
    for i in in_order(n):
        for j in in_order(n):
            companion[i, j] = i == j + 1
    for j in in_order(n):
        companion[0, j] = -p[start + 1 + j].astype(dtype) / p[start].astype(dtype)
    w, _, has_pairs = eigenpairs(companion, vectors=False)
    found = blank(max(len(p) - 1 - start, 0), w.dtype)
    for k in in_order(len(found)):
        found[k] = w[0, within(k, n)] if k < n else w.dtype.type(0)
    return as_numpys(found, has_pairs, "roots")


@implements(np.polyfit)
def polyfit(
    x: Any,
    y: Any,
    deg: Any,
    rcond: Any = None,
    full: bool = False,
    w: Any = None,
    cov: Any = False,
) -> Any:
    x, y = additions.asarray(x) + 0.0, additions.asarray(y) + 0.0
    _require_points(x, y, deg)
    order = int(deg) + 1
    rcond = len(x) * np.finfo(x.dtype).eps if rcond is None else rcond
    powers = np.vander(x, order)
    if w is not None:
        w = additions.asarray(w) + 0.0
        if w.ndim != 1:
            raise TypeError("expected a 1-d array for weights")
        if len(w) != len(y):
            raise TypeError("expected w and y to have the same length")
        powers *= w[:, None]
        y *= w[:, None] if y.ndim == 2 else w
    scale = np.sqrt((powers * powers).sum(0))
    powers /= scale
    scaled, residuals, rank, s = lstsq(powers, y, rcond)
    coefficients = (scaled.T / scale).T
    if full:
        return coefficients, residuals, rank, s, rcond
    if not cov:
        return coefficients
    spread = np.linalg.inv(powers.T @ powers) / np.outer(scale, scale)
    spread = spread[:, :, None] if y.ndim == 2 else spread
    if cov == "unscaled":
        return coefficients, spread
    if len(x) <= order:
        raise ValueError(
            "the number of data points must exceed order to scale the covariance matrix"
        )
    if rank != order:
        raise ValueError("the fit has no full rank, and so no residuals to scale its covariance")
    variance = residuals / (len(x) - order)
    return coefficients, spread * (variance if y.ndim == 2 else variance[0])


def _require_points(x: Any, y: Any, degree: Any) -> None:
    if degree < 0:
        raise ValueError("expected deg >= 0")
    if x.ndim != 1:
        raise TypeError("expected 1D vector for x")
    if len(x) == 0:
        raise TypeError("expected non-empty vector for x")
    if y.ndim not in (1, 2):
        raise TypeError("expected 1D or 2D array for y")
    if len(x) != len(y):
        raise TypeError("expected x and y to have same length")
