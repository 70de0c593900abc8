"""Roots, exponentials and logarithms."""

import numpy as np

import kernelkiln as kk

from ._common import INEXACT, NOT_F32, Array, rounded_once


@kk.kernel("T[...]", T=INEXACT, jit=NOT_F32)
def sqrt(x: Array) -> Array:
    """The square root."""
    return np.sqrt(x)


@kk.kernel("T[...]", T=INEXACT, jit=NOT_F32)
def rsqrt(x: Array) -> Array:
    """1 / sqrt(x)."""
    return rounded_once(kk.rsqrt, x)


@kk.kernel("T[...]", T=INEXACT, jit=NOT_F32)
def exp(x: Array) -> Array:
    """e to the power x."""
    return np.exp(x)


@kk.kernel("T[...]", T=INEXACT, jit=NOT_F32)
def expm1(x: Array) -> Array:
    """exp(x) - 1, accurate near 0."""
    return np.expm1(x)


@kk.kernel("T[...]", T=INEXACT, jit=NOT_F32)
def log(x: Array) -> Array:
    """The natural logarithm."""
    return np.log(x)


@kk.kernel("T[...]", T=INEXACT, jit=NOT_F32)
def log1p(x: Array) -> Array:
    """log(1 + x), accurate near 0."""
    return np.log1p(x)


@kk.kernel("T[...], T[...]", T=INEXACT, jit=NOT_F32)
def xlogy(x: Array, y: Array) -> Array:
    """x * log(y), but 0 where x is 0, even if y is NaN."""
    return rounded_once(lambda x, y: np.where(x == 0, 0, x * np.log(y)), x, y)


@kk.kernel("T[...], T[...]", T=INEXACT, jit=NOT_F32)
def xlog1py(x: Array, y: Array) -> Array:
    """x * log1p(y), but 0 where x is 0, even if y is NaN."""
    return rounded_once(lambda x, y: np.where(x == 0, 0, x * np.log1p(y)), x, y)
