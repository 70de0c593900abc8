"""The keywords of functions and ufuncs, the methods of ufuncs, and lists as operands."""

import numpy as np

from function_table.rows import INEXACT, row

SOME = "bool i8 u16 i64 f16 f32 c128"
REAL = "i8 u64 f16 f64"


def named(names):
    return [getattr(np, name) for name in names.split()]


def masked(f, x, y, mask):
    return f(x, y, out=np.zeros_like(f(x, y)), where=mask)


row(named("add maximum less logical_or"), "T[m, n], U[n], bool[n]", masked, types=REAL)
row(np.multiply, "T[..., n], T, bool[n]", lambda f, x, y, m: f(x, y, x, where=m), types=REAL)
row(np.power, "T[n], T[n]", lambda f, x, y: f(x, y, out=x * 0, where=y >= 0), types="i8 i64")
row(np.divmod, "T[n], bool[n]", lambda f, x, m: f(x, 3, out=(+x, -x), where=m), types="i8 f32")
row(np.negative, "T[n], bool[m, n]", lambda f, x, m: f(x, out=None, where=m)[m], types=REAL)
row(np.clip, "T[n], bool[n]", lambda f, x, m: f(x, 1, 2, out=+x, where=m), types=REAL)
row(np.clip, "T[n]", lambda f, x: f(x, 1, 2, dtype=np.float32), types=REAL)
for rule in "no", "safe", "unsafe":
    row(np.add, "T[n], U[n]", lambda f, x, y, c=rule: f(x, y, casting=c), types=SOME)
    row(
        np.add,
        "T[n]",
        lambda f, x, c=rule: f(x, 1, dtype="i4", casting=c),
        types=SOME,
        values="ties",
    )
    row(np.concatenate, "T[n], U[m]", lambda f, x, y, c=rule: f([x, y], casting=c), types=SOME)
    row(np.astype, "T[n]", lambda f, x, c=rule: x.astype("f4", "C", c, True, False), types=SOME)
row(np.add, "T[n]", lambda f, x: (f(x, x, signature="dd->d"), f(x, 1, subok=False)), types=REAL)
row(
    named("stack vstack hstack"),
    "T[n]",
    lambda f, x: f([x, x], dtype="i2", casting="unsafe"),
    types="i8 u64",
)
if np.lib.NumpyVersion(np.__version__) >= "2.4.0":
    for to in "i1", "u8", "i8", "f4":
        row(
            np.astype,
            "T[n]",
            lambda f, x, to=to: x.astype(to, casting="same_value"),
            types="i64 u64 f64",
        )

IN_ORDER = named(
    "subtract divide floor_divide fmod copysign nextafter heaviside lcm left_shift equal"
)
STEPS = {"error": 64, "values": "plain ties", "types": "bool i32 f64"}
row(
    IN_ORDER,
    "T[m, n]",
    lambda f, x: (f.reduce(x), f.reduce(x, -1, keepdims=True), f.accumulate(x, 1)),
    **STEPS,
)
row(
    IN_ORDER[:2], "T[..., n], bool[n]", lambda f, x, m: f.reduce(x, -1, initial=5, where=m), **STEPS
)
row(
    IN_ORDER[:1],
    "T[m, n]",
    lambda f, x: (f.reduce(x, (), initial=1), f.reduce(x[:, 0], None)),
    **STEPS,
)
row(np.subtract, "T[m, n]", lambda f, x: f.reduce(x, None), **STEPS)
row(np.nextafter, "T[m, n]", lambda f, x: (f.reduce(x), f.accumulate(x)), types="f16 f32")
row(np.power, "T[2, n]", lambda f, x: f.reduce(x), types="i64", values="plain ties")
row(np.add, "T[m, n]", lambda f, x: f.reduce(x, out=np.zeros(x.shape[1], "u1")), types="i8 i64")
row([*IN_ORDER[:2], np.less], "T[m], U[n]", lambda f, x, y: f.outer(x, y), **STEPS)


def segments(f, x, at):
    return f.reduceat(x, at, -1), f.reduceat(x, [0], axis=-1, dtype=np.float64)


for indices in lambda x, at: (x, abs(at) % max(x.shape[-1], 1)), None:
    row(named("add minimum subtract"), "T[..., n], i32[k]", segments, given=indices, **STEPS)
row(
    np.add,
    "T[m, n]",
    lambda f, x: f.reduceat(x, [0, 290, 3]),
    sizes={"m": [300], "n": [1]},
    error=256,
    types="f64",
    values="plain",
)
row(np.power, "T[4, n]", lambda f, x: f.reduceat(x, [0, 2, 1, 3]), types="i64", values="ties")


def updated(f, x, at, *more):
    f.at(x, at % max(1, len(x)), *more)
    return x


row(
    named("negative square isnan sqrt"),
    "T[n], u8[k]",
    updated,
    types="i8 f32",
    values="plain",
    given=lambda x, at: (abs(x), at),
)
row(
    named("heaviside less ldexp float_power"),
    "T[n], u8[k], i32[k]",
    updated,
    types="f32 f64",
    values="ties",
)

PRODUCTS = {"error": 64, "values": "plain", "types": "i8 f64 c64"}
row(
    np.vecdot,
    "T[m, n], U[m, n]",
    lambda f, a, b: (
        f(a, b, axis=0),
        f(a, b, axis=0, keepdims=True),
        f(a, b, keepdims=True),
        f(a, b.T, axes=[0, 1]),
    ),
    **PRODUCTS,
)
row(
    np.matmul,
    "T[k, m, b], U[b, n, k]",
    lambda f, a, b: f(a, b, axes=[(1, 0), (2, 1), (0, 2)]),
    **PRODUCTS,
)
row(np.matvec, "T[n, m], U[n]", lambda f, a, b: f(a, b, axes=[(1, 0), 0, 0]), **PRODUCTS)
row(
    np.einsum,
    "T[m, n], U[n]",
    lambda f, a, b: (f(a, [..., 1], b, [1]), f(a, [27, 1], [1, 27]), f(a, [27, 1])),
    **PRODUCTS,
)
row(
    np.einsum,
    "f64[m, n]",
    lambda f, a: f("ij,kj", a, a, dtype="f4", casting="same_kind", order="F").ravel("K"),
    error=64,
    values="plain",
)

row(
    np.diff,
    "T[m, n], U[m, 2]",
    lambda f, x, y: (f(x, prepend=0), f(x, 2, append=y), f(x, 1, 0, 1.5, x), f(x, 0, prepend=1)),
    types=REAL,
)
row(
    np.diff,
    "T[..., n]",
    lambda f, x: f(x, prepend=x[..., :1], append=0),
    types=SOME,
    sizes={"n": [1, 4]},
)
SPREAD = {"error": 64, "types": "i8 f32 c128", "values": "plain ties"}
row(
    named("var std nanvar nanstd"),
    "T[m, n], f64[m, 1]",
    lambda f, x, m: (f(x, 1, mean=m), f(x, mean=0.5, correction=1)),
    **SPREAD,
)
row(
    named("sum nansum prod max nanmin"),
    "T[m, n], bool[n]",
    lambda f, x, m: f(x, 1, initial=1, where=m),
    **SPREAD,
)
row(
    np.average,
    "T[m, n], f32[n]",
    lambda f, x, w: (f(x, 1, abs(w) + 1, True), f(x, 0, returned=True)),
    sizes={"m": [2], "n": [3, 1]},
    **SPREAD,
)
row(np.unravel_index, "u8[n]", lambda f, at: f(at % 24, (2, 3, 4), order="F"))

PADS = {"types": "i8 f32", "values": "plain ties", "sizes": {"m": [3, 4], "n": [5, 3]}, "error": 8}
for mode, options in {
    "constant": {"constant_values": ((1, 2), (3, 4))},
    "linear_ramp": {"end_values": (5, -3)},
    "maximum": {"stat_length": 2},
    "minimum": {},
    "mean": {"stat_length": ((1, 9), (2, 3))},
    "median": {},
    "reflect": {"reflect_type": "odd"},
    "symmetric": {"reflect_type": "odd"},
}.items():
    row(np.pad, "T[m, n]", lambda f, x, m=mode, o=options: f(x, ((2, 0), (1, 2)), m, **o), **PADS)


def neutral(f, x):
    return (
        np.zeros(x.shape, like=x, device="cpu"), np.ones_like(x, None, "K", False, (2, len(x))),
        np.array(x, subok=True), np.arange(len(x), device=None), np.sort(x, order=None),
        np.broadcast_to(x, x.shape, subok=True), np.copy(a=x, subok=False),
    )  # fmt: skip


row(np.zeros, "f32[n]", neutral)

LISTS = {"types": "i8 f32", "values": "plain ties", "error": 8}
row(
    named(
        "sum mean max argmin cumsum sort ravel transpose "
        "flip squeeze real nan_to_num copy shape round zeros_like median ptp"
    ),
    "T[3], U[3]",
    lambda f, a, b: f([a, b]),
    **LISTS,
)
row(
    named("add dot outer kron isclose append inner"),
    "T[2], U[2]",
    lambda f, a, b: f([a, b], (b, [1, a[0]])),
    **LISTS,
)
row(
    named("maximum add"),
    "T[n], U[n]",
    lambda f, a, b: (f.reduce([a, b, a]), f.accumulate((a, b)), f.outer([a, b], a)),
    **LISTS,
)
row(np.add, "T", lambda f, a: f.reduce([1, 2], initial=a), **LISTS)
row(
    named("tile repeat roll"),
    "T[n], U[n]",
    lambda f, a, b: (f([a, b], 2), f([1, 2], len(a))),
    **LISTS,
)
row(np.where, "T[n], U[n]", lambda f, a, b: f([a > 0, b > 0], [a, b], 0), **LISTS)
row(np.angle, "T, U", lambda f, a, b: f([a, b]), types=INEXACT, error=8, values="plain")
