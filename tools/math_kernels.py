"""The kernels whose accuracy is measured. Functions share a kernel, which saves build time."""

from __future__ import annotations

from typing import Any

import numpy as np

import kernelkiln as kk

UNARY_GROUPS = {
    "exponentials": ("exp", "exp2", "expm1", "sinh", "cosh", "tanh", "cbrt"),
    "logarithms": ("log", "log2", "log10", "log1p", "arcsinh", "arccosh", "arctanh"),
    "circular": ("sin", "cos", "tan", "arcsin", "arccos", "arctan"),
    "special": ("erf", "erfc", "erfinv", "lgamma", "digamma"),
}
GROUPS = UNARY_GROUPS | {
    "binary": ("power", "arctan2", "hypot", "logaddexp", "logaddexp2"),
    "zetas": ("zeta", "polygamma"),
}


def function_named(name: str) -> Any:
    return getattr(np, name, None) or getattr(kk, name)


def _each(group: str, *operands: Any) -> tuple[Any, ...]:
    return tuple(function_named(name)(*operands) for name in GROUPS[group])


@kk.kernel("T[n]", T="f32 f64")
def exponentials(x: Any) -> Any:
    return _each("exponentials", x)


@kk.kernel("T[n]", T="f32 f64")
def logarithms(x: Any) -> Any:
    return _each("logarithms", x)


@kk.kernel("T[n]", T="f32 f64")
def circular(x: Any) -> Any:
    return _each("circular", x)


@kk.kernel("T[n]", T="f32 f64")
def special(x: Any) -> Any:
    return _each("special", x)


@kk.kernel("T[n], T[n]", T="f32 f64")
def binary(x: Any, y: Any) -> Any:
    return _each("binary", x, y)


@kk.kernel("T[n], T[n]", T="f32 f64")
def zetas(x: Any, y: Any) -> Any:
    return _each("zetas", x, y)
