"""Covariances and correlations between the rows of a matrix."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import implements
from kernelkiln.frontend.numpy.additions import asarray


@implements(np.cov)
def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: Any = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Any:
    sets = [asarray(own) for own in (m, y) if own is not None]
    if any(own.ndim > 2 for own in sets):
        raise ValueError("np.cov takes vectors and matrices")
    if ddof is not None and ddof != int(ddof):
        raise ValueError("ddof must be an integer")
    dtype = np.result_type(*sets, np.float64) if dtype is None else dtype
    rows = [np.atleast_2d(own if rowvar else own.T).astype(dtype) for own in sets]
    x = np.concatenate(rows) if len(rows) > 1 else rows[0]
    ddof = int(not bias) if ddof is None else ddof
    if fweights is None and aweights is None:
        x -= x.mean(1, keepdims=True)
        weighted, freedom = x, x.shape[1] - ddof
    else:
        counts, trust = _weights(fweights, x), _weights(aweights, x)
        if np.any(counts != np.rint(counts)):
            raise TypeError("fweights must be integers")
        weights = counts * trust
        x -= np.average(x, 1, weights, keepdims=True)
        total = weights.sum()
        weighted, freedom = x * weights, total - ddof * (weights * trust).sum() / total
    matrix = x @ weighted.T.conj()
    matrix *= np.true_divide(1, np.maximum(freedom, 0))
    if isinstance(len(x), int):
        return matrix.reshape(()) if len(x) == 1 else matrix
    if len(x) == 1:
        raise ValueError(
            "for one variable np.cov gives a scalar, but a kernel's ranks cannot depend on its "
            "extents; use np.var"
        )
    return matrix


def _weights(given: Any, x: Any) -> Any:
    if given is None:
        return np.ones_like(x, float, shape=x.shape[1])
    weights = asarray(given, float)
    if weights.ndim != 1:
        raise RuntimeError("the weights of np.cov must be a vector")
    if len(weights) != x.shape[1]:
        raise RuntimeError("np.cov needs a weight for each sample")
    if np.any(weights < 0):
        raise ValueError("the weights of np.cov cannot be negative")
    return weights


@implements(np.corrcoef)
def corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> Any:
    matrix = cov(x, y, rowvar, dtype=dtype)
    if not matrix.ndim:
        return matrix / matrix
    spread = np.sqrt(np.diag(matrix).real)
    matrix = matrix / spread[:, None] / spread
    matrix.real = np.clip(matrix.real, -1, 1)
    if matrix.dtype.kind == "c":
        matrix.imag = np.clip(matrix.imag, -1, 1)
    return matrix
