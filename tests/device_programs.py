"""The spec for tests of a GPU's BLAS, its late index errors, its driver's failures and loops."""

import numpy as np

import kernelkiln as kk

OFFSETS = np.arange(3, dtype=np.float64) ** 2


@kk.kernel("T[..., m, k], T[..., k, n]", T="f32 f64")
def product(a, b):
    return a @ b


@kk.kernel("f16[m, k], f16[k, n]")
def halves(a, b):
    return a @ b


@kk.kernel("f64[m, d], i64[k], f64[d, n]")
def embed(table, rows, weights):
    """It has a constant, a check of indices, and a product with an epilogue."""
    return np.maximum((table[rows] + OFFSETS[np.arange(len(weights)) % 3]) @ weights, 0)


@kk.kernel("i64[n], i64[]")
def follow(links, start):
    """From a bad link it would go on for ever, between 0 and that."""
    return kk.while_loop(lambda at: at != 1, lambda at: links[at], start)


@kk.kernel("f64[m, n], f64[m, n], i64")
def smooth(a, b, steps):
    """Each step launches a thread for each point."""
    for _ in range(steps):
        for i in range(1, a.shape[0] - 1):
            for j in range(1, a.shape[1] - 1):
                b[i, j] = (a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1]) / 4
        a[1:-1, 1:-1] = b[1:-1, 1:-1]


@kk.kernel("f64[n, 3]")
def nearest(points):
    """Its threads have temporaries of their own, reduce, and may raise."""
    least, where = np.inf, -1
    for i in range(len(points)):
        squares = points[i] ** 2
        if squares[i % 3] > 100:
            raise ValueError(f"point {i} is too far")
        distance = squares.sum()
        if distance < least:
            least, where = distance, i
    return least, where


@kk.kernel("i64[n], i64[]")
def mark_path(links, start):
    """One thread runs it. It changes its argument, and on a circle it never ends."""
    at, steps = int(start), 0
    while links[at] >= 0:
        following = links[at]
        links[at] = following % 1000
        at, steps = following, steps + 1
    return steps
