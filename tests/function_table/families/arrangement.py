"""Views, and new arrays from the elements of others."""

import numpy as np

from function_table.rows import row

FEW = "bool i16 u64 f32 c128"
"""For functions that only move elements."""


def named(names):
    return [getattr(np, name) for name in names.split()]


row(
    [
        *named("transpose matrix_transpose ravel flip flipud fliplr shape ndim size"),
        *named("diagonal tril triu diag"),
        np.linalg.matrix_transpose,
    ],
    "T[m, n]",
    types=FEW,
)
row(np.transpose, "T[k, m, n]", lambda f, x: f(x, (1, -1, 0)), types=FEW)
row([np.swapaxes, np.moveaxis], "T[k, m, n]", lambda f, x: f(x, 0, -1), types=FEW)
row([np.flip, np.expand_dims], "T[..., m, n]", lambda f, x: (f(x, -1), f(x, (-2, -1))), types=FEW)
row(np.squeeze, "T[n, 1]", lambda f, x: (f(x, 1), f(x, -1)), types=FEW)
row(np.reshape, "T[m, n]", lambda f, x: (f(x, -1), f(x, x.shape[::-1])), types=FEW)
row(np.reshape, "T[n]", lambda f, x: f(x, (-1, 2)), types=FEW)
row(np.broadcast_to, "T[n], T[m]", lambda f, x, y: f(x, (len(y), len(x))), types=FEW)
row(np.broadcast_arrays, "T[m, 1], U[n], T", types=FEW)
row(named("diagonal tril triu diag"), "T[m, n], i8", lambda f, x, k: f(x, int(k)), types=FEW)
row(named("diag tril triu"), "T[n]", lambda f, x: (f(x), f(x, -2)), types=FEW)
row(np.fill_diagonal, "T[m, n], T", types=FEW)
row(
    np.lib.stride_tricks.sliding_window_view,
    "T[m, n]",
    lambda f, x: (f(x, 2, 1), f(x, (2, 3))),
    types=FEW,
)
row(np.split, "T[m, n]", lambda f, x: (f(x, 2), f(x, [1, 3], axis=1)), types=FEW)

row(
    named("concatenate stack vstack hstack column_stack"),
    "T[m, n], U[m, n]",
    lambda f, x, y: f((x, y)),
)
row(named("vstack hstack column_stack"), "T[n], U[n]", lambda f, x, y: f([x, y]), types=FEW)
row(np.concatenate, "T[m, n], U[m, k]", lambda f, x, y: (f([x, y], -1), f([x, y], None)), types=FEW)
row(np.append, "T[m, n], U[k, n]", lambda f, x, y: (f(x, y), f(x, y, 0)), types=FEW)
row(np.roll, "T[m, n], i8", lambda f, x, k: (f(x, int(k)), f(x, (int(k), 1), (0, 1))), types=FEW)
row(np.tile, "T[m, n]", lambda f, x: (f(x, 2), f(x, (2, 0, 1))), types=FEW)
row(
    np.repeat,
    "T[m, n], i8",
    lambda f, x, k: (f(x, 2), f(x, k, 0)),
    types=FEW,
    values="plain ties",
    sizes={"m": [3, 1]},
)
for _mode in "constant", "edge", "wrap", "reflect", "symmetric":
    row(np.pad, "T[m, n]", lambda f, x, mode=_mode: f(x, ((1, 2), (7, 0)), mode), types=FEW)
row(np.take, "T[m, n], i8[k]", lambda f, x, at: (f(x, at), f(x, at, 1)), types=FEW)
row(
    np.take,
    "T[n], i8[k]",
    lambda f, x, at: (f(x, at, mode="clip"), f(x, at, mode="wrap")),
    types=FEW,
)
row(
    np.take_along_axis,
    "T[m, n], i64[m, k]",
    lambda f, x, at: f(x, at, 1),
    types=FEW,
    values="ties plain",
)
row(np.unravel_index, "T[n]", lambda f, at: f(at, (2, 3, 2)), types="i8 u8 i64 f32")
