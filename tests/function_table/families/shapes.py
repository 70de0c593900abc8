"""Turning, splitting and joining arrays, making indices, and writing through them."""

import numpy as np

from function_table.rows import INEXACT, row

FEW = "bool i16 f32 c128"
"""For functions that only move elements."""
MOVING = {"types": "u8 c64", "values": "plain special"}
SMALL = {"values": "plain ties"}

row(np.rot90, "T[m, n]", lambda f, x: [f(x, k) for k in range(-1, 4)], **MOVING)
row(np.rot90, "T[..., m, n]", lambda f, x: f(x, 1, (-1, -2)), **MOVING)
row(np.rot90, "f32[n, n], i8", lambda f, x, k: f(x, int(k)) + 1)
row(
    np.rollaxis, "T[k, m, n]", lambda f, x: (f(x, 2), f(x, 0, 3), f(x, 1, -1), f(x, 0, 1)), **MOVING
)
row([np.atleast_1d, np.atleast_2d, np.atleast_3d], "T[m, n], T[n], T", **MOVING)
row(np.dstack, "T[m, n], U[m, n], T[n]", lambda f, x, y, z: (f((x, y)), f([z, z])), types=FEW)
row(
    np.block,
    "T[m, n], U[m, k], T[n]",
    lambda f, a, b, c: (f([[a, b], [b, a]]), f([[a], [c]]), f([c, 1]), f(a)),
    types=FEW,
)
row(np.array_split, "T[m, n]", lambda f, x: (f(x, 3), f(x, 2, -1), f(x, [1, 4], 1)), **MOVING)
row([np.hsplit, np.vsplit, np.dsplit], "T[k, m, n]", lambda f, x: (f(x, 2), f(x, [1])), **MOVING)
row([np.hsplit, np.vsplit], "T[n]", lambda f, x: f(x, [2]), **MOVING)
row(np.unstack, "T[..., 2, n]", lambda f, x: f(x, axis=-2), **MOVING)
row(np.unstack, "T[3], T[n, 2]", lambda f, x, y: (f(x), f(y, axis=1)), **MOVING)
row(
    np.resize,
    "T[m, n], T[k]",
    lambda f, x, y: (f(x, (len(y), 3)), f(y, 4), f(x, x.shape[::-1])),
    **MOVING,
)
row(np.diagflat, "T[m, n]", lambda f, x: (f(x), f(x, -1)), **MOVING)
row(
    np.kron,
    "T[m, n], U[k]",
    lambda f, a, b: (f(a, b), f(b, a), f(a, a.T), f(b, b), f(2, a)),
    error=4,
)
row(np.c_, "T[n], U[n, 2]", lambda f, x, y: (f[x, y, x], f[len(x), 2]), types=FEW)
row(
    np.array_equiv,
    "T[m, n], U[k]",
    lambda f, a, b: (f(a, b), f(a * 0, b[:1] * 0), f(a, a), f(a, 1)),
    types=FEW,
)
row(np.broadcast_shapes, "f32[m, n]", lambda f, x: f(x.shape, (2, 1, 1), x.shape[1]))
row(np.asarray_chkfinite, "T[..., n]")
row(np.real_if_close, "T[n]", lambda f, x: f(x.real + x * 1e-20), types="i32 f32 c64 c128", **SMALL)
row(np.from_dlpack, "T[n]", lambda f, x: (f(x), f(x, copy=True)), **MOVING)
row(np.iterable, "f32[n], f32", lambda f, x, y: (f(x), f(y), f(x.shape)))
row(np.can_cast, "T[n], U", lambda f, x, y: (f(x, y.dtype), f(y, x.dtype, "same_kind")), **SMALL)
row(np.common_type, "T[n], U[n]", lambda f, x, y: np.dtype(f(x, y)), **SMALL)
row(np.finfo, "T", lambda f, x: f(x).eps, types=INEXACT, values="plain")
row(np.iinfo, "T", lambda f, x: f(x).min, types="i8 u64", values="plain")
row(
    np.nditer,
    "T[m, n], T[n]",
    lambda f, x, y: (sum(v.item() for v in f(x)), sum((u * v).item() for u, v in f((x, y)))),
    types="i32",
    **SMALL,
)
row(
    np.lib.stride_tricks.as_strided,
    "T[m, n]",
    lambda f, x: (
        f(x, (max(x.size - 2, 0), 3), (x.itemsize, x.itemsize)),
        f(x, x.shape[::-1], (x.itemsize, x.itemsize * x.shape[1])),
        f(x, (x.size // 2,)),
    ),
    **MOVING,
)

row(
    [np.tril_indices, np.triu_indices],
    "f32[m, n], i8",
    lambda f, x, k: (f(len(x)), f(len(x), int(k), x.shape[1])),
    **SMALL,
)
row([np.tril_indices_from, np.triu_indices_from], "f32[m, n]", lambda f, x: f(x, 1))
row(np.diag_indices, "f32[n]", lambda f, x: f(len(x), 3))
row(np.diag_indices_from, "f32[m, n]")
row(np.mask_indices, "f32[n]", lambda f, x: f(len(x), np.triu, 1))
row(
    np.ravel_multi_index,
    "T[2, n]",
    lambda f, at: (f(abs(at), (5, 7)), f((at[0], 1), (3, 4), ("wrap", "clip"), "F")),
    types="bool i8 u32 f32",
    **SMALL,
)
row(
    np.ravel_multi_index,
    "i8, i8, f32[m, n]",
    lambda f, i, j, x: f((i, j), x.shape, "clip"),
    **SMALL,
)
for mode in "raise", "wrap", "clip":
    row(
        np.put,
        "T[m, n], i8[k], T[j]",
        lambda f, a, at, v, mode=mode: f(a, at, v, mode),
        types="f32",
        **SMALL,
    )
row(np.put, "T[m, n], i64", lambda f, a, at: f(a.T, at, 1), types=FEW, **SMALL)
row(
    np.put_along_axis,
    "T[m, n], i64[m, k], T[k]",
    lambda f, a, at, v: f(a, at, v, 1),
    types=FEW,
    values="ties plain",
)
row(np.copyto, "T[m, n], U[n], bool[m, n]", lambda f, a, b, mask: f(a, b, where=mask), **SMALL)
row(np.copyto, "T[..., n]", lambda f, a: f(a, 2))
row(np.fill_diagonal, "T[m, n], T[k]", lambda f, a, v: f(a, v, wrap=True), **MOVING)

row(np.select, "T[m, n], U[n]", lambda f, x, y: (f([x > 1, y != 0], [x, y]), f([y > 0], [1.5], x)))
row(
    np.choose,
    "i8[n], T[m, n], U[n]",
    lambda f, at, x, y: (f(abs(at), [x, y, 0]), f(at, [y, 1], mode="clip")),
    types=FEW,
    values="ties plain",
)
row(
    np.choose,
    "i8[n], T[m, n]",
    lambda f, at, x: (f(at, x, mode="wrap"), f(at[:1, None], x, mode="clip")),
    **MOVING,
)
row(np.choose, "u8, T", lambda f, at, x: f(at, (x, 1, 2)), values="ties", types=FEW)
row(
    np.piecewise,
    "T[..., n]",
    lambda f, x: f(x, [x < 1, x > 2], [lambda v: v * v, 1, np.abs]),
    types="i8 u16 f32",
)
row(
    np.piecewise,
    "f64[n], f64",
    lambda f, x, y: (f(x, x > 0, [lambda v, k: v - k], 3), f(y, [y > 0], [np.negative, 2])),
    sizes={"n": [5, 1]},
)
row(
    np.packbits,
    "T[m, n]",
    lambda f, x: (f(x), f(x, 0, "little"), f(x, -1)),
    types="bool i16 f32",
    sizes={"n": [19, 8, 1, 3, 0]},
)
row(
    np.unpackbits,
    "T[m, n], i8",
    lambda f, x, k: (f(x), f(x, 0, bitorder="little"), f(x, 1, 3 * int(k))),
    types="u8 i16",
    values="extreme plain",
    sizes={"m": [3, 2], "n": [4, 1, 2]},
)

row(
    np.fromfunction,
    "f32[m, n]",
    lambda f, x: (
        f(lambda i, j: i - 2 * j, x.shape),
        f(lambda i, k: i + k, (len(x),), dtype=int, k=2),
    ),
)
row(
    np.fromiter,
    "T[n]",
    lambda f, x: (f((v * v for v in x), x.dtype), f(x, complex, 2)),
    types="i8 f32",
    error=1,
)
row(
    np.apply_along_axis,
    "T[m, n]",
    lambda f, x: (
        f(np.max, 0, x),
        f(lambda v, k: v[::-1] * k, 0, x, 2),
        f(lambda v: np.outer(v, v[:2]), 1, x),
    ),
    types="i32 f32",
    error=1,
)
row(np.apply_along_axis, "f32[..., m, n]", lambda f, x: f(np.diff, -2, x))
row(np.apply_along_axis, "f32[n]", lambda f, x: f(np.argmin, 0, x))
row(np.apply_over_axes, "T[k, m, n]", lambda f, x: f(np.sum, x, [0, -1]), types="i8 f64", error=8)


def folded(x, limit):
    return (limit - x, True) if x > limit else (x - limit, False)


row(
    np.vectorize,
    "T[m, n], T[n]",
    lambda f, x, y: f(folded)(x, limit=y),
    types="i32 f32",
    values="plain special",
)
row(np.vectorize, "f64[..., n], f64", lambda f, x, y: (f(max, [np.float32])(x, 0.5), f(abs)(y)))
row(
    np.vectorize,
    "i64[n], f32[3]",
    lambda f, at, table: f(lambda i, t: t[i], excluded={1})(at, table),
    values="ties plain",
)
row([np.stack, np.concatenate], "T[k, m, n]", lambda f, x: (f(x), f(x, -1)), types="i8 f32")
for each in "f32[k]", "f32[k, n]", "f32[k, m, n]":
    row([np.stack, np.vstack, np.hstack, np.column_stack], each, lambda f, x: f([r * 2 for r in x]))
row(
    [np.split, np.array_split],
    "i16[n], i8[k], i8",
    lambda f, x, cuts, count: [np.array([own.sum() for own in f(x, at)]) for at in (cuts, count)],
    sizes={"n": [12, 0, 6]},
    given=lambda x, cuts, count: (x, cuts, count % 4),
)
