"""Reductions, scans and products."""

import numpy as np

from function_table.rows import row


def named(names):
    return [getattr(np, name) for name in names.split()]


def each_way(f, x):
    return f(x), f(x, axis=0), f(x, axis=-1, keepdims=True)


row(named("all any count_nonzero argmax argmin nanargmax nanargmin"), "T[m, n]", each_way)
row(named("max amax min amin nanmax nanmin ptp"), "T[m, n]", each_way, error=1)
row(
    named("sum prod mean std var nansum nanprod nanmean nanstd nanvar"),
    "T[m, n]",
    each_way,
    error=32,
)
row(named("sum max mean argmin"), "T[..., n]", lambda f, x: f(x, -1), error=16)
row(named("sum max mean argmin any"), "T", error=1)
row(named("std var"), "T[m, n]", lambda f, x: (f(x, 1, ddof=1), f(x, correction=1)), error=32)
row(np.average, "T[m, n]", each_way, error=32, sizes={"m": [3, 1, 4], "n": [5, 2]})
row(
    np.average,
    "T[m, n], U[n]",
    lambda f, x, w: f(x, 1, w),
    error=32,
    given=lambda x, w: (x, abs(w)),
)
row(
    named("cumsum cumprod nancumsum nancumprod"),
    "T[m, n]",
    lambda f, x: (f(x, 0), f(x[:2, :3])),
    error=16,
)
row(np.diff, "T[m, n]", lambda f, x: (f(x), f(x, 2, 0), f(x, 0)))

row(
    [np.matmul, np.dot],
    "T[m, k], U[k, n]",
    lambda f, a, b: (f(a, b), f(a, b.max(1, initial=0))),
    error=64,
    values="plain ties",
)
row([np.matmul, np.dot, np.inner, np.vdot, np.vecdot], "T[n], T[n]", error=32)
row([np.matmul, np.matvec, np.vecdot], "T[..., m, n], U[n]", error=32)
row(np.vecmat, "T[m], U[m, n]", error=32)
row([np.inner, np.outer], "T[m, n], U[n]", error=32)
row(
    np.tensordot,
    "T[m, n], U[n, m]",
    lambda f, a, b: (f(a, b, 1), f(a, b, ([0, 1], [1, 0]))),
    error=64,
)
row(np.einsum, "T[m, n], U[n]", lambda f, a, b: (f("ij,j", a, b), f("ij->ji", a)), error=32)
row([np.cross, np.linalg.cross], "T[n, 3], U[3]", error=16)
row(np.trace, "T[m, n]", lambda f, x: (f(x), f(x, 1), f(x, -2)), error=8)
row(
    [np.cov, np.corrcoef],
    "T[m, n]",
    lambda f, x: (f(x), f(x, rowvar=False)),
    error=64,
    sizes={"m": [3, 2], "n": [5, 4]},
)
row([np.cov, np.corrcoef], "T[n], U[n]", lambda f, x, y: (f(x), f(x, y)), error=64)
