"""Kernels that reduce a row and then use the result. Each reads its row from memory once."""

from typing import Any

import numpy as np

import kernelkiln as kk

Array = Any

EPSILON = 1e-5


@kk.kernel("T[..., n]", T="f32 f64")
def softmax(x: Array) -> Array:
    """Softmax over the last axis."""
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


@kk.kernel("T[..., n]", T="f32 f64")
def logsumexp(x: Array) -> Array:
    """log(sum(exp(x))) over the last axis, without overflow."""
    peak = x.max(-1)
    shift = np.where(np.isfinite(peak), peak, 0)
    return np.log(np.exp(x - shift[..., None]).sum(-1)) + shift


@kk.kernel("T[..., n], T[n], T[n]", T="f32 f64")
def layer_norm(x: Array, gamma: Array, beta: Array) -> Array:
    """Normalise the last axis to mean 0 and variance 1, then scale and shift it."""
    centred = x - x.mean(-1, keepdims=True)
    variance = (centred * centred).mean(-1, keepdims=True)
    return centred * kk.rsqrt(variance + EPSILON) * gamma + beta


@kk.kernel("T[..., n], T[n]", T="f32 f64")
def rms_norm(x: Array, gamma: Array) -> Array:
    """Divide the last axis by its root mean square, then scale it."""
    return x * kk.rsqrt((x * x).mean(-1, keepdims=True) + EPSILON) * gamma
