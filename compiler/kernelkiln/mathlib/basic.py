"""Casts, extremes, signs and the classes of floats."""

from __future__ import annotations

import math

import numpy as np

from kernelkiln.dialects.num import Num, as_num, larger, select, smaller
from kernelkiln.ir.types import BOOL, I32, Scalar
from kernelkiln.mathlib.floats import bits
from kernelkiln.mathlib.registry import expansion


@expansion
def cast(x: Num, to: Scalar) -> Num:
    """From a float to an integer saturates, and NaN gives 0."""
    if to is BOOL:
        return x.ne(0)
    if x.element.kind != "f" or to.kind == "f":
        return x.to(to)
    limits = np.iinfo(to.dtype)
    x = larger(select(isnan(x), 0, x), limits.min)
    if to.bits < 32:
        return smaller(x, limits.max).to(I32).to(to)
    return select(x >= float(limits.max + 1), limits.max, x.to(to))


@expansion
def maximum(a: Num, b: Num) -> Num:
    return larger(a, _unless_nan(a, a, b))


@expansion
def minimum(a: Num, b: Num) -> Num:
    return smaller(a, _unless_nan(a, a, b))


@expansion
def fmax(a: Num, b: Num) -> Num:
    return _unless_nan(b, a, larger(a, b))


@expansion
def fmin(a: Num, b: Num) -> Num:
    return _unless_nan(b, a, smaller(a, b))


@expansion
def sign(x: Num) -> Num:
    negative = x.like(0 if x.element.kind == "u" else -1)
    return _unless_nan(x, x, select(x > 0, 1, select(x < 0, negative, 0)))


@expansion
def square(x: Num) -> Num:
    return x * x


@expansion
def reciprocal(x: Num) -> Num:
    return 1 / x if x.element.kind == "f" else select(abs(x).eq(1), x, 0)


@expansion
def deg2rad(x: Num) -> Num:
    return x * _ratio(x, math.pi, 180)


@expansion
def rad2deg(x: Num) -> Num:
    return x * _ratio(x, 180, math.pi)


@expansion
def isnan(x: Num) -> Num:
    return x.ne(x)


@expansion
def isinf(x: Num) -> Num:
    return abs(x).eq(math.inf) if x.element.kind == "f" else as_num(False, BOOL)


@expansion
def isfinite(x: Num) -> Num:
    return abs(x) < math.inf if x.element.kind == "f" else as_num(True, BOOL)


@expansion
def signbit(x: Num) -> Num:
    return bits(x) < 0


def _ratio(like: Num, above: float, below: float) -> float:
    """Divided in the operand's own type, as NumPy does."""
    number = like.element.dtype.type
    return float(number(above) / number(below))


def _unless_nan(tested: Num, if_nan: Num, otherwise: Num) -> Num:
    return select(isnan(tested), if_nan, otherwise) if tested.element.kind == "f" else otherwise
