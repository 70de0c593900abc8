"""Rounding, and the structure of floats."""

import numpy as np

import kernelkiln as kk

from ._common import FLOATS, INEXACT, NOT_F32, REALS, Array, is_integer


@kk.kernel("T[...]", T=FLOATS, jit=NOT_F32)
def ceil(x: Array) -> Array:
    """The least whole number that is not below x."""
    return np.ceil(x)


@kk.kernel("T[...]", T=FLOATS, jit=NOT_F32)
def floor(x: Array) -> Array:
    """The greatest whole number that is not above x."""
    return np.floor(x)


@kk.kernel("T[...]", T=FLOATS, jit=NOT_F32)
def rint(x: Array) -> Array:
    """The nearest whole number. A tie goes to the even one."""
    return np.rint(x)


@kk.kernel("T[...]", T=REALS, jit=NOT_F32)
def round(x: Array) -> Array:
    """As `rint`, and an integer stays as it is."""
    return np.copy(x) if is_integer(x) else np.rint(x)


@kk.kernel("T[...], T[...]", T=FLOATS, jit=NOT_F32)
def next_after(x1: Array, x2: Array) -> Array:
    """The neighbour of x1 in the direction of x2."""
    return np.nextafter(x1, x2)


@kk.kernel("T[...]", T=INEXACT, jit=NOT_F32)
def is_finite(x: Array) -> Array:
    """Whether x is neither infinite nor NaN."""
    return np.isfinite(x)


@kk.kernel("T[...]", T=INEXACT, jit=NOT_F32)
def is_inf(x: Array) -> Array:
    """Whether x is infinite."""
    return np.isinf(x)


@kk.kernel("T[...]", T=INEXACT, jit=NOT_F32)
def is_nan(x: Array) -> Array:
    """Whether x is NaN."""
    return np.isnan(x)
