"""`specs/fields.py` for numba."""

from typing import Any

import numpy as np
from numba import get_num_threads, prange

from benchmarks.suite.specs.fields import SOFTENING

Array = Any
f32: Any = np.float32

_THREADS = get_num_threads()


def cross_entropy(logits: Array, labels: Array) -> Array:
    out = np.empty(len(labels), logits.dtype)
    for i in prange(len(labels)):
        peak, total = logits[i, 0], f32(0)
        for j in range(logits.shape[1]):
            peak = max(peak, logits[i, j])
        for j in range(logits.shape[1]):
            total += np.exp(logits[i, j] - peak)
        out[i] = np.log(total) + peak - logits[i, labels[i]]
    return out


def huber_loss(guess: Array, truth: Array, delta: Array) -> Array:
    total = f32(0)
    for i in prange(guess.shape[0]):
        row = f32(0)
        for j in range(guess.shape[1]):
            miss = abs(guess[i, j] - truth[i, j])
            row += f32(0.5) * miss * miss if miss < delta else delta * (miss - f32(0.5) * delta)
        total += row
    return total / guess.size


def masked_softmax(scores: Array, mask: Array, scale: Array) -> Array:
    out, (batch, queries, keys) = np.empty_like(scores), scores.shape
    for b in prange(batch):
        for i in range(queries):
            peak, total = f32(-1e30), f32(0)
            for j in range(keys):
                peak = max(peak, scores[b, i, j] * scale if mask[i, j] else f32(-1e30))
            for j in range(keys):
                out[b, i, j] = np.exp(scores[b, i, j] * scale - peak) if mask[i, j] else f32(0)
                total += out[b, i, j]
            for j in range(keys):
                out[b, i, j] /= total
    return out


def rope(x: Array, cos: Array, sin: Array) -> Array:
    out = np.empty_like(x)
    for t in prange(x.shape[0]):
        for h in range(x.shape[1]):
            for j in range(x.shape[3]):
                first, second, c, s = x[t, h, 0, j], x[t, h, 1, j], cos[t, j], sin[t, j]
                out[t, h, 0, j] = first * c - second * s
                out[t, h, 1, j] = second * c + first * s
    return out


def swiglu(gate: Array, up: Array) -> Array:
    return gate / (f32(1) + np.exp(-gate)) * up


def adam_step(weight: Array, gradient: Array, mean: Array, square: Array, rate: Array) -> Array:
    moved, means, squares = np.empty_like(weight), np.empty_like(mean), np.empty_like(square)
    for i in prange(len(weight)):
        m = f32(0.9) * mean[i] + f32(0.1) * gradient[i]
        v = f32(0.999) * square[i] + f32(0.001) * gradient[i] * gradient[i]
        moved[i], means[i], squares[i] = weight[i] - rate * m / (np.sqrt(v) + f32(1e-8)), m, v
    return moved, means, squares


def blur(x: Array) -> Array:
    out = np.empty((x.shape[0] - 2, x.shape[1] - 2), x.dtype)
    for i in prange(out.shape[0]):
        above, row, below = x[i], x[i + 1], x[i + 2]
        for j in range(out.shape[1]):
            corners = above[j] + above[j + 2] + below[j] + below[j + 2]
            edges = above[j + 1] + below[j + 1] + row[j] + row[j + 2]
            out[i, j] = (corners + f32(2) * edges + f32(4) * row[j + 1]) / f32(16)
    return out


def sobel(x: Array) -> Array:
    out = np.empty((x.shape[0] - 2, x.shape[1] - 2), x.dtype)
    for i in prange(out.shape[0]):
        above, row, below = x[i], x[i + 1], x[i + 2]
        for j in range(out.shape[1]):
            falling, rising = below[j + 2] - above[j], above[j + 2] - below[j]
            gx = falling + rising + f32(2) * (row[j + 2] - row[j])
            gy = falling - rising + f32(2) * (below[j + 1] - above[j + 1])
            out[i, j] = np.sqrt(gx * gx + gy * gy)
    return out


def grey(image: Array) -> Array:
    h, w, _ = image.shape
    out, rows = np.empty((h, w), np.uint8), image.reshape(h, 3 * w)
    for i in prange(h):
        row = rows[i]
        for j in range(w):
            out[i, j] = np.uint16(77 * row[3 * j] + 150 * row[3 * j + 1] + 29 * row[3 * j + 2]) >> 8
    return out


def max_pool(x: Array) -> Array:
    out = np.empty((x.shape[0], x.shape[1] // 2, x.shape[2] // 2), x.dtype)
    for c in prange(out.shape[0]):
        for i in range(out.shape[1]):
            upper, lower = x[c, 2 * i], x[c, 2 * i + 1]
            for j in range(out.shape[2]):
                out[c, i, j] = max(upper[2 * j], upper[2 * j + 1], lower[2 * j], lower[2 * j + 1])
    return out


def gravity(position: Array, mass: Array) -> Array:
    out, planes = np.empty_like(position), position.T.copy()
    for i in prange(len(mass)):
        x, y, z = position[i, 0], position[i, 1], position[i, 2]
        ax, ay, az = f32(0), f32(0), f32(0)
        for j in range(len(mass)):
            dx, dy, dz = planes[0, j] - x, planes[1, j] - y, planes[2, j] - z
            square = dx * dx + dy * dy + dz * dz + f32(SOFTENING)
            pull = mass[j] / (square * np.sqrt(square))
            ax += dx * pull
            ay += dy * pull
            az += dz * pull
        out[i, 0], out[i, 1], out[i, 2] = ax, ay, az
    return out


def heat_step(u: Array, rate: Array) -> Array:
    out = np.empty((u.shape[0] - 2, u.shape[1] - 2, u.shape[2] - 2), u.dtype)
    for i in prange(out.shape[0]):
        before, here, after = u[i], u[i + 1], u[i + 2]
        for j in range(out.shape[1]):
            for k in range(out.shape[2]):
                inner = here[j + 1, k + 1]
                around = here[j, k + 1] + here[j + 2, k + 1] + here[j + 1, k] + here[j + 1, k + 2]
                around += before[j + 1, k + 1] + after[j + 1, k + 1]
                out[i, j, k] = inner + rate * (around - f32(6) * inner)
    return out


def batch_statistics(x: Array) -> Array:
    n, channels, area = x.shape[0], x.shape[1], x.shape[2] * x.shape[3]
    planes = x.reshape(n, channels, area)
    means, variances = np.empty(channels, x.dtype), np.empty(channels, x.dtype)
    for c in prange(channels):
        total, squares = f32(0), f32(0)
        for i in range(n):
            for j in range(area):
                total += planes[i, c, j]
        mean = total / f32(n * area)
        for i in range(n):
            for j in range(area):
                squares += (planes[i, c, j] - mean) * (planes[i, c, j] - mean)
        means[c], variances[c] = mean, squares / f32(n * area)
    return means, variances


def cosine_similarity(a: Array, b: Array) -> Array:
    out = np.empty(len(a), a.dtype)
    for i in prange(len(a)):
        ab, aa, bb = f32(0), f32(0), f32(0)
        for j in range(a.shape[1]):
            ab += a[i, j] * b[i, j]
            aa += a[i, j] * a[i, j]
            bb += b[i, j] * b[i, j]
        out[i] = ab / np.sqrt(aa * bb)
    return out


def z_scores(x: Array) -> Array:
    (m, n), parts = x.shape, _THREADS
    out, moments = np.empty_like(x), np.empty((2, n), x.dtype)
    # Rows are padded, so that two threads never write one cache line.
    partial = np.empty((parts, n + 32), x.dtype)
    for moment in range(2):
        for part in prange(parts):
            for j in range(n):
                partial[part, j] = 0
            for i in range(m * part // parts, m * (part + 1) // parts):
                if moment == 0:
                    for j in range(n):
                        partial[part, j] += x[i, j]
                else:
                    for j in range(n):
                        partial[part, j] += (x[i, j] - moments[0, j]) * (x[i, j] - moments[0, j])
        for j in range(n):
            total = f32(0)
            for each in range(parts):
                total += partial[each, j]
            moments[moment, j] = total / m if moment == 0 else np.sqrt(m / total)
    for i in prange(m):
        for j in range(n):
            out[i, j] = (x[i, j] - moments[0, j]) * moments[1, j]
    return out


def cumsum(x: Array) -> Array:
    out = np.empty_like(x)
    for i in prange(x.shape[0]):
        total = f32(0)
        for j in range(x.shape[1]):
            total += x[i, j]
            out[i, j] = total
    return out
