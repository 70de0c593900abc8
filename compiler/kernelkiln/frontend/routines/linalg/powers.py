"""Powers of a matrix, by repeated squaring."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import implements
from kernelkiln.frontend.routines.linalg.operands import square
from kernelkiln.frontend.routines.linalg.systems import inv

_HIGHEST_UNROLLED = 8


@implements(np.linalg.matrix_power)
def matrix_power(a: Any, n: Any) -> Any:
    base, n = square(a), operator.index(n)
    if not isinstance(n, int):
        return _power(_inverse_if(n < 0, base), abs(n))
    if n == 1:
        return np.asarray(a)
    base, n = inv(base) if n < 0 else base, abs(n)
    if n == 0:
        return _identities(base)
    return _short_power(base, n) if n <= _HIGHEST_UNROLLED else _power(base, n)


def _inverse_if(is_wanted: Any, a: Any) -> Any:
    if a.dtype.kind not in "biu":
        return inv(a) if is_wanted else a.copy()
    if is_wanted:
        raise ValueError(
            "matrix_power: a negative exponent would change the type; convert the matrix to floats"
        )
    return a


def _identities(like: Any) -> Any:
    return np.broadcast_to(np.eye(like.shape[-1], dtype=like.dtype), like.shape).copy()


def _short_power(a: Any, n: int) -> Any:
    if n == 1:
        return a
    half = _short_power(a, n // 2)
    return half @ half @ a if n % 2 else half @ half


def _power(a: Any, n: Any) -> Any:
    """The identity is never a factor, since its zeros would turn an infinity into NaN."""
    result, has_factor, a = _identities(a), False, a.copy()
    while n > 0:
        if n % 2:
            result, has_factor = result @ a if has_factor else a.copy(), True
        n //= 2
        if n > 0:
            a = a @ a
    return result
