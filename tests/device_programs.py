"""The spec for the tests of a GPU's BLAS, its late index errors and its driver's failures."""

import numpy as np

import kernelkiln as kk

OFFSETS = np.arange(3, dtype=np.float64) ** 2


@kk.kernel("T[..., m, k], T[..., k, n]", T="f32 f64")
def product(a, b):
    return a @ b


@kk.kernel("f16[m, k], f16[k, n]")
def halves(a, b):
    return a @ b


@kk.kernel("f64[m, 3], i64[k], f64[3, n]")
def embed(table, rows, weights):
    """It has a constant, a check of indices, and a product with an epilogue."""
    return np.maximum((table[rows] + OFFSETS) @ weights, 0)


@kk.kernel("i64[n], i64[]")
def follow(links, start):
    """From a bad link it would go on for ever, between 0 and that."""
    return kk.while_loop(lambda at: at != 1, lambda at: links[at], start)
