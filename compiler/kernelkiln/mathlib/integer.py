"""Integer arithmetic. Nothing traps, and the odd cases give NumPy's values."""

from __future__ import annotations

from kernelkiln.dialects import arith, scf
from kernelkiln.dialects.num import Num, apply, larger, select, smaller
from kernelkiln.ir.types import integer
from kernelkiln.mathlib.floats import unless_done
from kernelkiln.mathlib.registry import expansion


def floor_divide(a: Num, b: Num) -> Num:
    if power := _power_of_two(b):
        return a >> (power.bit_length() - 1)
    if (number := _positive_constant(b)) and a.element.kind == "i":
        sign = a >> (a.element.bits - 1)
        return (_unsigned(a ^ sign) // number).to(a.element) ^ sign
    divisor = _safe_divisor(b)
    quotient = a // divisor
    if a.element.kind == "i":
        quotient = select(_has_other_sign(a - quotient * divisor, b), quotient - 1, quotient)
        quotient = select(b.eq(-1), -a, quotient)
    return select(b.eq(0), 0, quotient)


def remainder(a: Num, b: Num) -> Num:
    if power := _power_of_two(b):
        return a & (power - 1)
    if _positive_constant(b):
        return a - floor_divide(a, b) * b
    rest = fmod(a, b)
    return select(_has_other_sign(rest, b), rest + b, rest) if a.element.kind == "i" else rest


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


def integer_power(base: Num, exponent: Num) -> Num:
    """A negative power, for which NumPy raises an error, is rounded toward zero."""

    def next_bit(_: Num, state: list[Num]) -> list[Num]:
        result, square, rest = state
        return unless_done(
            rest > 0,
            state,
            lambda: [select((rest & 1).eq(0), result, result * square), square * square, rest >> 1],
        )

    result, *_ = scf.fold(0, base.element.bits, 1, [base.like(1), base, exponent], next_bit)
    inverse = select(abs(base).eq(1), select((exponent & 1).eq(0), 1, base), 0)
    return select(exponent < 0, inverse, result)


@expansion
def gcd(a: Num, b: Num) -> Num:
    """Stein's method. The twos that both share stay in place, so `unit` stands for the bit 1."""
    x, y = _unsigned(abs(a)), _unsigned(abs(b))
    unit = (x | y) & -(x | y)

    def halve(_: Num, state: list[Num]) -> list[Num]:
        other, odd = state
        is_even, least = (other & unit).eq(0), smaller(other, odd)
        even = select(is_even, other, larger(other, odd) - least)
        return [even >> 1, select(is_even, odd, least)]

    must_swap = (y & unit).eq(0)
    first = [select(must_swap, y, x), select(must_swap, x, y)]
    return scf.fold(0, 2 * a.element.bits, 1, first, halve)[1].bitcast(a.element)


@expansion
def lcm(a: Num, b: Num) -> Num:
    share = _unsigned(abs(a)) // _safe_divisor(_unsigned(gcd(a, b)))
    return share.bitcast(a.element) * abs(b)


@expansion
def bitwise_count(x: Num) -> Num:
    """Of the magnitude."""
    return apply("arith.count_ones", _unsigned(abs(x))).bitcast(x.element)


def _unsigned(x: Num) -> Num:
    return x.bitcast(integer(x.element.bits, signed=False))


def _positive_constant(b: Num) -> int:
    """The constant, if it is one, and else 0."""
    return max(int(arith.constant_of(b.value) or 0), 0)


def _power_of_two(b: Num) -> int:
    number = _positive_constant(b)
    return number if number.bit_count() == 1 else 0


def _safe_divisor(b: Num) -> Num:
    if _positive_constant(b):
        return b
    # Dividing by 0 would trap on x86, and so would the lowest integer by -1.
    return select(b.eq(0) | b.eq(-1) if b.element.kind == "i" else b.eq(0), 1, b)


def _has_other_sign(rest: Num, b: Num) -> Num:
    return rest.ne(0) & ((rest ^ b) < 0)


def _is_in_range(count: Num) -> Num:
    return _unsigned(count) < count.element.bits
