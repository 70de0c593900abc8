"""Ufuncs, casts, and the formulas of them."""

import numpy as np

import kernelkiln as kk
from function_table.rows import FLOATS, row
from kernelkiln.ir.types import SCALAR_OF_DTYPE


def named(names):
    return [getattr(np, name) for name in names.split()]


row(
    named("""invert bitwise_count ceil floor trunc fix rint fabs frexp modf signbit spacing deg2rad
    degrees rad2deg radians conjugate negative positive isfinite isinf isnan logical_not isposinf
    isneginf real imag isreal iscomplex iscomplexobj isrealobj nan_to_num copy"""),
    "T[n]",
)
row(
    named("""absolute sign square sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin
    arccos arctan sinh cosh tanh arcsinh arccosh arctanh angle sinc"""),
    "T[n]",
    error=8,
)
row(np.reciprocal, "T[n]", error=4, given=lambda x: np.where(x == 0, 1, x))
row(
    named("""add subtract bitwise_and bitwise_or bitwise_xor left_shift right_shift copysign divmod
    floor_divide fmod remainder heaviside nextafter equal not_equal less less_equal greater
    greater_equal logical_and logical_or logical_xor isclose"""),
    "T[m, n], U[n]",
)
row(named("gcd lcm"), "T[n], U[n]", values="plain ties")
row(np.ldexp, "T[n], i32[n]")
row(
    named("""multiply divide maximum minimum fmax fmin arctan2 hypot logaddexp logaddexp2"""),
    "T[m, n], U[n]",
    error=8,
)
row(named("power float_power"), "T[n], U[n]", error=64, values="plain ties")
row(named("power float_power"), "T[n], T[n]", error=4, types=FLOATS)
row(
    named("add sqrt real imag isclose"),
    "T",
    lambda f, x: f(*[x] * getattr(f, "nin", 1 + (f is np.isclose))),
    error=4,
)

row([np.round, np.around], "T[n]", lambda f, x: (f(x), f(x, 1), f(x, -1)), values="plain special")
row(np.clip, "T[m, n], U[n], T", error=1)
row(np.clip, "T[n]", lambda f, x: (f(x, -1, 1.5), f(x, min=1), f(x, max=1)), error=1)
row(np.where, "bool[m, n], T[n], U")
row(np.nan_to_num, "T[n]", lambda f, x: f(x, nan=1, posinf=2, neginf=-3))
row(np.angle, "T[n]", lambda f, x: f(x, deg=True), error=8)
row(
    [np.allclose, np.array_equal],
    "T[n], U[n]",
    lambda f, x, y: (f(x, y), f(x, x), f(x, x, equal_nan=True)),
)
row(np.array_equal, "T[m], T[n]")
row(np.result_type, "T[n], U", lambda f, x, y: (f(x, y), f(x, 1.0), f(y, np.int8)))

# A float that does not fit an integer type has no defined conversion.
row(
    np.astype,
    "T[n], U[n]",
    lambda f, x, y: f(x, y.dtype),
    values="plain",
    given=lambda x, y: (abs(x), y),
)
row(np.astype, "T[n]", lambda f, x: (f(x, x.dtype, copy=False), f(x, x.dtype), f(x, bool)))
row(
    [dtype.type for dtype in SCALAR_OF_DTYPE if dtype.type.__module__ == "numpy"]
    + [np.longlong, np.ulonglong],
    "T[n], T",
    lambda f, x, y: (f(x), f(y)),
    types="bool u8 f32",
    values="plain",
    given=lambda x, y: (abs(x), abs(y)),
)

row(
    [kk.erf, kk.erfc, kk.erfinv, kk.lgamma, kk.digamma, kk.rsqrt],
    "T[n]",
    types=f"i32 {FLOATS}",
    error=8,
)
row(kk.zeta, "T[n]", lambda f, x: f(abs(x) + 1.5, 2), types="f32 f64", error=8, values="plain")
row(kk.polygamma, "T[n]", lambda f, x: f(1, abs(x)), types="f32 f64", error=8, values="plain")
row(kk.complex, "T[n], U[n]")
