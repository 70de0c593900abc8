"""Searches, histograms, order statistics, sets, and edits by masks and positions."""

import numpy as np

from function_table.rows import row

SHORT = {"n": [0, 1, 7], "m": [0, 1, 3], "k": [0, 1, 5]}
SOME = {"n": [1, 4, 7], "m": [1, 3], "k": [1, 5]}
METHODS = (
    "inverted_cdf", "averaged_inverted_cdf", "closest_observation", "interpolated_inverted_cdf",
    "hazen", "weibull", "linear", "median_unbiased", "normal_unbiased", "lower", "higher",
    "midpoint", "nearest",
)  # fmt: skip


def alike(x):
    """NumPy leaves it open which of two equal elements stands for both."""
    if x.dtype.kind == "c":
        return np.where(np.isnan(x), x.dtype.type(complex(np.nan, np.nan)), x + 0)
    return x + x.dtype.type(0)


def all_alike(*arrays):
    return tuple(map(alike, arrays))


def indices(length, picks):
    return picks % (2 * length + 2) - length - 1


row(
    np.searchsorted,
    "T[n], U[m, k]",
    lambda f, a, v: (
        f(a, v),
        a.searchsorted(v, "right"),
        f(a[::-1], 1, sorter=np.arange(len(a))[::-1]),
    ),
    given=lambda a, v: (np.sort(a), v),
    sizes=SHORT,
    types="bool u64 f16 c64",
)
row(np.searchsorted, "T[n], T[...]", given=lambda a, v: (np.sort(a), v), types="f32", sizes=SHORT)
row(
    np.digitize,
    "T[k], T[n]",
    lambda f, x, bins: (f(x, bins), f(x, bins[::-1], right=True)),
    given=lambda x, bins: (x, np.sort(bins)),
    types="i16 f32",
    sizes=SHORT,
)
row(
    np.interp,
    "f64[k], f32[n], T[n]",
    lambda f, x, xp, fp: (f(x, xp, fp), f(x[0], xp, fp, -1, 2)),
    given=lambda x, xp, fp: (x, np.sort(np.nan_to_num(xp)), fp),
    types="i32 f64 c64",
    error=8,
    sizes=SHORT | {"k": [1, 9]},
)
row(
    np.interp,
    "f64[k], f64[n], T[n]",
    lambda f, x, xp, fp: f(x, xp, fp, period=-2.5),
    given=lambda x, xp, fp: (x, np.arange(len(xp)) * -0.83, fp),
    types="f64 c128",
    error=8,
    sizes=SOME,
)

COUNTED = {"types": "bool i8 f32", "values": "plain ties", "error": 8, "sizes": SHORT}
row(
    np.bincount,
    "T[n], f32[n]",
    lambda f, x, w: (f(x), f(abs(x) + 1, w, minlength=9)),
    given=lambda x, w: (x % 9, w),
    **COUNTED | {"types": "i8 u32 i64", "sizes": SOME},
)
row(
    np.histogram,
    "T[m, n]",
    lambda f, x: (f(x, 5), f(x, 3, (-1, 2)), f(x, [-1, 0, 0, 2])),
    **COUNTED,
)
row(
    np.histogram,
    "f64[n]",
    lambda f, x: (f(x, 5), f(x, 3, (-1, 2)), f(x, [-np.inf, 0, 2])),
    sizes=SHORT,
    values="special",
)
row(
    np.histogram,
    "f64[n], T[n]",
    lambda f, x, w: (f(x, 4, weights=w), f(x, len(x), density=True)),
    **COUNTED | {"types": "i32 f32 c128"},
)
for rule in "auto", "doane", "fd", "rice", "scott", "sqrt", "sturges":
    row(
        np.histogram_bin_edges,
        "T[n]",
        lambda f, x, rule=rule: (f(x, rule), f(x, rule, (0, 3))),
        **COUNTED | {"types": "i16 f64", "values": "plain", "sizes": {"n": [0, 1, 23]}},
        is_slow=True,
    )
row(
    np.histogram2d,
    "T[n], f64[n]",
    lambda f, x, y: (f(x, y, 3), f(x, y, (2, [0, 1, 3]), weights=y)),
    **COUNTED | {"types": "i32"},
    is_slow=True,
)
row(
    np.histogramdd,
    "f64[n, 3]",
    lambda f, x: f(x, (2, 1, 3), [None, (-1, 1), None], True),
    **COUNTED | {"types": "f64"},
)

row(
    [np.median, np.nanmedian],
    "T[m, n]",
    lambda f, x: (f(x), f(x, 0), f(x, (1, 0), keepdims=True)),
    error=2,
    sizes=SHORT,
    types="i8 f16 c64",
    is_slow=True,
)
row(
    np.median,
    "T[..., m, n]",
    lambda f, x: (f(x), f(x, -2, keepdims=True)),
    types="f32",
    error=2,
    sizes=SOME,
    is_slow=True,
)
row(
    [np.quantile, np.nanquantile],
    "T[m, n]",
    lambda f, x: (f(x, 0.3), f(x, [[0.5], [1]], 1, keepdims=True), f(x, 1, 0)),
    types="i8 f32",
    error=2,
    sizes=SOME,
    is_slow=True,
)
row(
    [np.percentile, np.nanpercentile],
    "f32[n], f32[k]",
    given=lambda x, q: (x, abs(q) * 30),
    error=2,
    sizes=SOME,
)
row(
    np.quantile,
    "T[1, n]",
    lambda f, x: [f(x, [0, 0.25, 0.5, 0.6, 1], 1, method=own) for own in METHODS],
    types="i32 f32",
    error=2,
    values="ties",
    sizes={"n": [1, 4, 6]},
    is_slow=True,
)
row(
    [np.quantile, np.nanquantile],
    "f64[m, n], u8[m, n]",
    lambda f, x, w: f(x, [0, 0.4, 1], 1, method="inverted_cdf", weights=w),
    given=lambda x, w: (alike(x), w),
    sizes=SOME,
    is_slow=True,
)
row(
    np.percentile,
    "f64[m, n], u8[m]",
    lambda f, x, w: f(x, 40, 0, method="inverted_cdf", weights=w),
    given=lambda x, w: (alike(x), w),
    sizes=SOME,
    is_slow=True,
)

row(
    np.partition,
    "T[n]",
    lambda f, x: (f(x, 3)[3], np.sort(f(x, -2)[:-2]), f(x, [0, 2])[:3:2]),
    given=all_alike,
    sizes={"n": [1, 4, 7]},
    types="bool f32",
    is_slow=True,
)
row(
    np.argpartition,
    "T[m, n]",
    lambda f, x: (
        x.ravel()[f(x, 0, None)[0]],
        np.take_along_axis(x, x.argpartition(-1, 0)[-1:], 0),
    ),
    given=all_alike,
    sizes=SOME,
    types="i16 c64",
    is_slow=True,
)
row(np.lexsort, "T[n], U[n]", lambda f, a, b: f((a, b)), sizes=SHORT, types="u8 c64", is_slow=True)
row(
    np.lexsort,
    "T[k, m, n]",
    lambda f, keys: f(keys, 0),
    types="f32",
    values="ties",
    sizes={"k": [1, 3], "m": [0, 4], "n": [2]},
    is_slow=True,
)
row(np.sort_complex, "T[n]", given=all_alike, sizes=SHORT, types="i16 f32 c64", is_slow=True)

row(
    np.unique,
    "T[m, n]",
    lambda f, x: (f(x), f(x, True, True, True)),
    given=all_alike,
    sizes=SHORT,
    types="bool f64 c64",
    is_slow=True,
)
row(
    np.unique,
    "T[m, n]",
    lambda f, x: f(x, True, True, True, axis=1),
    given=lambda x: (alike(x).round(),),
    types="i8 f32",
    sizes=SHORT,
    is_slow=True,
)
row([np.unique_all, np.unique_counts], "T[...]", given=all_alike, types="i16 f64")
row(np.unique_inverse, "T[m, n]", types="u8 f32", values="ties", given=all_alike, sizes=SHORT)
row(
    np.unique_values,
    "T[n]",
    lambda f, x: np.sort(f(x)),
    types="f32 c64",
    given=all_alike,
    sizes=SHORT,
)
row(
    np.isin,
    "T[m, n], U[k]",
    lambda f, x, y: (f(x, y), f(x, [0, 1], invert=True)),
    sizes=SHORT,
    types="i8 f32",
    is_slow=True,
)
row(np.isin, "i64[n], u64[k]", sizes=SHORT, is_slow=True)
row(
    [np.intersect1d, np.union1d, np.setdiff1d, np.setxor1d],
    "T[n], T[k]",
    given=all_alike,
    types="i32 f64",
    values="ties special",
    sizes=SHORT,
    is_slow=True,
)
row(
    np.intersect1d,
    "i8[n], f32[k]",
    lambda f, x, y: f(x, y, return_indices=True),
    given=all_alike,
    values="ties",
    sizes=SHORT,
    is_slow=True,
)

row(
    np.repeat,
    "T[m, n], i8[n]",
    lambda f, x, k: (f(x, k, 1), x.repeat(k[:1], 0)),
    given=lambda x, k: (x, k % 4),
    types="f32 c64",
    sizes=SOME,
)
row(np.repeat, "f32[..., 3]", lambda f, x: f(x, [2, 0, 1], -1))
row(
    np.compress,
    "bool[k], T[m, n]",
    lambda f, c, x: (f(c, x), x.compress(c, axis=1)),
    types="u8 c128",
    sizes=SHORT,
)
row(np.extract, "f32[m, n], T[m, n]", sizes=SHORT, types="bool c64")
row(
    [np.place, np.putmask],
    "T[m, n], bool[m, n], T[k]",
    lambda f, x, c, v: (f(x, c, v), f(x, ~c, 1)),
    types="i16 f64",
    sizes=SHORT,
)
row(
    np.delete,
    "T[m, n], i64[k]",
    lambda f, x, at: (f(x, at, 1), f(x, slice(1, None, 2)), f(x, x[:, 0] > 0, 0)),
    given=lambda x, at: (x, indices(x.shape[1], at)),
    types="f32",
    sizes=SOME,
)
row(
    np.delete,
    "f32[..., n]",
    lambda f, x: (f(x, -1, -1), f(x, [0, 3, 0], -1), f(x, [0, -4], -1)),
    sizes={"n": [1, 4, 7]},
)
row(
    np.insert,
    "f32[m, n], i64[k], f64[k]",
    lambda f, x, at, v: (f(x, at, v, 1), f(x, at[0], v), f(x, at, 7)),
    given=lambda x, at, v: (x, at % (2 * x.shape[1] + 1) - x.shape[1], v),
    sizes=SOME,
    is_slow=True,
)
row(
    np.insert,
    "i32[m, n]",
    lambda f, x: (f(x, 1, x[:, 0], 1), f(x, [1], x[0], 0), f(x, slice(0, 4, 2), 5), f(x, 3, 0, 1)),
    sizes=SOME,
    is_slow=True,
)
row(
    np.trim_zeros,
    "T[n]",
    lambda f, x: (f(x), f(x, "f"), f(x, "b")),
    given=lambda x: (np.where(x > 1, x, 0),),
    types="i8 f64",
    sizes=SHORT,
)
row(
    np.trim_zeros,
    "f32[m, n]",
    lambda f, x: (f(x), f(x, axis=1)),
    given=lambda x: (np.where(x > 1, x, 0),),
    sizes=SHORT,
)
row([np.nonzero, np.flatnonzero, np.argwhere], "T[m, n]", sizes=SHORT, types="i8 f16 c64")
row(
    np.flatnonzero,
    "f32[..., n]",
    lambda f, x: (f(x), x[x > 0], x[x.sum(-1) > 0]),
    values="plain",
    sizes=SHORT,
)
row(
    np.sort,
    "T[m, n]",
    lambda f, x: (f(x), f(x, 0, stable=True)),
    given=all_alike,
    types="u16 f32",
    sizes=SHORT,
    is_slow=True,
)
row(
    np.argsort,
    "T[..., n]",
    lambda f, x: f(x, stable=True),
    types="bool f16 c64",
    sizes=SHORT,
    is_slow=True,
)
