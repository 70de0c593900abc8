"""The spec of each release's `stored.tar.xz`. A kernel that is here never changes."""

import numpy as np

import kernelkiln as kk


@kk.kernel("f32, f32[...], f32[...]", jit=True)
def axpy(a, x, y):
    return a * x + y


@kk.kernel("f64[..., n]", jit=True)
def centred(x):
    peak = x.max(-1, keepdims=True)
    return x - peak, peak


@kk.kernel("f64[n, n], i64[k], i64", jit=True)
def rows_of_a_power(x, rows, turns):
    return kk.fori_loop(0, turns, lambda _, power: power @ x, x)[rows] * np.array(0.5)


@kk.kernel("f64[n]", jit=True)
def endless(x):
    return kk.while_loop(lambda s: s.max() < 5, np.sin, x)
