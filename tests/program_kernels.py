"""Kernels that change their arguments, return nothing, raise, or work out their results' shapes."""

import numpy as np

import kernelkiln as kk


class Diverged(ArithmeticError):
    pass


@kk.kernel("f64[n], f64[n]")
def accumulate(total, x):
    """Adds x."""
    for i in range(len(x)):
        if x[i] < 0:
            raise Diverged(f"x[{i}] is {x[i]}, or {x[i]:.1e}: 100% {{wrong}} ✗")
        total[i] += x[i]


@kk.kernel("f32[...], f32[...]")
def scale(x, factor):
    x *= factor
    return x.sum()


@kk.kernel("f64[m, n], u8[p, q]")
def clear(x, other):
    x[:] = 0


@kk.kernel("i64, i64", domain=(0, 9))
def table(height, width):
    return np.zeros((height, width), np.int32) + np.arange(width, dtype=np.int32)


@kk.kernel("f64[n], i64[1]")
def positives(x, calls):
    calls[0] += 1
    kept, size = np.empty_like(x), 0
    for value in x:
        if value > 0:
            kept[size] = value
            size += 1
    return kept[:size], size


@kk.kernel("f64[n], i64")
def mark_then_make(x, size):
    x[:] = 1
    return np.ones(size)


@kk.kernel("f64[n]")
def mark_then_shorten(x):
    x[:] = 1
    return np.zeros(len(x) - 2)


@kk.kernel("i64, f32")
def complain(kind, x):
    assert kind != 1
    if kind == 2:
        raise np.linalg.LinAlgError(f"a\0b {kind > 1} {kind:03d} {x:.2f}")
    if kind == 3:
        raise KeyError("ж" * 300)
