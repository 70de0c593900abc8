"""Rounding to an integer. Baseline x86-64 has no instruction for it, and LLVM would call libm."""

from __future__ import annotations

from collections.abc import Callable

from kernelkiln.dialects import scf
from kernelkiln.dialects.num import Num, apply, has, select
from kernelkiln.mathlib.floats import copysign, format_of
from kernelkiln.mathlib.registry import expansion


@expansion
def rint(x: Num) -> Num:
    return _rounded("arith.rint", x, _nearest)


@expansion
def floor(x: Num) -> Num:
    return _rounded("arith.floor", x, _floor)


@expansion
def ceil(x: Num) -> Num:
    return _rounded("arith.ceil", x, lambda x: -_floor(-x))


@expansion
def trunc(x: Num) -> Num:
    return _rounded("arith.trunc", x, lambda x: copysign(_floor(abs(x)), x))


def is_whole(x: Num) -> Num:
    """Infinity is, and NaN is not."""
    return rint(x).eq(x)


def is_odd(x: Num) -> Num:
    return is_whole(x) & ~is_whole(0.5 * x)


def _rounded(instruction: str, x: Num, portable: Callable[[Num], Num]) -> Num:
    if x.element.kind != "f":
        return x
    return scf.choose(has("rounding"), lambda: [apply(instruction, x)], lambda: [portable(x)])[0]


def _nearest(x: Num) -> Num:
    no_fraction = 2.0 ** format_of(x).fraction_bits
    return select(abs(x) < no_fraction, copysign(abs(x) + no_fraction - no_fraction, x), x)


def _floor(x: Num) -> Num:
    nearest = _nearest(x)
    return select(nearest > x, nearest - 1, nearest)
