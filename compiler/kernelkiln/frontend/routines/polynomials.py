"""Polynomials, given by their coefficients with the highest power first."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import implements, unrolled
from kernelkiln.frontend.numpy.additions import asarray, zeros
from kernelkiln.frontend.numpy.batches import stacked, unstacked
from kernelkiln.frontend.routines.axes import require_at_least, require_same

_MOST_FUSED = 32
"""Coefficients. So many make one formula, which fuses with what is around it."""


def horner(first: Any, coefficients: Any, x: Any) -> Any:
    """As one formula."""
    for at in unrolled(0, len(coefficients)):
        first = first * x + coefficients[at]
    return first


def evaluated(p: Any, x: Any, first: Any) -> Any:
    """Horner's rule, on from `first`, which has the result's type and at least the shape of `x`."""
    if isinstance(len(p), int) and len(p) <= _MOST_FUSED:
        return horner(first, p, x)
    if p.ndim > 1 or not x.extents:
        for coefficient in p:
            first = first * x + coefficient
        return first
    # Each point's sum stays in a register, and the points go in vectors.
    points, starts = stacked(x, 0), stacked(first, 0)
    values = np.empty_like(starts)
    for at in range(len(points)):
        value = starts[at]
        for coefficient in p:
            value = value * points[at] + coefficient
        values[at] = value
    return unstacked(values, x, 0)


@implements(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    p, x = asarray(np.asarray(p)), asarray(x)
    start = np.zeros_like(x, np.result_type(p, x)) + zeros(p.shape[1:], bool)
    return evaluated(p, x, start)


def as_vector(coefficients: Any) -> Any:
    vector = np.atleast_1d(asarray(coefficients))
    if vector.ndim != 1:
        raise ValueError("a polynomial's coefficients must be a vector")
    return vector


def of_one_length(a: Any, b: Any) -> list[Any]:
    a, b = as_vector(a), as_vector(b)
    return [np.pad(p, (max(len(a), len(b)) - len(p), 0)) for p in (a, b)]


def from_first(is_kept: Any, p: Any) -> Any:
    """The coefficients from the first that is to be kept, and at least the last."""
    return p[np.argmax(is_kept | (np.arange(len(p)) == len(p) - 1)) :]


@implements(np.polyadd)
def polyadd(a1: Any, a2: Any) -> Any:
    return np.add(*of_one_length(a1, a2))


@implements(np.polysub)
def polysub(a1: Any, a2: Any) -> Any:
    return np.subtract(*of_one_length(a1, a2))


@implements(np.polymul)
def polymul(a1: Any, a2: Any) -> Any:
    a, b = (np.pad(as_vector(p), (1, 0)) for p in (a1, a2))
    return np.convolve(from_first(a != 0, a), from_first(b != 0, b))


def long_division(u: Any, v: Any) -> tuple[Any, Any]:
    """The quotient, and what is left of `u`, with its leading terms."""
    rest = u.astype(np.result_type(u, v))
    quotient = np.zeros_like(rest, shape=max(len(u) - len(v) + 1, 1))
    scale = 1.0 / v[0]
    for k in range(len(u) - len(v) + 1):
        quotient[k] = scale * rest[k]
        for j in range(len(v)):
            rest[k + j] -= quotient[k] * v[j]
    return quotient, rest


@implements(np.polydiv)
def polydiv(u: Any, v: Any) -> Any:
    u, v = as_vector(u) + 0.0, as_vector(v) + 0.0
    if len(u) == 0 or len(v) == 0:
        raise IndexError("np.polydiv needs at least one coefficient of each polynomial")
    quotient, rest = long_division(u, v)
    return quotient, from_first(~np.isclose(rest, 0), rest)


@implements(np.polyder)
def polyder(p: Any, m: Any = 1) -> Any:
    p = as_vector(p)
    if m < 0:
        raise ValueError("the order of a derivative cannot be negative")
    for _ in range(int(m)):
        p = p[:-1] * np.arange(len(p) - 1, 0, -1)
    return p


@implements(np.polyint)
def polyint(p: Any, m: Any = 1, k: Any = None) -> Any:
    p, constants = as_vector(p), as_vector(0.0 if k is None else k)
    if m < 0 or not (len(constants) == 1 or len(constants) >= m):
        raise ValueError("np.polyint takes an order from 0, and one constant or one for each order")
    if m > 1 and isinstance(len(constants), int) and len(constants) == 1:
        constants = constants * np.ones(1)
    for turn in range(int(m)):
        p = np.append(p / np.arange(len(p), 0, -1), constants[min(turn, len(constants) - 1)])
    return p


def with_roots(roots: Any) -> Any:
    p = np.zeros_like(roots, shape=len(roots) + 1)
    p[0] = 1
    for done in range(len(roots)):
        for k in range(done + 1, 0, -1):
            p[k] -= roots[done] * p[k - 1]
    return p


@implements(np.poly)
def poly(seq_of_zeros: Any) -> Any:
    """Of complex roots it is complex, even where NumPy finds that they come in pairs."""
    given = np.atleast_1d(seq_of_zeros)
    require_at_least(len(given), 1, "np.poly needs at least one root")
    if given.ndim == 2:
        require_same(len(given), given.shape[1], "np.poly takes a vector or a square matrix")
        p = with_roots(np.linalg.eigvals(given).astype(np.promote_types(given.dtype, "F")))
        return p if given.dtype.kind == "c" else p.real.copy()
    roots = as_vector(given).astype(np.mintypecode(given.dtype.char))
    p = with_roots(roots)
    if p.dtype.kind == "c" and np.all(np.sort(roots) == np.sort(roots.conj())):
        p.imag = 0
    return p


def powers(x: Any, count: Any) -> Any:
    """From 0, along a new last axis."""
    factors = np.where(np.arange(count) == 0, 1, x[..., None])
    return np.multiply.accumulate(factors, -1, x.dtype)


@implements(np.vander)
def vander(x: Any, N: Any = None, increasing: bool = False) -> Any:
    x = asarray(x)
    if x.ndim != 1:
        raise ValueError("np.vander takes a vector")
    count = len(x) if N is None else operator.index(N)
    require_at_least(count, 0, "np.vander cannot have a negative number of columns")
    matrix = powers(x.astype(np.promote_types(x.dtype, int)), count)
    return matrix if increasing else matrix[:, ::-1].copy()
