"""Kernels from other fields, which show whether the speed comes from general schedules."""

from typing import Any

import numpy as np

import kernelkiln as kk

Array = Any

SOFTENING = 0.01


@kk.kernel("f32[m, n], i64[m]")
def cross_entropy(logits: Array, labels: Array) -> Array:
    peak = logits.max(-1)
    total = np.exp(logits - peak[:, None]).sum(-1)
    return np.log(total) + peak - np.take_along_axis(logits, labels[:, None], -1)[:, 0]


@kk.kernel("f32[...], f32[...], f32")
def huber_loss(guess: Array, truth: Array, delta: Array) -> Array:
    miss = np.abs(guess - truth)
    return np.where(miss < delta, 0.5 * miss * miss, delta * (miss - 0.5 * delta)).mean()


@kk.kernel("f32[..., q, k], bool[q, k], f32")
def masked_softmax(scores: Array, mask: Array, scale: Array) -> Array:
    kept = np.where(mask, scores * scale, -np.inf)
    e = np.exp(kept - kept.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


@kk.kernel("f32[t, h, 2, d], f32[t, d], f32[t, d]")
def rope(x: Array, cos: Array, sin: Array) -> Array:
    first, second, cos, sin = x[:, :, 0], x[:, :, 1], cos[:, None], sin[:, None]
    return np.stack([first * cos - second * sin, second * cos + first * sin], axis=2)


@kk.kernel("f32[...], f32[...]")
def swiglu(gate: Array, up: Array) -> Array:
    return gate / (1 + np.exp(-gate)) * up


@kk.kernel("f32[...], f32[...], f32[...], f32[...], f32")
def adam_step(weight: Array, gradient: Array, mean: Array, square: Array, rate: Array) -> Array:
    mean = 0.9 * mean + 0.1 * gradient
    square = 0.999 * square + 0.001 * gradient * gradient
    return weight - rate * mean / (np.sqrt(square) + 1e-8), mean, square


@kk.kernel("f32[h, w]")
def blur(x: Array) -> Array:
    across = x[:, :-2] + 2 * x[:, 1:-1] + x[:, 2:]
    return (across[:-2] + 2 * across[1:-1] + across[2:]) / 16


@kk.kernel("f32[h, w]")
def sobel(x: Array) -> Array:
    right, down = x[:, 2:] - x[:, :-2], x[2:] - x[:-2]
    gx = right[:-2] + 2 * right[1:-1] + right[2:]
    gy = down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]
    return np.sqrt(gx * gx + gy * gy)


@kk.kernel("u8[h, w, 3]")
def grey(image: Array) -> Array:
    wide = image.astype(np.int32)
    return ((77 * wide[..., 0] + 150 * wide[..., 1] + 29 * wide[..., 2]) >> 8).astype(np.uint8)


@kk.kernel("f32[c, h, w]")
def max_pool(x: Array) -> Array:
    c, h, w = x.shape
    return x.reshape(c, h // 2, 2, w // 2, 2).max((2, 4))


@kk.kernel("f32[n, 3], f32[n]")
def gravity(position: Array, mass: Array) -> Array:
    apart = position[None, :, :] - position[:, None, :]
    square = (apart * apart).sum(-1) + SOFTENING
    return (apart * (mass / (square * np.sqrt(square)))[:, :, None]).sum(1)


@kk.kernel("f32[a, b, c], f32")
def heat_step(u: Array, rate: Array) -> Array:
    inner = u[1:-1, 1:-1, 1:-1]
    around = u[:-2, 1:-1, 1:-1] + u[2:, 1:-1, 1:-1] + u[1:-1, :-2, 1:-1] + u[1:-1, 2:, 1:-1]
    return inner + rate * (around + u[1:-1, 1:-1, :-2] + u[1:-1, 1:-1, 2:] - 6 * inner)


@kk.kernel("f32[n, c, h, w]")
def batch_statistics(x: Array) -> Array:
    return x.mean((0, 2, 3)), x.var((0, 2, 3))


@kk.kernel("f32[..., n], f32[..., n]")
def cosine_similarity(a: Array, b: Array) -> Array:
    return (a * b).sum(-1) / np.sqrt((a * a).sum(-1) * (b * b).sum(-1))


@kk.kernel("f32[m, n]")
def z_scores(x: Array) -> Array:
    return (x - x.mean(0)) / x.std(0)


@kk.kernel("f32[..., n]")
def cumsum(x: Array) -> Array:
    return np.cumsum(x, -1)
