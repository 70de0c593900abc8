"""The methods of arrays that are no function of NumPy, and the orders of elements."""

import numpy as np

from function_table.rows import row

FEW = "i8 f64"
A = np.ndarray


def orders(f, x):
    layouts = x, x.T, np.asfortranarray(x), x[:, ::-2], np.asfortranarray(x) * 2, x.T.copy("K")
    return [f(each, order) for each in layouts for order in "CFAK"]


row(
    [np.ravel, A.flatten],
    "T[m, n]",
    lambda f, x: orders(lambda a, o: getattr(a, f.__name__)(o) + 0, x),
    types=FEW,
)
row(
    np.ravel,
    "T[a, b, c]",
    lambda f, x: (f(x.transpose(1, 2, 0)[::-1], "K") + 0, f(x.T, "F")),
    types=FEW,
)
row(
    np.reshape,
    "T[m, n, 2]",
    lambda f, x: (
        f(x, (2, -1), order="F") + 0,
        f(x, -1, order="A"),
        x.T.reshape(-1, order="A"),
        x.reshape(-1, copy=True),
        f(x, -1, copy=False),
    ),
    types=FEW,
)
row(
    np.reshape,
    "T[3, 4]",
    lambda f, x: (f(x.T, (2, 6), order="A"), f(x, np.array([6, 2]))),
    types=FEW,
)


def laid_out(f, x):
    made = (
        np.zeros(x.shape, order="F"),
        np.add(x, 1, order="F"),
        x.astype("f4", "F"),
        np.eye(len(x), order="F"),
    )
    windows = x, x.T, x[::-1, 1::2], x[:, 0], x[1:], x.real, x + x
    return [f(each) for each in (*made, *windows)]


SIZES = {"m": [3, 4], "n": [5, 4]}
row(
    A.strides, "T[m, n]", lambda f, x: laid_out(lambda a: a.strides, x), sizes=SIZES, types="i8 c64"
)
row(
    A.flags,
    "T[m, n]",
    lambda f, x: laid_out(lambda a: (a.flags.c_contiguous, a.flags["F"]), x),
    sizes={"n": [5, 1, 2]},
    types=FEW,
)
row(A.nbytes, "T[..., n]", lambda f, x: x.nbytes, types=FEW)

BITS = "i8 u16 i32 f16 f32 f64 c64 c128"
for dtype in "u1", "f2", "i4", "f8", "c8", "c16":
    row(
        A.view,
        "T[..., n]",
        lambda f, x, to=dtype: x.view(to),
        types=BITS,
        sizes={"n": [16, 3, 0, 32]},
    )
row(A.view, "T", lambda f, x: x.view("u8"), types="i64 f64 c64")
row(
    A.view,
    "bool[m, n]",
    lambda f, x: (x.view(), x.T.view("i1"), x.view("u1").view(bool), x.view(np.ndarray)),
)
row(
    A.byteswap,
    "T[n]",
    lambda f, x: (x.byteswap().view("u1"), x[::2].byteswap(True).size),
    types="i8 u16 i64",
)
row(A.byteswap, "T[n]", lambda f, x: x.byteswap().view("u1"), types="f32 c128", values="ties")


def written_through(f, x):
    x.view("u1")[:, 1::3] ^= 5
    x[1:].view("c16")[:, 0] = 1 + 2j
    return x


row(A.view, "T[m, 8]", written_through, types="i16 u64")

row(
    A.item,
    "T[m, n]",
    lambda f, x: (
        x.item(-1),
        x.item(0, -1),
        x.item((0, 0)),
        x.T.item(len(x) - 1),
        x[:1, :1].item(),
    ),
    types="bool i8 f16 c64",
)
row(A.item, "T[..., n]", lambda f, x: x.item(2), types=FEW)
row(A.tolist, "T[2, 3]", lambda f, x: (x.tolist(), x[0, 0].tolist()), types="bool i8 f16 c64")


def read_flat(f, x, at):
    flat = x.flat
    return (
        flat[1::2],
        flat[at],
        flat[...],
        flat[flat > 0],
        flat == x.flat,
        np.sum(x.flat),
        x.flat.copy(),
    )


def write_flat(f, x, at):
    x.flat[:: x.shape[-1] + 1] = 1
    x.flat[at] = [2, 3]
    x.flat[1:4] += 4
    x.flat[-1] = 9
    return x


for signature in "T[m, n], i8[k]", "T[..., n], i8[k]", "T[n], i8[k]":
    row(A.flat, signature, read_flat, types="i8", values="ties")
    row(
        A.flat,
        signature,
        write_flat,
        types="i8",
        values="ties",
        given=lambda x, at: (x, at if x.size > 2 else 0 * at),
    )


def reshaped_in_place(f, x):
    y = same = x + 1
    row = y[:1]
    y.shape = -1
    y[::2] = 7
    first, second = np.stack([x, -x])
    first.shape = second.shape = x.shape[::-1]
    return same, row, first, second


row(A.shape, "T[m, n]", reshaped_in_place, types=FEW, sizes={"m": [1, 3]})
row(
    np.frombuffer,
    "T[m, n]",
    lambda f, x: (f(x, x.dtype), f(x.copy(), np.uint8), f(x, np.int8, x.size // 2)),
)
