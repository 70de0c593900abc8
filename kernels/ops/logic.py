"""Comparisons, logic and bits."""

import numpy as np

import kernelkiln as kk

from ._common import EVERY_TYPE, INTEGERS, NOT_F32, REALS, Array, all_but


@kk.kernel("T[...], T[...]", T=EVERY_TYPE, jit=NOT_F32)
def equal(x: Array, y: Array) -> Array:
    """x == y."""
    return x == y


@kk.kernel("T[...], T[...]", T=EVERY_TYPE, jit=NOT_F32)
def not_equal(x: Array, y: Array) -> Array:
    """x != y."""
    return x != y


@kk.kernel("T[...], T[...]", T=REALS, jit=NOT_F32)
def less(x: Array, y: Array) -> Array:
    """x < y."""
    return x < y


@kk.kernel("T[...], T[...]", T=REALS, jit=NOT_F32)
def less_equal(x: Array, y: Array) -> Array:
    """x <= y."""
    return x <= y


@kk.kernel("T[...], T[...]", T=REALS, jit=NOT_F32)
def greater(x: Array, y: Array) -> Array:
    """x > y."""
    return x > y


@kk.kernel("T[...], T[...]", T=REALS, jit=NOT_F32)
def greater_equal(x: Array, y: Array) -> Array:
    """x >= y."""
    return x >= y


@kk.kernel("bool[...]")
def logical_not(x: Array) -> Array:
    """Whether x is false."""
    return np.logical_not(x)


@kk.kernel("bool[...], bool[...]")
def logical_and(x: Array, y: Array) -> Array:
    """Whether both are true."""
    return np.logical_and(x, y)


@kk.kernel("bool[...], bool[...]")
def logical_or(x: Array, y: Array) -> Array:
    """Whether either is true."""
    return np.logical_or(x, y)


@kk.kernel("bool[...], T[...], T[...]", T=EVERY_TYPE, jit=all_but("bool", "f32"))
def select(condition: Array, t: Array, e: Array) -> Array:
    """t where the condition holds, and e elsewhere."""
    return np.where(condition, t, e)


@kk.kernel("T[...]", T=INTEGERS, jit=all_but("i32"))
def invert(x: Array) -> Array:
    """x with every bit flipped."""
    return ~x


@kk.kernel("T[...], T[...]", T=INTEGERS, jit=all_but("i32"))
def bitwise_and(x: Array, y: Array) -> Array:
    """The bits that are set in both."""
    return x & y


@kk.kernel("T[...], T[...]", T=INTEGERS, jit=all_but("i32"))
def bitwise_or(x: Array, y: Array) -> Array:
    """The bits that are set in either."""
    return x | y


@kk.kernel("T[...], T[...]", T=INTEGERS, jit=all_but("i32"))
def bitwise_xor(x: Array, y: Array) -> Array:
    """The bits that are set in exactly one."""
    return x ^ y


@kk.kernel("T[...], T[...]", T=INTEGERS, jit=all_but("i32"))
def left_shift(x: Array, y: Array) -> Array:
    """x << y. A count that is negative or too large shifts every bit out."""
    return x << y


@kk.kernel("T[...], T[...]", T=INTEGERS, jit=all_but("i32"))
def right_shift(x: Array, y: Array) -> Array:
    """x >> y, keeping the sign. A count that is negative or too large shifts every bit out."""
    return x >> y
