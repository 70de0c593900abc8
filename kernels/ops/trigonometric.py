"""The trigonometric and hyperbolic functions. Angles are in radians."""

import numpy as np

import kernelkiln as kk

from ._common import FLOATS, INEXACT, NOT_F32, Array


@kk.kernel("T[...]", T=INEXACT, jit=NOT_F32)
def sin(x: Array) -> Array:
    """The sine."""
    return np.sin(x)


@kk.kernel("T[...]", T=INEXACT, jit=NOT_F32)
def cos(x: Array) -> Array:
    """The cosine."""
    return np.cos(x)


@kk.kernel("T[...]", T=INEXACT, jit=NOT_F32)
def tan(x: Array) -> Array:
    """The tangent."""
    return np.tan(x)


@kk.kernel("T[...]", T=INEXACT, jit=NOT_F32)
def asin(x: Array) -> Array:
    """The inverse sine."""
    return np.arcsin(x)


@kk.kernel("T[...]", T=INEXACT, jit=NOT_F32)
def acos(x: Array) -> Array:
    """The inverse cosine."""
    return np.arccos(x)


@kk.kernel("T[...]", T=INEXACT, jit=NOT_F32)
def atan(x: Array) -> Array:
    """The inverse tangent."""
    return np.arctan(x)


@kk.kernel("T[...], T[...]", T=FLOATS, jit=NOT_F32)
def atan2(y: Array, x: Array) -> Array:
    """The angle of the point (x, y), from -pi to pi."""
    return np.arctan2(y, x)


@kk.kernel("T[...]", T=INEXACT, jit=NOT_F32)
def sinh(x: Array) -> Array:
    """The hyperbolic sine."""
    return np.sinh(x)


@kk.kernel("T[...]", T=INEXACT, jit=NOT_F32)
def cosh(x: Array) -> Array:
    """The hyperbolic cosine."""
    return np.cosh(x)


@kk.kernel("T[...]", T=INEXACT, jit=NOT_F32)
def tanh(x: Array) -> Array:
    """The hyperbolic tangent."""
    return np.tanh(x)


@kk.kernel("T[...]", T=INEXACT, jit=NOT_F32)
def asinh(x: Array) -> Array:
    """The inverse hyperbolic sine."""
    return np.arcsinh(x)


@kk.kernel("T[...]", T=INEXACT, jit=NOT_F32)
def acosh(x: Array) -> Array:
    """The inverse hyperbolic cosine."""
    return np.arccosh(x)


@kk.kernel("T[...]", T=INEXACT, jit=NOT_F32)
def atanh(x: Array) -> Array:
    """The inverse hyperbolic tangent."""
    return np.arctanh(x)
