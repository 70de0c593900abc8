"""A complex number as two reals, and the ops that only move, compare or add its parts."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from kernelkiln.dialects import arith, num, scf
from kernelkiln.dialects.num import Num, apply
from kernelkiln.ir.types import BOOL, Scalar


class Complex(NamedTuple):
    re: Num
    im: Num

    def each(self, function: Callable[[Num], Num]) -> Complex:
        return Complex(function(self.re), function(self.im))

    def to(self, part: Scalar) -> Complex:
        return self.each(lambda x: x.to(part))

    def times_i(self) -> Complex:
        return Complex(-self.im, self.re)

    def mirrored(self) -> Complex:
        """In the diagonal, which turns an odd hyperbolic function into its circular one."""
        return Complex(self.im, self.re)


Expansion = TypeVar("Expansion", bound=Callable[..., Complex | Num])

COMPLEX_EXPANSIONS: dict[str, Callable[..., Complex | Num]] = {}
"""By the op's name without its dialect."""


def complex_expansion(function: Expansion) -> Expansion:
    COMPLEX_EXPANSIONS[function.__name__.rstrip("_")] = function
    return function


def is_finite(x: Num) -> Num:
    return abs(x) < math.inf


def is_infinite(x: Num) -> Num:
    return abs(x).eq(math.inf)


def is_nan(x: Num) -> Num:
    return x.ne(x)


def is_zero(z: Complex) -> Num:
    return z.re.eq(0) & z.im.eq(0)


def unless_rare(is_rare: Num, usual: Complex, rare: Callable[[], Complex]) -> Complex:
    return Complex(*scf.choose(is_rare, rare, lambda: usual, rare=True))


@complex_expansion
def real(z: Complex) -> Num:
    return z.re


@complex_expansion
def imag(z: Complex) -> Num:
    return z.im


@complex_expansion
def cast(x: Complex | Num, to: Scalar) -> Complex | Num:
    """To a real type, it drops the imaginary part."""

    def converted(part: Num) -> Num:
        return Num(arith.elementwise("math.cast", part.value, to=arith.PARTS.get(to, to)))

    if isinstance(x, Num):
        return Complex(converted(x), num.as_num(0, arith.PARTS[to]))
    if to is BOOL:
        return ~is_zero(x)
    return x.each(converted) if to in arith.PARTS else converted(x.re)


@complex_expansion
def select(condition: Num, if_true: Complex, if_false: Complex) -> Complex:
    return Complex(*(num.select(condition, a, b) for a, b in zip(if_true, if_false, strict=True)))


@complex_expansion
def add(z: Complex, w: Complex) -> Complex:
    return Complex(z.re + w.re, z.im + w.im)


@complex_expansion
def sub(z: Complex, w: Complex) -> Complex:
    return Complex(z.re - w.re, z.im - w.im)


@complex_expansion
def neg(z: Complex) -> Complex:
    return Complex(-z.re, -z.im)


@complex_expansion
def conjugate(z: Complex) -> Complex:
    return Complex(z.re, -z.im)


@complex_expansion
def rint(z: Complex) -> Complex:
    return z.each(lambda x: apply("math.rint", x))


@complex_expansion
def isnan(z: Complex) -> Num:
    return is_nan(z.re) | is_nan(z.im)


@complex_expansion
def isinf(z: Complex) -> Num:
    return is_infinite(z.re) | is_infinite(z.im)


@complex_expansion
def isfinite(z: Complex) -> Num:
    return is_finite(z.re) & is_finite(z.im)


@complex_expansion
def eq(z: Complex, w: Complex) -> Num:
    return z.re.eq(w.re) & z.im.eq(w.im)


@complex_expansion
def ne(z: Complex, w: Complex) -> Num:
    return ~eq(z, w)


@complex_expansion
def lt(z: Complex, w: Complex) -> Num:
    """NumPy orders by the real parts, then by the imaginary ones. A NaN in either is unordered."""
    return ((z.re < w.re) & ~is_nan(z.im) & ~is_nan(w.im)) | (z.re.eq(w.re) & (z.im < w.im))


@complex_expansion
def le(z: Complex, w: Complex) -> Num:
    return lt(z, w) | eq(z, w)


@complex_expansion
def gt(z: Complex, w: Complex) -> Num:
    return lt(w, z)


@complex_expansion
def ge(z: Complex, w: Complex) -> Num:
    return le(w, z)


@complex_expansion
def maximum(z: Complex, w: Complex) -> Complex:
    return select(isnan(z) | ge(z, w), z, w)


@complex_expansion
def minimum(z: Complex, w: Complex) -> Complex:
    return select(isnan(z) | le(z, w), z, w)


@complex_expansion
def fmax(z: Complex, w: Complex) -> Complex:
    return select(isnan(w) | ge(z, w), z, w)


@complex_expansion
def fmin(z: Complex, w: Complex) -> Complex:
    return select(isnan(w) | le(z, w), z, w)
