"""Determinants, from the pivots of LU. One that is zero decides, whatever the others are."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.linalg._linalg import SlogdetResult

from kernelkiln.frontend.flow.routines import implements, rolled
from kernelkiln.frontend.numpy import additions, complex_parts
from kernelkiln.frontend.numpy.batches import stacked, unstacked
from kernelkiln.frontend.routines.linalg import stacks
from kernelkiln.frontend.routines.linalg.operands import result_type, square, widened
from kernelkiln.frontend.routines.linalg.scalars import over_real, pick, product


@implements(np.linalg.det)
def det(a: Any) -> Any:
    a = square(a)
    dtype = result_type(a)
    pivots = stacks.signed_pivots(stacked(a, 2), widened(dtype))
    results = additions.empty((len(pivots),), dtype)
    for item in rolled(0, len(pivots)):
        # The exponent is kept apart, so that only the whole product can overflow or underflow.
        total, exponent, is_singular = pivots.dtype.type(1), np.int64(0), np.False_
        for k in rolled(0, pivots.shape[1]):
            fraction, own = _split(pivots[item, k])
            total, carry = _split(product(fraction, total))
            exponent, is_singular = exponent + own + carry, is_singular | (fraction == 0)
        results[item] = pick(is_singular, 0, _scaled(total, exponent))
    return unstacked(results, a, 2)[()]


def _split(x: Any) -> tuple[Any, Any]:
    if x.dtype.kind != "c":
        return np.frexp(x)
    exponent = np.frexp(np.maximum(abs(x.real), abs(x.imag)))[1]
    return _scaled(x, -exponent), exponent


def _scaled(x: Any, exponent: Any) -> Any:
    if x.dtype.kind != "c":
        return np.ldexp(x, exponent)
    return complex_parts.complex(np.ldexp(x.real, exponent), np.ldexp(x.imag, exponent))


@implements(np.linalg.slogdet)
def slogdet(a: Any) -> Any:
    a = square(a)
    dtype = result_type(a)
    pivots = stacks.signed_pivots(stacked(a, 2), widened(dtype))
    sizes, is_singular = abs(pivots), (pivots == 0).any(axis=1)
    signs = over_real(pivots, sizes) if dtype.kind == "c" else np.where(pivots < 0, -1.0, 1.0)
    sign = np.where(is_singular, 0, signs.prod(axis=1)).astype(dtype)
    logarithm = np.where(is_singular, -np.inf, np.log(sizes).sum(axis=1))
    logarithm = logarithm.astype(np.finfo(dtype).dtype)
    return SlogdetResult(unstacked(sign, a, 2)[()], unstacked(logarithm, a, 2)[()])
