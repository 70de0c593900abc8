"""Calculus on samples, polynomials, windows, and the array API standard's other names."""

import numpy as np
from numpy.polynomial import chebyshev, legendre, polynomial, polyutils

from function_table.rows import row

SOME = "i16 f32 f64 c128"
FINITE = {"values": "plain ties"}
TWO = {"types": "i32 f32 c128", "values": "plain ties"}

row(np.gradient, "T[m, n]", lambda f, x: (f(x), f(x, 0.5, axis=-1, edge_order=2)), error=4)
row(np.gradient, "T[..., n], f32", lambda f, x, step: f(x, step, axis=-1), types=SOME, error=4)
for order in 1, 2:
    row(
        np.gradient,
        "T[m, n], T[m]",
        lambda f, x, at, order=order: (
            f(x, at, 2, edge_order=order),
            f(x, np.arange(len(x)), axis=0),
        ),
        types="u8 f64",
        sizes={"m": [4, 2, 3]},
        error=64,
        given=lambda x, at: (x, np.cumsum(np.fmin(abs(at), 3) + 1)),
    )
row(
    np.trapezoid,
    "T[m, n], U[n]",
    lambda f, y, x: (f(y), f(y, x), f(y, dx=0.5, axis=0), f(y, y, axis=0)),
    error=64,
)
row(np.trapezoid, "f32[..., n], f32[n]", error=32)
row(
    np.ediff1d,
    "T[m, n], U[k]",
    lambda f, x, y: (f(x), f(x, y), f(x, to_begin=y, to_end=x)),
    **FINITE,
)
row(
    np.unwrap,
    "T[m, n]",
    lambda f, x: (f(x * 2), f(x, axis=0, period=4), f(x, 2, period=3)),
    error=16,
)
row(
    np.geomspace,
    "T, U, i8",
    lambda f, a, b, n: (f(a, b, abs(n)), f(a, b, 3, False)),
    error=32,
    **FINITE,
)
row(
    np.geomspace,
    "T[n], T",
    lambda f, a, b: f(a, b, 4, dtype=a.dtype, axis=1),
    types="f32 c128",
    error=32,
    values="plain",
)
row(
    np.logspace,
    "T[n], T[n]",
    lambda f, a, b: f(a, 2, 3, base=abs(b), axis=-1),
    types="f32 f64",
    error=32,
    values="plain",
)
row(
    np.i0,
    "T[n]",
    lambda f, x: (f(x), f(x * 9), f(x[:1].sum())),
    types="bool u8 f32 f64 c64",
    error=16,
)
row(np.bartlett, "i8", lambda f, n: f(int(n)), error=2, **FINITE)
row(
    np.kaiser,
    "i8, T",
    lambda f, n, beta: f(int(n), beta * 5),
    types="i32 f32 f64",
    error=32,
    **FINITE,
)

row(
    [np.cumulative_sum, np.cumulative_prod],
    "T[m, n]",
    lambda f, x: (f(x.sum(0) * 0), f(x, axis=0, include_initial=True)),
    error=16,
    **FINITE,
)
row(
    np.cumulative_sum,
    "T[..., n], T",
    lambda f, x, y: (f(x, axis=-1, dtype=complex, include_initial=True), f(y)),
    types=SOME,
    error=16,
)
row([np.linalg.matmul, np.linalg.vecdot, np.linalg.outer], "T[n], U[n]", types=SOME, error=32)
row(np.linalg.vecdot, "T[n, m], U[n]", lambda f, a, b: f(a, b, axis=0), types=SOME, error=32)
row(np.linalg.tensordot, "T[m, n], U[n]", lambda f, a, b: f(a, b, axes=1), types=SOME, error=32)
row(
    [np.linalg.diagonal, np.linalg.trace],
    "T[..., m, n]",
    lambda f, x: f(x, offset=1),
    types=SOME,
    error=8,
)
row(
    np.linalg.multi_dot,
    "T[m, n], T[n, 2], T[m]",
    lambda f, a, b, v: (f([a, b]), f([a, b, b.T]), f([v, a, b, b.T, a.T, v]), f([a.T, a, a.T, v])),
    error=512,
    **TWO,
)
row(
    np.cross,
    "T[2, n], U[3], T[2]",
    lambda f, a, b, c: (f(a, b, axisa=0, axisc=0), f(b, c), f(c, c[::-1])),
    types=SOME,
    error=16,
)
row(
    [np.cross, np.linalg.cross],
    "T[3, n], U[3, n]",
    lambda f, a, b: f(a, b, axis=0),
    types=SOME,
    error=16,
)
row(
    np.cov,
    "T[m, n], i8[n], f64[n]",
    lambda f, x, counts, trust: (
        f(x, fweights=counts),
        f(x, x, ddof=0, aweights=trust),
        f(x, bias=True, fweights=counts, aweights=trust),
    ),
    given=lambda x, counts, trust: (x, abs(counts), abs(trust)),
    sizes={"m": [2, 3], "n": [5, 4]},
    types=SOME,
    error=64,
)
row([np.cov, np.corrcoef], "f64[2, n]", lambda f, x: f(x, dtype=np.float32), error=32)

row(np.polyval, "T[k], U[m, n]", error=64, sizes={"k": [3, 1, 5]}, types=SOME)
row(
    np.polyval,
    "T[12], U[..., n], U",
    lambda f, p, x, y: (f(p, x), f(p, y), f([1, 2, 3], x)),
    error=64,
    values="ties",
    types=SOME,
)
row(
    np.polyval,
    "f64[k, n], f64[n], f32",
    lambda f, p, x, y: (f(p, x), f(x, y)),
    sizes={"k": [2, 3], "n": [4, 1]},
)
row([np.polyadd, np.polysub], "T[m], U[n]")
row([np.polymul, np.polydiv], "T[m], U[n]", error=256, **TWO)
row([np.polyder, np.polyint], "T[n]", lambda f, p: (f(p), f(p, 0), f(p, 3)), error=2, types=SOME)
row(
    np.polyint,
    "T[n], U[2]",
    lambda f, p, k: (f(p, 2, k), f(p, k=k[0]), f(p, 2, 1)),
    error=2,
    types=SOME,
)
row(np.poly, "T[n]", error=64, sizes={"n": [3, 4, 1]}, types="i8 f32 f64 c128", values="plain")
row(np.vander, "T[n], i8", lambda f, x, k: (f(x), f(x, int(k), True)), error=16)

row(
    [polynomial.polyval, chebyshev.chebval, legendre.legval],
    "T[m, n], T[k]",
    error=256,
    sizes={"k": [4, 1, 2]},
    **TWO,
)
row(
    [polynomial.polyval, chebyshev.chebval],
    "f32[n], f32[3, n]",
    lambda f, x, c: (f(x, c), f(x, c, False), f(0.5, c), f(x, [1, 2])),
    error=64,
    **FINITE,
)
row(polynomial.polyval2d, "f64[n], f64[n], f64[k, 2]", error=64, sizes={"k": [3, 1]})
row(polynomial.polyvander, "T[..., n]", lambda f, x: f(x, 3), types=SOME, error=8, **FINITE)
row(
    [polynomial.polyadd, polynomial.polysub, polynomial.polymul, polynomial.polydiv],
    "T[m], U[n]",
    error=256,
    **TWO,
)
row(polynomial.polyfromroots, "T[n]", error=64, sizes={"n": [3, 4, 1]}, **TWO)
row(
    [polynomial.polyder, polynomial.polyint],
    "T[m, n]",
    lambda f, c: (f(c[0]), f(c, 2, scl=2, axis=1)),
    error=16,
    sizes={"m": [2], "n": [4, 1, 2, 3]},
    **TWO,
)
row(
    polynomial.polyint,
    "f64[n]",
    lambda f, c: f(c, 2, [1, 3], lbnd=-1),
    error=16,
    sizes={"n": [3, 1]},
    values="ties plain",
)
row(
    [np.convolve, np.correlate],
    "T[n], U[k]",
    lambda f, a, v: [f(a, v, mode) for mode in ("full", "same", "valid")],
    error=64,
)
row([polyutils.trimseq, polyutils.trimcoef], "T[n]", types=SOME, values="plain ties special")
row(polyutils.trimcoef, "f64[n], f64", values="plain ties")
row(polyutils.as_series, "T[n], U[k]", lambda f, a, b: f([a, b]), **TWO)
row(
    polynomial.polyfit,
    "f64[n]",
    lambda f, y: f(np.arange(len(y)), y, 2),
    sizes={"n": [5, 3]},
    error=512,
    is_slow=True,
    **FINITE,
)
row(
    np.poly1d,
    "T[k], f64[n]",
    lambda f, p, x: (f(p).coeffs * 1, f(p)(x), f(p).deriv()(x), f(p).integ().coeffs * 1),
    error=64,
    **TWO,
)
row(
    polynomial.Polynomial,
    "T[k], f64[n]",
    lambda f, c, x: (f(c).coef, f(c).domain, f(c)(x), f(c, [0, 4])(x)),
    error=64,
    **TWO,
)
