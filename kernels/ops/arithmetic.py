"""Arithmetic. Integers wrap, and dividing one by zero gives 0."""

import numpy as np

import kernelkiln as kk

from ._common import INEXACT, NOT_F32, NUMBERS, REALS, Array, is_integer


@kk.kernel("T[...]", T=NUMBERS, jit=NOT_F32)
def abs(x: Array) -> Array:
    """The magnitude. That of a complex number is real."""
    return np.abs(x)


@kk.kernel("T[...]", T=NUMBERS, jit=NOT_F32)
def neg(x: Array) -> Array:
    """-x."""
    return -x


@kk.kernel("T[...]", T=NUMBERS, jit=NOT_F32)
def sign(x: Array) -> Array:
    """x / |x|, or 0 where x is 0. NaN stays NaN."""
    return np.sign(x)


@kk.kernel("T[...]", T=NUMBERS, jit=NOT_F32)
def square(x: Array) -> Array:
    """x * x."""
    return np.square(x)


@kk.kernel("T[...]", T=NUMBERS, jit=NOT_F32)
def reciprocal(x: Array) -> Array:
    """1 / x. For integers it rounds toward zero."""
    return np.where(np.abs(x) == 1, x, 0) if is_integer(x) else np.reciprocal(x)


@kk.kernel("T[...], T[...]", T=NUMBERS, jit=NOT_F32)
def add(x: Array, y: Array) -> Array:
    """x + y."""
    return x + y


@kk.kernel("T[...], T[...]", T=NUMBERS, jit=NOT_F32)
def sub(x: Array, y: Array) -> Array:
    """x - y."""
    return x - y


@kk.kernel("T[...], T[...]", T=NUMBERS, jit=NOT_F32)
def mul(x: Array, y: Array) -> Array:
    """x * y."""
    return x * y


@kk.kernel("T[...], T[...]", T=INEXACT, jit=NOT_F32)
def mul_no_nan(x: Array, y: Array) -> Array:
    """x * y, but 0 where y is 0, even if x is infinite or NaN."""
    return np.where(y == 0, np.zeros_like(y), x * y)


def _quotient_toward_zero(x: Array, y: Array) -> Array:
    floor = x // y
    return floor + ((floor < 0) & (floor * y != x))


@kk.kernel("T[...], T[...]", T=NUMBERS, jit=NOT_F32)
def div(x: Array, y: Array) -> Array:
    """x / y. For integers it rounds toward zero, as in C."""
    return _quotient_toward_zero(x, y) if is_integer(x) else x / y


@kk.kernel("T[...], T[...]", T=INEXACT, jit=NOT_F32)
def div_no_nan(x: Array, y: Array) -> Array:
    """x / y, but 0 where y is 0."""
    return np.where(y == 0, np.zeros_like(y), x / y)


@kk.kernel("T[...], T[...]", T=INEXACT, jit=NOT_F32)
def xdivy(x: Array, y: Array) -> Array:
    """x / y, but 0 where x is 0."""
    return np.where(x == 0, np.zeros_like(x), x / y)


@kk.kernel("T[...], T[...]", T=REALS, jit=NOT_F32)
def truncate_div(x: Array, y: Array) -> Array:
    """x / y, rounded toward zero."""
    return _quotient_toward_zero(x, y) if is_integer(x) else np.trunc(x / y)


@kk.kernel("T[...], T[...]", T=REALS, jit=NOT_F32)
def floor_div(x: Array, y: Array) -> Array:
    """x / y, rounded down. A float quotient is rounded to its type first: 1 by 0.1 gives 10."""
    return x // y if is_integer(x) else np.floor(x / y)


@kk.kernel("T[...], T[...]", T=REALS, jit=NOT_F32)
def floor_mod(x: Array, y: Array) -> Array:
    """The remainder of x / y that has the sign of y."""
    return x % y


@kk.kernel("T[...], T[...]", T=NUMBERS, jit=NOT_F32)
def pow(x: Array, y: Array) -> Array:
    """x to the power y. A negative power of an integer rounds toward zero."""
    if not is_integer(x):
        return np.power(x, y)
    unsigned = np.dtype(f"u{x.itemsize}")  # It wraps alike, and needs no check of the exponent.
    power = np.power(x.astype(unsigned), np.where(y < 0, y & 1, y).astype(unsigned)).astype(x.dtype)
    return np.where((y < 0) & (np.abs(x) != 1), 0, power)


@kk.kernel("T[...], T[...]", T=NUMBERS, jit=NOT_F32)
def squared_difference(x: Array, y: Array) -> Array:
    """conj(x - y) * (x - y)."""
    difference = x - y
    if x.dtype.kind != "c":
        return np.square(difference)
    return (np.square(difference.real) + np.square(difference.imag)).astype(x.dtype)


@kk.kernel("T[...], T[...]", T=REALS, jit=NOT_F32)
def maximum(x: Array, y: Array) -> Array:
    """The larger of x and y, or NaN if either is NaN."""
    return np.maximum(x, y)


@kk.kernel("T[...], T[...]", T=REALS, jit=NOT_F32)
def minimum(x: Array, y: Array) -> Array:
    """The smaller of x and y, or NaN if either is NaN."""
    return np.minimum(x, y)
