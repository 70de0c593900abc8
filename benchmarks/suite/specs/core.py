"""The kernels that the goals are set on. The shipped ones are declared again, in f32 alone."""

from typing import Any

import numpy as np
from kernels.fused import elementwise, reductions, rows

import kernelkiln as kk

Array = Any

EARTH_RADIUS = 6371.0


def _again(signature: str, shipped: Any) -> Any:
    return kk.kernel(signature)(shipped.__wrapped__)


axpy = _again("f32, f32[...], f32[...]", elementwise.axpy)
bias_gelu = _again("f32[..., n], f32[n]", elementwise.bias_gelu)
black_scholes = _again("f32[...], f32[...], f32[...], f32, f32", elementwise.black_scholes)
softmax = _again("f32[..., n]", rows.softmax)
layer_norm = _again("f32[..., n], f32[n], f32[n]", rows.layer_norm)
rms_norm = _again("f32[..., n], f32[n]", rows.rms_norm)
logsumexp = _again("f32[..., n]", rows.logsumexp)
sum = _again("f32[...]", reductions.sum)
column_sum = _again("f32[..., m, n]", reductions.column_sum)
argmax = _again("f32[..., n]", reductions.argmax)


@kk.kernel("f32[...]")
def exp(x: Array) -> Array:
    return np.exp(x)


@kk.kernel("f32[...]")
def tanh(x: Array) -> Array:
    return np.tanh(x)


@kk.kernel("f32[...]")
def log(x: Array) -> Array:
    return np.log(x)


@kk.kernel("f64[...], f64[...], f64[...], f64[...]")
def haversine(lat1: Array, lon1: Array, lat2: Array, lon2: Array) -> Array:
    across = np.cos(lat1) * np.cos(lat2) * np.sin((lon2 - lon1) / 2) ** 2
    return 2 * EARTH_RADIUS * np.arcsin(np.sqrt(np.sin((lat2 - lat1) / 2) ** 2 + across))


@kk.kernel("f32[k, m, n]")
def middle_variance(x: Array) -> Array:
    return x.var(1)


@kk.kernel("f32[n, m], f32[m, n]")
def transpose_add(x: Array, y: Array) -> Array:
    return x.T + y


@kk.kernel("f32[m, n]")
def stencil(x: Array) -> Array:
    return x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:] - 4 * x[1:-1, 1:-1]


@kk.kernel("u8[h, w, 3], f32[3], f32[3]")
def normalise_image(image: Array, mean: Array, deviation: Array) -> Array:
    planes = image.transpose(2, 0, 1).astype(np.float32) / 255
    return (planes - mean[:, None, None]) / deviation[:, None, None]


@kk.kernel("f32[n, 3], f32[m, 3]")
def squared_distances(a: Array, b: Array) -> Array:
    return ((a[:, None, :] - b[None, :, :]) ** 2).sum(-1)


@kk.kernel("c64[...], c64[...]")
def abs_of_product(a: Array, b: Array) -> Array:
    return np.abs(a * b)


@kk.kernel("f32[m, k], f32[k, n], f32[n]")
def dense_relu(a: Array, b: Array, c: Array) -> Array:
    return np.maximum(a @ b + c, 0)
