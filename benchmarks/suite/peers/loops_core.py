"""`specs/core.py` for numba. A bare constant would make it compute in f64, hence all the `f32`."""

import math
from typing import Any

import numpy as np
from kernels.fused.rows import EPSILON
from numba import get_num_threads, prange

from benchmarks.suite.specs.core import EARTH_RADIUS

Array = Any
f32: Any = np.float32

_TILE = 32
_THREADS = get_num_threads()


def axpy(a: Array, x: Array, y: Array) -> Array:
    out = np.empty_like(x)
    for i in prange(x.shape[0]):
        for j in range(x.shape[1]):
            out[i, j] = a * x[i, j] + y[i, j]
    return out


def bias_gelu(x: Array, bias: Array) -> Array:
    out = np.empty_like(x)
    for i in prange(x.shape[0]):
        for j in range(x.shape[1]):
            h = x[i, j] + bias[j]
            inner = f32(math.sqrt(2 / math.pi)) * (h + f32(0.044715) * h * h * h)
            out[i, j] = h / (f32(1) + np.exp(f32(-2) * inner))
    return out


def exp(x: Array) -> Array:
    return np.exp(x)


def tanh(x: Array) -> Array:
    return np.tanh(x)


def log(x: Array) -> Array:
    return np.log(x)


def black_scholes(spot: Array, strike: Array, years: Array, rate: Array, sigma: Array) -> Array:
    out = np.empty_like(spot)
    for i in prange(len(spot)):
        spread = sigma * np.sqrt(years[i])
        d1 = (np.log(spot[i] / strike[i]) + (rate + f32(0.5) * sigma * sigma) * years[i]) / spread
        first = f32(1) + math.erf(d1 * f32(math.sqrt(0.5)))
        second = f32(1) + math.erf((d1 - spread) * f32(math.sqrt(0.5)))
        out[i] = f32(0.5) * (spot[i] * first - strike[i] * np.exp(-rate * years[i]) * second)
    return out


def haversine(lat1: Array, lon1: Array, lat2: Array, lon2: Array) -> Array:
    out = np.empty_like(lat1)
    for i in prange(len(out)):
        across = np.cos(lat1[i]) * np.cos(lat2[i]) * np.sin((lon2[i] - lon1[i]) / 2) ** 2
        along = np.sin((lat2[i] - lat1[i]) / 2) ** 2
        out[i] = 2 * EARTH_RADIUS * np.arcsin(np.sqrt(along + across))
    return out


def softmax(x: Array) -> Array:
    out = np.empty_like(x)
    for i in prange(x.shape[0]):
        peak, total = x[i, 0], f32(0)
        for j in range(x.shape[1]):
            peak = max(peak, x[i, j])
        for j in range(x.shape[1]):
            out[i, j] = np.exp(x[i, j] - peak)
            total += out[i, j]
        for j in range(x.shape[1]):
            out[i, j] /= total
    return out


def layer_norm(x: Array, gamma: Array, beta: Array) -> Array:
    out, n = np.empty_like(x), x.shape[1]
    for i in prange(x.shape[0]):
        total, squares = f32(0), f32(0)
        for j in range(n):
            total += x[i, j]
        mean = total / f32(n)
        for j in range(n):
            squares += (x[i, j] - mean) * (x[i, j] - mean)
        scale = f32(1) / np.sqrt(squares / f32(n) + f32(EPSILON))
        for j in range(n):
            out[i, j] = (x[i, j] - mean) * scale * gamma[j] + beta[j]
    return out


def rms_norm(x: Array, gamma: Array) -> Array:
    out, n = np.empty_like(x), x.shape[1]
    for i in prange(x.shape[0]):
        squares = f32(0)
        for j in range(n):
            squares += x[i, j] * x[i, j]
        scale = f32(1) / np.sqrt(squares / f32(n) + f32(EPSILON))
        for j in range(n):
            out[i, j] = x[i, j] * scale * gamma[j]
    return out


def logsumexp(x: Array) -> Array:
    out = np.empty(x.shape[0], x.dtype)
    for i in prange(x.shape[0]):
        peak, total = x[i, 0], f32(0)
        for j in range(x.shape[1]):
            peak = max(peak, x[i, j])
        for j in range(x.shape[1]):
            total += np.exp(x[i, j] - peak)
        out[i] = np.log(total) + peak
    return out


def sum(x: Array) -> Array:
    total = f32(0)
    for i in prange(x.shape[0]):
        row = f32(0)
        for j in range(x.shape[1]):
            row += x[i, j]
        total += row
    return total


def column_sum(x: Array) -> Array:
    (m, n), parts = x.shape, _THREADS
    partial, out = np.empty((parts, n), x.dtype), np.empty(n, x.dtype)
    for part in prange(parts):
        for j in range(n):
            partial[part, j] = 0
        for i in range(m * part // parts, m * (part + 1) // parts):
            for j in range(n):
                partial[part, j] += x[i, j]
    for j in range(n):
        total = f32(0)
        for each in range(parts):
            total += partial[each, j]
        out[j] = total
    return out


def argmax(x: Array) -> Array:
    out = np.empty(x.shape[0], np.int64)
    for i in prange(x.shape[0]):
        peak, where = x[i, 0], 0
        for j in range(x.shape[1]):
            if x[i, j] > peak:
                peak, where = x[i, j], j
        out[i] = where
    return out


def middle_variance(x: Array) -> Array:
    k, m, n = x.shape
    out = np.empty((k, n), x.dtype)
    for i in prange(k):
        mean, variance, share = np.zeros(n, x.dtype), out[i], f32(1 / m)
        variance[:] = 0
        for row in range(m):
            for j in range(n):
                mean[j] += x[i, row, j] * share
        for row in range(m):
            for j in range(n):
                variance[j] += (x[i, row, j] - mean[j]) * (x[i, row, j] - mean[j]) * share
    return out


def transpose_add(x: Array, y: Array) -> Array:
    out, (m, n) = np.empty_like(y), y.shape
    for band in prange((m + _TILE - 1) // _TILE):
        top = np.int64(band) * _TILE
        for left in range(0, n, _TILE):
            for i in range(top, min(m, top + _TILE)):
                column = x[left : left + _TILE, i]
                row, result = y[i, left : left + _TILE], out[i, left : left + _TILE]
                for j in range(len(row)):
                    result[j] = column[j] + row[j]
    return out


def stencil(x: Array) -> Array:
    out = np.empty((x.shape[0] - 2, x.shape[1] - 2), x.dtype)
    for i in prange(out.shape[0]):
        above, row, below = x[i], x[i + 1], x[i + 2]
        for j in range(out.shape[1]):
            out[i, j] = above[j + 1] + below[j + 1] + row[j] + row[j + 2] - f32(4) * row[j + 1]
    return out


def normalise_image(image: Array, mean: Array, deviation: Array) -> Array:
    h, w, _ = image.shape
    out, rows = np.empty((3, h, w), f32), image.reshape(h, 3 * w)
    for i in prange(h):
        for c in range(3):
            scale, shift = f32(1 / 255) / deviation[c], mean[c] / deviation[c]
            channel = rows[i, c:]
            for j in range(w):
                out[c, i, j] = f32(channel[3 * j]) * scale - shift
    return out


def squared_distances(a: Array, b: Array) -> Array:
    out, planes = np.empty((len(a), len(b)), a.dtype), b.T.copy()
    for i in prange(len(a)):
        x, y, z = a[i, 0], a[i, 1], a[i, 2]
        for j in range(len(b)):
            dx, dy, dz = x - planes[0, j], y - planes[1, j], z - planes[2, j]
            out[i, j] = dx * dx + dy * dy + dz * dz
    return out


def abs_of_product(a: Array, b: Array) -> Array:
    out = np.empty(len(a), f32)
    for i in prange(len(a)):
        out[i] = abs(a[i] * b[i])
    return out


def dense_relu(a: Array, b: Array, c: Array) -> Array:
    out = a @ b
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = max(out[i, j] + c[j], f32(0))
    return out
