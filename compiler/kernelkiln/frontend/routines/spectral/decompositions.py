"""NumPy's functions that give a decomposition, with its types, shapes and errors."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from kernelkiln.frontend.flow.routines import implements, in_order
from kernelkiln.frontend.numpy import additions
from kernelkiln.frontend.numpy.batches import stacked, unstacked
from kernelkiln.frontend.routines.linalg.operands import known_rank, result_type, square
from kernelkiln.frontend.routines.linalg.scalars import conjugate, is_complex
from kernelkiln.frontend.routines.spectral.elements import (
    blank,
    magnitude,
    place_in_order,
    times,
    widened,
)
from kernelkiln.frontend.routines.spectral.general import eig_of_stack
from kernelkiln.frontend.routines.spectral.hermitian import eigh_of_stack
from kernelkiln.frontend.routines.spectral.qr import qr_of_stack
from kernelkiln.frontend.routines.spectral.real_if_possible import real_if_possible
from kernelkiln.frontend.routines.spectral.singular import svd_of_stack


class QRResult(NamedTuple):
    Q: Any
    R: Any


class EighResult(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any


class EigResult(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any


class SVDResult(NamedTuple):
    U: Any
    S: Any
    Vh: Any


def matrices(given: Any) -> Any:
    a = additions.asarray(given)
    if known_rank(a) < 2:
        raise np.linalg.LinAlgError("Array must be at least two-dimensional")
    return a


def has_any(truths: Any) -> Any:
    """Of a vector. A reduction would be a kernel of its own, and take longer to build."""
    found = np.False_
    for k in in_order(len(truths)):
        found |= truths[k]
    return found


@implements(np.linalg.qr)
def qr(a: Any, mode: str = "reduced") -> Any:
    mode = {"f": "reduced", "full": "reduced", "e": "economic"}.get(mode, mode)
    if mode not in ("reduced", "complete", "r", "raw", "economic"):
        raise ValueError(f"Unrecognized mode '{mode}'")
    a = matrices(a)
    m, n = a.shape[-2:]
    rows = None if mode in ("raw", "economic") else m if mode == "complete" else min(m, n)
    columns = rows if mode in ("reduced", "complete") else None
    q, r, tau = qr_of_stack(stacked(a, 2), result_type(a), columns, rows)
    r = unstacked(r, a, 2)
    if mode == "raw":
        return r.mT, unstacked(tau, a, 2)
    return r if q is None else QRResult(unstacked(q, a, 2), r)


@implements(np.linalg.eigh)
def eigh(a: Any, UPLO: str = "L") -> Any:
    w, v = _hermitian(a, UPLO, vectors=True)
    return EighResult(unstacked(w, a, 2), unstacked(v, a, 2))


@implements(np.linalg.eigvalsh)
def eigvalsh(a: Any, UPLO: str = "L") -> Any:
    return unstacked(_hermitian(a, UPLO, vectors=False)[0], a, 2)


def _hermitian(a: Any, triangle: str, *, vectors: bool) -> tuple[Any, Any]:
    if triangle.upper() not in ("L", "U"):
        raise ValueError("UPLO argument must be 'L' or 'U'")
    items = stacked(square(a), 2)
    w, v, failed = eigh_of_stack(items, result_type(items), triangle.upper() == "L", vectors)
    # LAPACK has formulas for the two smallest sizes, and these give NaNs without complaint.
    if items.shape[-1] > 2 and has_any(failed):
        raise np.linalg.LinAlgError("Eigenvalues did not converge")
    return w, v


@implements(np.linalg.svd)
def svd(a: Any, full_matrices: Any = True, compute_uv: bool = True, hermitian: bool = False) -> Any:
    a = matrices(a)
    if hermitian:
        u, s, vh = _by_magnitude(*_hermitian(a, "L", vectors=compute_uv))
    else:
        u, s, vh, failed = svd_of_stack(stacked(a, 2), result_type(a), compute_uv, full_matrices)
        if has_any(failed):
            raise np.linalg.LinAlgError("SVD did not converge")
    s = unstacked(s, a, 2)
    return SVDResult(unstacked(u, a, 2), s, unstacked(vh, a, 2)) if compute_uv else s


@implements(np.linalg.svdvals)
def svdvals(x: Any, /) -> Any:
    return svd(x, compute_uv=False)


def _by_magnitude(w: Any, v: Any) -> tuple[Any, Any, Any]:
    """The singular value decomposition, from eigenvalues and any eigenvectors."""
    count, n = w.shape
    s, keys = blank(w.shape, w.dtype), blank(n, w.dtype)
    u: Any = None if v is None else blank(v.shape, v.dtype)
    vh: Any = None if v is None else blank(v.shape, v.dtype)
    for at in in_order(count):
        for k in in_order(n):
            keys[k] = np.fmin(-abs(w[at, k]), 0)
        for k in in_order(n):
            place = place_in_order(keys, n, k)
            s[at, place] = abs(w[at, k])
            if v is not None:
                for i in in_order(n):
                    u[at, i, place] = v[at, i, k]
                    vh[at, place, i] = times(conjugate(v[at, i, k]), np.copysign(1, w[at, k]))
    return u, s, vh


@implements(np.linalg.eig)
def eig(a: Any) -> Any:
    w, v, has_pairs = eigenpairs(a, vectors=True)
    both = unstacked(w, a, 2), unstacked(v, a, 2)
    return EigResult(*[as_numpys(own, has_pairs, "eigenvalues") for own in both])


@implements(np.linalg.eigvals)
def eigvals(a: Any) -> Any:
    w, _, has_pairs = eigenpairs(a, vectors=False)
    return as_numpys(unstacked(w, a, 2), has_pairs, "eigenvalues")


def eigenpairs(a: Any, *, vectors: bool) -> tuple[Any, Any, Any]:
    """Complex stacks of values and of vectors; and for real input, whether any is complex."""
    items = stacked(square(a), 2)
    count, n, _ = items.shape
    w, v, failed = eig_of_stack(items, np.result_type(result_type(items), np.complex64), vectors)
    has_pairs = np.False_
    for at in in_order(count):
        for i in in_order(n):
            has_pairs |= w[at, i].imag != 0
            if failed[at]:
                for j in in_order(n):
                    if not magnitude(widened(items[at, i, j])) < np.inf:
                        raise np.linalg.LinAlgError("Array must not contain infs or NaNs")
    if has_any(failed):
        raise np.linalg.LinAlgError("Eigenvalues did not converge")
    return w, v, None if is_complex(items) else has_pairs


def as_numpys(z: Any, has_pairs: Any, what: str) -> Any:
    return z if has_pairs is None else real_if_possible(z, has_pairs, what)
