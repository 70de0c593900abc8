"""The complex kernels whose accuracy is measured. Functions share a kernel, to save build time."""

from __future__ import annotations

from typing import Any

import numpy as np

import kernelkiln as kk

GROUPS = {
    "algebraic": ("absolute", "sign", "square", "reciprocal", "sqrt"),
    "exponentials": ("exp", "exp2", "expm1"),
    "logarithms": ("log", "log2", "log10", "log1p"),
    "hyperbolic": ("sinh", "cosh", "tanh"),
    "circular": ("sin", "cos", "tan"),
    "inverse_hyperbolic": ("arcsinh", "arccosh", "arctanh"),
    "inverse_circular": ("arcsin", "arccos", "arctan"),
    "binary": ("multiply", "divide", "power"),
}

_unary = kk.kernel("T[n]", T="c64 c128", unroll_factors=1)


def _each(group: str, *operands: Any) -> tuple[Any, ...]:
    return tuple(getattr(np, name)(*operands) for name in GROUPS[group])


@_unary
def algebraic(z: Any) -> Any:
    return _each("algebraic", z)


@_unary
def exponentials(z: Any) -> Any:
    return _each("exponentials", z)


@_unary
def logarithms(z: Any) -> Any:
    return _each("logarithms", z)


@_unary
def hyperbolic(z: Any) -> Any:
    return _each("hyperbolic", z)


@_unary
def circular(z: Any) -> Any:
    return _each("circular", z)


@_unary
def inverse_hyperbolic(z: Any) -> Any:
    return _each("inverse_hyperbolic", z)


@_unary
def inverse_circular(z: Any) -> Any:
    return _each("inverse_circular", z)


@kk.kernel("T[n], T[n]", T="c64 c128", unroll_factors=1)
def binary(z: Any, w: Any) -> Any:
    return _each("binary", z, w)
