"""The error function, and the gamma function's family."""

import kernelkiln as kk

from ._common import FLOATS, NOT_F32, Array


@kk.kernel("T[...]", T=FLOATS, jit=NOT_F32)
def erf(x: Array) -> Array:
    """The error function."""
    return kk.erf(x)


@kk.kernel("T[...]", T=FLOATS, jit=NOT_F32)
def erfc(x: Array) -> Array:
    """1 - erf(x), accurate for large x."""
    return kk.erfc(x)


@kk.kernel("T[...]", T=FLOATS, jit=NOT_F32)
def lgamma(x: Array) -> Array:
    """The logarithm of the gamma function's magnitude."""
    return kk.lgamma(x)


@kk.kernel("T[...]", T=FLOATS, jit=NOT_F32)
def digamma(x: Array) -> Array:
    """The derivative of `lgamma`. It is NaN at the negative integers."""
    return kk.digamma(x)


@kk.kernel("T[...], T[...]", T=FLOATS, jit=NOT_F32)
def polygamma(a: Array, x: Array) -> Array:
    """The derivative of order a of `digamma`. It is NaN unless a is whole and not negative."""
    return kk.polygamma(a, x)


@kk.kernel("T[...], T[...]", T=FLOATS, jit=NOT_F32)
def zeta(x: Array, q: Array) -> Array:
    """Hurwitz's zeta function: the sum of (q + n) ** -x over n from 0. It is NaN for x < 1."""
    return kk.zeta(x, q)
