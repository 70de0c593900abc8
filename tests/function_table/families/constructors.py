"""New arrays from shapes and numbers."""

import numpy as np

import kernelkiln as kk
from function_table.rows import FLOATS, row

FEW = "bool i16 u64 f32 c128"

row(
    [np.array, np.asarray, np.asanyarray, kk.asarray],
    "T[n], T",
    lambda f, x, y: (f(x), f(y), f([y, y]), f(x, complex)),
    types=FEW,
)
row(
    [np.ascontiguousarray, np.asfortranarray, np.atleast_1d, np.atleast_2d],
    "T[m, n], T[n], T",
    lambda f, *arrays: [f(x) for x in arrays],
    types=FEW,
)
row(
    [np.zeros, np.ones, kk.zeros, kk.ones],
    "T[m, n]",
    lambda f, x: (f(x.shape), f(len(x), x.dtype)),
    types=FEW,
)
row(
    [np.zeros, np.eye, np.identity, np.tri, np.arange, kk.arange],
    "i8",
    lambda f, n: f(int(n)),
    values="plain ties",
)
row([np.full, kk.full], "T[n], U", lambda f, x, y: (f(len(x), y), f((2, len(x)), x)), types=FEW)
row(
    [np.zeros_like, np.ones_like],
    "T[..., n], T",
    lambda f, x, y: (f(x), f(y), f(x, np.int8)),
    types=FEW,
)
row(np.full_like, "T[m, n], T", types=FEW)
row([np.empty, np.ndarray], "T[m, n]", lambda f, x: f(x.shape, x.dtype)[:0], types=FEW)
row(np.empty_like, "T[m, n]", lambda f, x: f(x)[:0], types=FEW)
row([np.eye, np.tri], "T[m, n], i8", lambda f, x, k: f(*x.shape, int(k), x.dtype), types=FEW)

row(
    np.arange,
    "T, T, T",
    types=f"i8 i64 u8 {FLOATS}",
    values="plain",
    given=lambda a, b, step: (a, b, step + (abs(step) < 0.1)),
)
row(
    np.linspace,
    "T, U, i8",
    lambda f, a, b, n: (f(a, b, n), f(a, b, abs(n) + 1, False, True)),
    error=4,
    values="plain ties",
)
row(np.linspace, "T[n], U", lambda f, a, b: (f(a, b, 4), f(a, b, 3, axis=1)), error=4)
row(
    np.logspace,
    "T, U",
    lambda f, a, b: (f(a, b, 4), f(a, b, 3, False, 2.0)),
    error=64,
    values="plain",
)
row(
    np.meshgrid,
    "T[m], U[n]",
    lambda f, x, y: (f(x, y), f(x, y, sparse=True, indexing="ij"), f(x, y, copy=False)),
    types=FEW,
)
row(np.ix_, "i32[m], bool[n]")
row(np.indices, "f32[m, n]", lambda f, x: (f(x.shape), f(x.shape, np.int8, sparse=True)))
row(
    [np.mgrid, np.ogrid],
    "f32[m, n], f64",
    lambda f, x, y: (f[: len(x), 1 : x.shape[1] : 2], f[0:y:4j]),
    error=2,
    values="plain",
)
row(np.r_, "T[n], U", lambda f, x, y: f[x, y, 0, : len(x)], types=FEW)
row(
    [np.hanning, np.hamming, np.blackman],
    "i8",
    lambda f, n: f(int(n)),
    error=4,
    values="plain ties",
)
