"""The spec for the tests of the GPU runtime and of other libraries' arrays."""

import numpy as np

import kernelkiln as kk

WEIGHTS = np.arange(1, 41, dtype=np.float32)


@kk.kernel("f32, f32[...], f32[...]")
def axpy(a, x, y):
    return a * x + y


@kk.kernel("T[...]", T="i8 bf16 c128")
def twice(x):
    return x + x


@kk.kernel("T[], T[n]", T="i8 f16 f32 c128")
def scale(factor, x):
    return factor * x


@kk.kernel("f32[m, 40]")
def weigh(x):
    """It has a constant, a temporary and two results."""
    weighed = x * WEIGHTS
    return weighed - weighed.max(0).min(), x + 1


@kk.kernel("f32[n, m], c128, bool, f32[..., m]")
def awkward(ctx, float, out, batch):
    """Names that C has uses for, and a comment's end: */ ??/"""
    return ctx.sum(0) * np.real(float).astype(np.float32) + np.where(out, batch, 0)
