"""`math` and `cmath`, and the functions of `kk` that stand for statements."""

import cmath
import math

import numpy as np

import kernelkiln as kk
from function_table.rows import row


def named(module, names):
    return [getattr(module, name) for name in names.split()]


row(
    named(
        math,
        """acos acosh asin asinh atan atanh cbrt cos cosh degrees erf erfc exp exp2 expm1 gamma
        lgamma log log10 log1p log2 radians sin sinh sqrt tan tanh""",
    ),
    "T",
    types="i32 f32 f64",
    error=16,
)
row(named(math, "fabs frexp isfinite isinf isnan modf ulp"), "T", types="i32 f32 f64")
row(named(math, "ceil floor trunc"), "f64", values="plain ties special")
row(named(math, "atan2 hypot pow log"), "T, U", types="i32 f64", error=8)
row(named(math, "copysign fmod isclose nextafter remainder"), "T, U", types="i32 f32 f64")
row(math.ldexp, "f64, i32", lambda f, x, n: f(x, int(n)))
row(math.dist, "f64, f64", lambda f, x, y: f((x, y), (1.0, 2.0)), error=4)
row(named(math, "factorial isqrt"), "T", types="i64 u8", values="plain ties")
row(named(math, "comb perm gcd lcm"), "T, U", types="i64 u8", values="plain ties")

row(
    named(
        cmath,
        """acos acosh asin asinh atan atanh cos cosh exp log log10 phase polar sin sinh sqrt tan
        tanh isfinite isinf isnan""",
    ),
    "T",
    types="f64 c128",
    error=16,
)
row(cmath.isclose, "c128, c128", lambda f, a, b: (f(a, b), f(a, a)))
row(cmath.rect, "f64, f64", error=8)

row(kk.cond, "bool, T[n]", lambda f, c, x: f(c, lambda x: x + x, lambda x: x, x))
row(kk.fori_loop, "T[n]", lambda f, x: f(0, len(x), lambda i, y: y + x[i], x), values="ties")
row(kk.while_loop, "u8[n]", lambda f, x: f(lambda y: (y > 1).any(), lambda y: y // 2, x))
row(kk.reduce, "T[m, n]", lambda f, x: f(np.maximum, x, 0, axis=1), types="i8 u32 f32", error=1)
