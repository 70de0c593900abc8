"""Integer division and shifts. Nothing traps, and the odd cases give NumPy's values."""

from __future__ import annotations

from kernelkiln.dialects.num import Num, select
from kernelkiln.ir.types import integer
from kernelkiln.mathlib.registry import expansion


@expansion
def floor_divide(a: Num, b: Num) -> Num:
    divisor = _safe_divisor(b)
    quotient = a // divisor
    if a.element.kind == "i":
        quotient = select(_has_other_sign(a - quotient * divisor, b), quotient - 1, quotient)
        quotient = select(b.eq(-1), -a, quotient)
    return select(b.eq(0), 0, quotient)


@expansion
def remainder(a: Num, b: Num) -> Num:
    rest = fmod(a, b)
    return select(_has_other_sign(rest, b), rest + b, rest) if a.element.kind == "i" else rest


@expansion
def fmod(a: Num, b: Num) -> Num:
    return a % _safe_divisor(b)


@expansion
def left_shift(x: Num, count: Num) -> Num:
    return select(_is_in_range(count), x << count, 0)


@expansion
def right_shift(x: Num, count: Num) -> Num:
    if x.element.kind == "u":
        return select(_is_in_range(count), x >> count, 0)
    return x >> select(_is_in_range(count), count, x.element.bits - 1)


def _safe_divisor(b: Num) -> Num:
    # Dividing by 0 would trap on x86, and so would the lowest integer by -1.
    return select(b.eq(0) | b.eq(-1) if b.element.kind == "i" else b.eq(0), 1, b)


def _has_other_sign(rest: Num, b: Num) -> Num:
    return rest.ne(0) & ((rest ^ b) < 0)


def _is_in_range(count: Num) -> Num:
    return count.bitcast(integer(count.element.bits, signed=False)) < count.element.bits
