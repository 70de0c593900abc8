"""Changes of type, and the parts of complex numbers."""

import numpy as np

import kernelkiln as kk

from ._common import COMPLEX, EVERY_TYPE, NOT_F32, Array, all_but


@kk.kernel("T[...], U[...]", T=EVERY_TYPE, U=EVERY_TYPE, jit=all_but("i32", "f32"))
def cast(x: Array, like: Array) -> Array:
    """x in the type of `like`, whose values are not read.

    A float saturates to an integer, and NaN gives 0. A complex number loses its imaginary part.
    """
    loses_a_part = x.dtype.kind == "c" and like.dtype.kind not in "bc"
    return (x.real if loses_a_part else x).astype(like.dtype)


@kk.kernel("T[...]", T=EVERY_TYPE, jit=NOT_F32)
def zeros_like(x: Array) -> Array:
    """Zeros, in the type and shape of x."""
    return np.zeros_like(x)


@kk.kernel("T[...]", T=EVERY_TYPE, jit=NOT_F32)
def ones_like(x: Array) -> Array:
    """Ones, in the type and shape of x."""
    return np.ones_like(x)


@kk.kernel("T[...], T[...]", T="f32 f64", jit=NOT_F32)
def complex(real: Array, imag: Array) -> Array:
    """The complex number with these parts."""
    return kk.complex(real, imag)


@kk.kernel("T[...]", T=COMPLEX, jit="c128")
def real(x: Array) -> Array:
    """The real part."""
    return np.real(x)


@kk.kernel("T[...]", T=COMPLEX, jit="c128")
def imag(x: Array) -> Array:
    """The imaginary part."""
    return np.imag(x)


@kk.kernel("T[...]", T=COMPLEX, jit="c128")
def conj(x: Array) -> Array:
    """The complex conjugate."""
    return np.conj(x)


@kk.kernel("T[...]", T=COMPLEX, jit="c128")
def angle(x: Array) -> Array:
    """The argument, from -pi to pi."""
    return np.angle(x)


@kk.kernel("T[...]", T=COMPLEX, jit="c128")
def complex_abs(x: Array) -> Array:
    """The magnitude, without overflow on the way."""
    return np.abs(x)
