"""The functions of `np.polynomial`, whose coefficients start with the lowest degree."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev, legendre, polynomial, polyutils

from kernelkiln.frontend.flow.routines import implements
from kernelkiln.frontend.numpy.additions import asarray
from kernelkiln.frontend.numpy.traced import is_weak
from kernelkiln.frontend.routines import polynomials
from kernelkiln.frontend.routines.axes import laid_along, require_at_least, require_same


def _coefficients(c: Any) -> Any:
    c = np.atleast_1d(asarray(c))
    return c.astype(np.float64) if c.dtype.kind in "biu" else c


def _operands(x: Any, c: Any, tensor: bool) -> tuple[Any, Any]:
    """With `tensor`, each of several series is taken at every point."""
    x, c = x if is_weak(x) else asarray(x), _coefficients(c)
    return x, laid_along(-1 - np.ndim(x), c) if tensor and c.ndim > 1 else c


@implements(polynomial.polyval)
def polyval(x: Any, c: Any, tensor: bool = True) -> Any:
    x, c = _operands(x, c, tensor)
    first = c[-1] + x * 0
    return polynomials.evaluated(c[:-1][::-1], asarray(x, first.dtype), first)


@implements(polynomial.polyval2d)
def polyval2d(x: Any, y: Any, c: Any) -> Any:
    x, y = asarray(x), asarray(y)
    for m, n in zip(x.shape, y.shape, strict=True):
        require_same(m, n, "x and y must have the same shape")
    return polyval(y, polyval(x, c), tensor=False)


def _clenshaw(x: Any, c: Any, recurrence: Any) -> Any:
    """For polynomials with P(k + 1) = a x P(k) - b P(k - 1), where a, b = recurrence(k)."""
    latest = c[-1] + x * 0
    earlier = np.zeros_like(latest)[()] if not latest.extents else np.zeros_like(latest)
    for k in range(len(c) - 2, -1, -1):
        a, b = recurrence(k)[0], recurrence(k + 1)[1]
        latest, earlier = c[k] + a * latest * x - b * earlier, latest
    return latest


@implements(chebyshev.chebval)
def chebval(x: Any, c: Any, tensor: bool = True) -> Any:
    return _clenshaw(*_operands(x, c, tensor), lambda k: (min(k + 1, 2), 1))


@implements(legendre.legval)
def legval(x: Any, c: Any, tensor: bool = True) -> Any:
    return _clenshaw(*_operands(x, c, tensor), lambda k: ((2 * k + 1) / (k + 1), k / (k + 1)))


@implements(polynomial.polyvander)
def polyvander(x: Any, deg: Any) -> Any:
    require_at_least(deg, 0, "a degree cannot be negative")
    x = asarray(x) + 0.0
    x = x if x.extents else x[None]
    matrix = polynomials.powers(x, deg + 1)
    matrix[..., 0] = x * 0 + 1  # NumPy's is NaN where `x` is not finite.
    return matrix


def _trimmed(p: Any) -> Any:
    """Without the zeros of the highest powers, which come first here."""
    return polynomials.from_first(p != 0, p)


@implements(polyutils.trimseq)
def trimseq(seq: Any) -> Any:
    c = polynomials.as_vector(seq)
    return c[: 1 + np.max(np.where(c != 0, np.arange(len(c)), 0), initial=0)]


@implements(polyutils.trimcoef)
def trimcoef(c: Any, tol: Any = 0) -> Any:
    if tol < 0:
        raise ValueError("tol must be non-negative")
    (c,) = as_series([c], trim=False)
    is_kept = abs(c) > tol
    last = np.max(np.where(is_kept, np.arange(len(c)), 0), initial=0)
    return np.where(is_kept.any(), c, c * 0)[: last + 1].copy()


@implements(polynomial.polyfit)
def polyfit(x: Any, y: Any, deg: Any, rcond: Any = None, *, w: Any = None) -> Any:
    return np.polyfit(x, y, operator.index(deg), rcond, w=w)[::-1].copy()


def _highest_first(*series: Any) -> list[Any]:
    return [c[::-1] for c in as_series(series, trim=False)]


@implements(polyutils.as_series)
def as_series(alist: Any, trim: bool = True) -> list[Any]:
    vectors = [polynomials.as_vector(c) for c in alist]
    if any(c.dtype == bool for c in vectors):
        raise ValueError("coefficients cannot be bools")
    dtype = np.common_type(*vectors)
    for c in vectors:
        require_at_least(len(c), 1, "Coefficient array is empty")
    return [(trimseq(c) if trim else c).astype(dtype) for c in vectors]


@implements(polynomial.polyadd)
def polyadd(c1: Any, c2: Any) -> Any:
    return _trimmed(np.polyadd(*_highest_first(c1, c2)))[::-1]


@implements(polynomial.polysub)
def polysub(c1: Any, c2: Any) -> Any:
    return _trimmed(np.polysub(*_highest_first(c1, c2)))[::-1]


@implements(polynomial.polymul)
def polymul(c1: Any, c2: Any) -> Any:
    return _trimmed(np.polymul(*_highest_first(c1, c2)))[::-1]


@implements(polynomial.polydiv)
def polydiv(c1: Any, c2: Any) -> Any:
    u, v = (_trimmed(p) for p in _highest_first(c1, c2))
    if v[0] == 0:
        raise ZeroDivisionError("a polynomial is divided by zero")
    quotient, rest = polynomials.long_division(u, v)
    rest[: max(len(u) - len(v) + 1, 0)] = 0
    return quotient[::-1], _trimmed(rest)[::-1]


@implements(polynomial.polyfromroots)
def polyfromroots(roots: Any) -> Any:
    roots = polynomials.as_vector(roots)
    return polynomials.with_roots(np.sort(roots.astype(np.result_type(roots, float))))[::-1]


@implements(polynomial.polyder)
def polyder(c: Any, m: Any = 1, scl: Any = 1, axis: int = 0) -> Any:
    c = np.moveaxis(_coefficients(c), axis, -1).copy()
    if m < 0:
        raise ValueError("the order of a derivative cannot be negative")
    for _ in range(m):
        count = c.shape[-1]
        # A constant's derivative still has one coefficient.
        degrees = np.arange(min(count - 1, 1), count)[:count]
        c = (c[..., degrees] * scl * degrees.astype(c.dtype)).astype(c.dtype)
    return np.moveaxis(c, -1, axis)


@implements(polynomial.polyint)
def polyint(c: Any, m: int = 1, k: Any = (), lbnd: Any = 0, scl: Any = 1, axis: int = 0) -> Any:
    c, constants = np.moveaxis(_coefficients(c), axis, 0).copy(), list(k) if np.ndim(k) else [k]
    if m < len(constants) or np.ndim(lbnd) or np.ndim(scl):
        raise ValueError("polyint takes at most m constants, and numbers as lbnd and scl")
    for constant in constants + [0] * (m - len(constants)):
        c *= scl
        degrees = laid_along(-c.ndim, np.arange(1, len(c) + 1).astype(c.dtype))
        is_zero = len(c) == 1 and bool(np.all(c[0] == 0))  # Then NumPy adds no coefficient.
        c = np.concatenate([c[:1] * 0, c / degrees])[: len(c) + 1 - is_zero]
        c[0] += constant - polyval(lbnd, c)
    return np.moveaxis(c, 0, axis)
