"""Python's integers at run time. They have no width, so nothing wraps.

One that is not proved to fit 64 bits is computed twice: modulo 2**64, and roughly, in f64. The two
together say whether it fits a type. They also give its value as a float, so `n**4` can stand in a
float formula whatever n is.

Within a loop that would cost too much. There the processor's overflow flag is tested. Once it is
set, only a conversion to a float or a division looks at the estimate, in a rare branch.

The host computes whatever it has the operands for, so a check there costs a few instructions.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from kernelkiln.abi import Status
from kernelkiln.compose import bounds
from kernelkiln.compose.bounds import ANY, OF_INTEGERS, Bounds
from kernelkiln.compose.control import fail_if
from kernelkiln.dialects import arith, hlo, scf
from kernelkiln.dialects.num import Num, apply, as_num, larger, select, smaller
from kernelkiln.dialects.shape import extent_value
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import Atom, Call, Extent
from kernelkiln.ir.types import F64, I64, U64, Scalar, Tensor
from kernelkiln.mathlib import integer as division

_EXACT_REACH = 2.0**100
"""Below it, an estimate is off by much less than 2**64, so the wrapped value can correct it."""
_MOST_CANCELLATION = 2.0**12
"""Above that reach, an estimate is the answer, unless it is this much smaller than its terms."""


in_loop = ContextVar("in_loop", default=False)
are_trusted = ContextVar("are_trusted", default=False)
"""Within a routine that is declared `in_bounds`."""


def as_tensor(number: Num) -> Num:
    return number if isinstance(number.type, Tensor) else Num(hlo.splat(number.value, ()))


def unsplat(tensor: Value) -> Num:
    """A tensor of rank 0 as the host's scalar, if it has been made from one."""
    return Num(tensor.op.operands[0] if isinstance(tensor.op, hlo.Splat) else tensor)


def together(*numbers: Num) -> list[Num]:
    """All as scalars, or else all as tensors."""
    has_tensor = any(isinstance(number.type, Tensor) for number in numbers)
    return [as_tensor(number) if has_tensor else number for number in numbers]


@dataclass(frozen=True)
class Estimate:
    near: Num
    reach: Num
    """What it would be if no term cancelled another. The error of `near` is in proportion."""
    fractions: tuple[Num, ...] = ()
    """For each power that went into it, whether that is negative. Python then has a float here,
    and only `near` holds."""

    wraps: Num | None = None
    """Within a loop, whether any step may have left 64 bits. If not, `wrapped` is the value."""

    is_unsigned: bool = False
    """`wrapped` is the value itself, read as a u64."""

    def require_whole(self) -> None:
        for is_fraction in self.fractions:
            complaint = "a negative power is a fraction, but an integer is needed here"
            fail_if(is_fraction, Status.OVERFLOW, f"{complaint}; write its base as a float")


@dataclass(frozen=True)
class Integer:
    wrapped: Num
    """Modulo 2**64, as an i64: a scalar of the host, or a tensor of rank 0."""
    bounds: Bounds
    estimate: Estimate | None = None
    """None if `wrapped` is the value itself."""

    @staticmethod
    def constant(number: int) -> Integer:
        wrapped, own = as_num((number + 2**63) % 2**64 - 2**63, I64), Bounds.around(number)
        if own.fit(I64):
            return Integer(wrapped, own)
        if own.fit(U64):
            return _unsigned(wrapped, own)
        near = float(number) if number.bit_length() < 1024 else math.inf
        return Integer(wrapped, own, _estimate(as_num(near, F64)))

    @staticmethod
    def of_tensor(tensor: Value, known: Bounds | None = None) -> Integer:
        """From a bool or an integer of rank 0."""
        number, own = unsplat(tensor), known or Bounds.of_type(tensor.element)
        return _unsigned(number.to(I64), own)

    @staticmethod
    def of_extent(extent: Extent) -> Integer:
        """One that should fit. If it does not, the call fails as for a size beyond 64 bits."""
        return Integer(Num(extent_value(extent)), bounds.of_extent(extent).clipped(I64))

    @staticmethod
    def of_formula(extent: Extent) -> Integer:
        """An extent's formula, of any size."""

        def of_atom(atom: Atom) -> Integer:
            if not isinstance(atom, Call):
                return Integer.of_extent(Extent.of(atom))
            return _CALLS[atom.function](*map(Integer.of_formula, (atom.left, atom.right)))

        terms = (
            reduce(_multiply, map(of_atom, atoms), Integer.constant(factor))
            for atoms, factor in extent.terms
        )
        return reduce(_add, terms, Integer.constant(0))

    def to(self, element: Scalar, name: str) -> Num:
        """The call fails if it does not fit. `name` is for that message."""
        if element.kind in "iu":
            self._require_to_fit(element, f"{name} does not fit in {element.name}")
            return as_tensor(self.wrapped.to(element))
        number = self.wrapped if self.estimate is None else self.as_float(name)
        return Num(arith.cast(as_tensor(number).value, element))

    def as_float(self, name: str = "a Python integer") -> Num:
        """Correctly rounded up to about 2**100, and to a few ULP beyond."""
        if (estimate := self.estimate) is None:
            return self.wrapped.to(F64)
        if estimate.wraps is not None:
            return _mostly(lambda x: x.as_float(name), self)
        near, reach = estimate.near, estimate.reach
        is_exact = reach < _EXACT_REACH
        is_close = (abs(near) < math.inf) & (reach / _MOST_CANCELLATION <= abs(near))
        fail_if(~(is_exact | is_close), Status.OVERFLOW, f"{name} is too large for a float")
        top = (select(is_exact, near, 0) * 2.0**-48).to(I64)
        exact = top.to(F64) * 2.0**48 + (self.wrapped - (top << 48)).to(F64)
        return select(reduce(operator.or_, estimate.fractions, ~is_exact), near, exact)

    def signed(self) -> Num:
        """Some number of the same sign."""
        return self.wrapped if self.estimate is None else self.as_float()

    def compared(self, test: Callable[[Num, Any], Num], other: Integer) -> Num:
        if not (self.estimate or other.estimate):
            return test(*together(self.wrapped, other.wrapped))
        if _wraps(self, other) is not None:
            return test(*(each.wrapped for each in _fitted(self, other)))
        return test(_subtract(self, other).signed(), 0)

    def at_least(self, limit: int) -> Integer:
        return self if self.bounds.low >= limit else _CALLS["max"](self, Integer.constant(limit))

    def at_most(self, limit: int) -> Integer:
        is_below = self.bounds.high <= limit or limit >= 2**63
        return self if is_below else _CALLS["min"](self, Integer.constant(limit))

    def require_nonzero(self) -> None:
        if 0 in self.bounds:
            fail_if(self.signed().eq(0), Status.ZERO_DIVISION, "integer division or modulo by zero")

    def _require_to_fit(self, element: Scalar, complaint: str) -> None:
        room, faults = Bounds.of_type(element), []
        estimate = self.estimate
        if estimate and estimate.is_unsigned:
            faults += [] if element is U64 else [self.wrapped < 0]
        elif estimate and estimate.wraps is not None and element is not U64:
            faults.append(estimate.wraps)
        elif estimate:
            estimate.require_whole()
            faults.append(~self._is_whole_in(U64 if element is U64 else I64))
        if self.bounds.low < room.low and element is not I64 and not (estimate and element is U64):
            faults.append(self.wrapped < room.low)
        if self.bounds.high > room.high and element.bits < 64:
            faults.append(self.wrapped > room.high)
        if faults:
            fail_if(reduce(operator.or_, faults), Status.OVERFLOW, complaint)

    def _is_whole_in(self, element: Scalar) -> Num:
        """Whether `wrapped`, read as one of the two types of 64 bits, has lost nothing."""
        estimate, own = self._estimated(), self.wrapped.bitcast(element).to(F64)
        return (abs(estimate.near - own) < 2.0**62) & (estimate.reach < _EXACT_REACH)

    def _estimated(self) -> Estimate:
        return self.estimate or _estimate(self.wrapped.to(F64))

    def _on_device(self) -> Integer:
        own = self.estimate
        return Integer(
            as_tensor(self.wrapped),
            self.bounds,
            own and Estimate(as_tensor(own.near), as_tensor(own.reach), own.fractions),
        )


def _estimate(near: Num) -> Estimate:
    return Estimate(near, abs(near))


def _wraps(*operands: Integer) -> Num | None:
    """None if that cannot be told cheaply, or if none has an estimate."""
    flags = [each.estimate.wraps for each in operands if each.estimate]
    known = [flag for flag in flags if flag is not None]
    is_cheap = len(known) == len(flags) and _are_scalars(*operands)
    return reduce(operator.or_, known) if known and is_cheap else None


def _are_scalars(*operands: Integer) -> bool:
    return not any(isinstance(each.wrapped.type, Tensor) for each in operands)


def _mostly(compute: Callable[..., Num], *operands: Integer) -> Num:
    """On 64 bits alone, unless an operand has wrapped."""
    wraps = _wraps(*operands)
    assert wraps is not None
    wide = [replace(x, estimate=x.estimate and replace(x.estimate, wraps=None)) for x in operands]
    plain = [Integer(x.wrapped, x.bounds.clipped(I64)) for x in operands]
    token = in_loop.set(False)
    try:
        return scf.choose(wraps, lambda: [compute(*wide)], lambda: [compute(*plain)], rare=True)[0]
    finally:
        in_loop.reset(token)


def _unsigned(bits: Num, own: Bounds) -> Integer:
    """One that fits an i64, or else a u64."""
    if own.fit(I64):
        return Integer(bits, own)
    near = bits.bitcast(U64).to(F64)
    return Integer(bits, own, Estimate(near, near, is_unsigned=True))


def _alike(*operands: Integer) -> list[Integer]:
    has_tensor = any(isinstance(each.wrapped.type, Tensor) for each in operands)
    return [each._on_device() if has_tensor else each for each in operands]


def _fitted(*operands: Integer) -> list[Integer]:
    """For the operators that need the values themselves."""
    for each in operands:
        each._require_to_fit(I64, "a Python integer does not fit in i64")
    return _alike(*(Integer(each.wrapped, each.bounds.clipped(I64)) for each in operands))


def _modular(
    ufunc: np.ufunc, name: str, to_reaches: Callable[[Num, Num], Num]
) -> Callable[[Integer, Integer], Integer]:
    """These three give the right last 64 bits, whatever their operands have lost."""

    apply_to = partial(apply, name)

    def operate(a: Integer, b: Integer) -> Integer:
        a, b = _alike(a, b)
        wrapped, own = apply_to(a.wrapped, b.wrapped), OF_INTEGERS[ufunc](a.bounds, b.bounds)
        if (own.fit(I64) or are_trusted.get()) and not (a.estimate or b.estimate):
            return Integer(wrapped, own.clipped(I64))
        x, y = a._estimated(), b._estimated()
        near, reach = apply_to(x.near, y.near), to_reaches(x.reach, y.reach)
        earlier, wraps = _wraps(a, b), None
        is_cheap = earlier is not None or not (a.estimate or b.estimate)
        if in_loop.get() and is_cheap and _are_scalars(a):
            wraps = apply(f"{name}_overflows", a.wrapped, b.wrapped)
            wraps = wraps if earlier is None else wraps | earlier
        fractions = tuple(dict.fromkeys(x.fractions + y.fractions))
        return Integer(wrapped, own, Estimate(near, reach, fractions, wraps))

    return operate


_add = _modular(np.add, "arith.add", operator.add)
_subtract = _modular(np.subtract, "arith.sub", operator.add)
_multiply = _modular(np.multiply, "arith.mul", operator.mul)


def _absolute(a: Integer) -> Integer:
    if not a.estimate and abs(a.bounds).fit(I64):
        return Integer(abs(a.wrapped), abs(a.bounds))
    signed = a.signed()
    sign = select(signed < 0, a.wrapped.like(-1), 1)
    return replace(_multiply(a, Integer(sign, Bounds(-1, 1))), bounds=abs(a.bounds))


def _floor_divide(a: Integer, b: Integer) -> Integer:
    """As in an extent's formula, a divisor of 0 gives 0."""
    own = OF_INTEGERS[np.floor_divide](a.bounds, b.bounds)
    if own.fit(I64) and not a.estimate:
        if (bits := _exponent_of_two(b)) is not None and bits < 63:
            return Integer(a.wrapped >> bits, own)
        is_plain = a.bounds.low >= 0 and b.bounds.low > 0
        divide = operator.floordiv if is_plain else division.floor_divide
        return _of_values(np.floor_divide, divide, a, b)
    if _wraps(a, b) is not None and not b.estimate:

        def fitted(dividend: Integer) -> Num:
            return _fitted(_floor_divide(dividend, b))[0].wrapped

        return Integer(_mostly(fitted, a), own.clipped(I64))
    if in_loop.get() and _are_scalars(a, b) and not (a.estimate or b.estimate):
        quotient = division.floor_divide(a.wrapped, b.wrapped)
        wraps = a.wrapped.eq(-(2**63)) & b.wrapped.eq(-1)
        near = select(wraps, 2.0**63, quotient.to(F64))
        return Integer(quotient, own, Estimate(near, abs(near), (), wraps))
    guess, rest, b = _long_division(a, b)
    steps = Integer(division.floor_divide(rest, b.wrapped), Bounds.of_type(I64))
    return replace(_add(guess, steps), bounds=own)


def _remainder(a: Integer, b: Integer) -> Integer:
    if (bits := _exponent_of_two(b)) is not None and bits <= 64:
        return _bitwise_and(a, Integer.constant((1 << bits) - 1))
    if not a.estimate:
        is_plain = a.bounds.low >= 0 and b.bounds.low > 0
        return _of_values(np.remainder, operator.mod if is_plain else division.remainder, a, b)
    (b,) = _fitted(b)
    own = OF_INTEGERS[np.remainder](a.bounds, b.bounds)
    if _wraps(a, b) is not None:
        return Integer(_mostly(lambda x: _remainder(x, b).wrapped, a), own)
    _, rest, b = _long_division(a, b)
    return Integer(division.remainder(rest, b.wrapped), own)


def _exponent_of_two(number: Integer) -> int | None:
    low, high = number.bounds.low, number.bounds.high
    is_power = low == high and 0 < high < math.inf and int(high).bit_count() == 1
    return int(high).bit_length() - 1 if is_power else None


def _long_division(a: Integer, b: Integer) -> tuple[Integer, Num, Integer]:
    """A guess at the quotient, what it leaves of `a`, and `b`. That rest fits an i64."""
    a, b = _alike(a, *_fitted(b))
    estimate, divisor = a._estimated(), b.wrapped.to(F64)
    estimate.require_whole()
    is_small = estimate.reach < 2.0**62
    is_within_reach = (estimate.reach < _EXACT_REACH) & (abs(divisor) < 2.0**62)
    fail_if(
        ~(is_small | is_within_reach), Status.OVERFLOW, "a Python integer is too large to divide"
    )
    near = select(is_within_reach & divisor.ne(0), estimate.near / divisor, 0)
    top = (near * 2.0**-48).to(I64)
    high = top.to(F64) * 2.0**48
    low = (near - high).to(I64)
    guess = Integer((top << 48) + low, ANY, _estimate(high + low.to(F64)))
    return guess, a.wrapped - guess.wrapped * b.wrapped, b


def _dividing(
    divide: Callable[[Integer, Integer], Integer],
) -> Callable[[Integer, Integer], Integer]:
    def checked(a: Integer, b: Integer) -> Integer:
        b.require_nonzero()
        return divide(a, b)

    return checked


def _bitwise_and(a: Integer, b: Integer) -> Integer:
    """A mask hides whatever the other operand has lost, as a hash relies on."""
    own = OF_INTEGERS[np.bitwise_and](a.bounds, b.bounds)
    bits = _bitwise(np.bitwise_and, operator.and_, a, b)
    return _unsigned(bits.wrapped, own) if own.fit(U64) else bits


def _bitwise(
    ufunc: np.ufunc, apply_to: Callable[[Num, Num], Num], a: Integer, b: Integer
) -> Integer:
    """If an operand has more than 64 bits, only the last 64 of the result are known."""
    a, b = _alike(a, b)
    wrapped, own = apply_to(a.wrapped, b.wrapped), OF_INTEGERS[ufunc](a.bounds, b.bounds)
    if not (a.estimate or b.estimate):
        return Integer(wrapped, own)
    a._estimated().require_whole()
    b._estimated().require_whole()
    if own.fit(U64) and all(x.estimate is None or x.estimate.is_unsigned for x in (a, b)):
        return _unsigned(wrapped, own)
    near, is_whole = wrapped.to(F64), a._is_whole_in(I64) & b._is_whole_in(I64)
    reach = select(is_whole, abs(near), math.inf)
    return Integer(wrapped, own, Estimate(near, reach, (), _wraps(a, b)))


def _of_values(
    ufunc: np.ufunc, apply_to: Callable[[Num, Num], Num], a: Integer, b: Integer
) -> Integer:
    a, b = _fitted(a, b)
    return Integer(apply_to(a.wrapped, b.wrapped), OF_INTEGERS[ufunc](a.bounds, b.bounds))


def _shift_count(count: Integer) -> Integer:
    (count,) = _fitted(count)
    if count.bounds.low < 0:
        fail_if(count.wrapped < 0, Status.BAD_VALUE, "a shift count is negative")
    return Integer(count.wrapped, Bounds(max(count.bounds.low, 0), max(count.bounds.high, 0)))


def _right_shift(a: Integer, count: Integer) -> Integer:
    count = _shift_count(count)
    if not (a.estimate and a.estimate.is_unsigned):
        return _of_values(np.right_shift, lambda x, n: x >> smaller(n, 63), a, count)
    x, n = together(a.wrapped, count.wrapped)
    bits = select(n < 64, x.bitcast(U64) >> smaller(n, 63).bitcast(U64), 0).bitcast(I64)
    return _unsigned(bits, OF_INTEGERS[np.right_shift](a.bounds, count.bounds))


def _left_shift(a: Integer, count: Integer) -> Integer:
    count = _shift_count(count)
    if count.bounds.low == count.bounds.high < 1024:
        return _multiply(a, Integer.constant(1 << int(count.bounds.low)))
    return _multiply(a, _power(Integer.constant(2), count))


def _power(base: Integer, exponent: Integer) -> Integer:
    (exponent,) = _fitted(exponent)
    if exponent.bounds.low == exponent.bounds.high >= 0:
        return _by_squaring(base, int(exponent.bounds.low))
    base, exponent = _fitted(base, exponent)
    own = OF_INTEGERS[np.power](base.bounds, exponent.bounds)
    x, n = base.wrapped, exponent.wrapped
    if 0 in base.bounds and exponent.bounds.low < 0:
        fail_if(x.eq(0) & (n < 0), Status.ZERO_DIVISION, "0 has no negative power")
    if base.bounds == Bounds(2, 2) and exponent.bounds.low >= 0:
        wrapped = select(n < 64, n.like(1) << smaller(n, 63), 0)
        near = ((smaller(n, 1024) + 1023) << 52).bitcast(F64)
    else:
        x, n = (x, n) if in_loop.get() else (as_tensor(x), as_tensor(n))
        wrapped, near = (
            apply("math.power", x, larger(n, 0)),
            apply("math.power", x.to(F64), n.to(F64)),
        )
    if own.fit(I64) and exponent.bounds.low >= 0:
        return Integer(wrapped, own)
    return Integer(
        wrapped, own, Estimate(near, abs(near), (n < 0,) if exponent.bounds.low < 0 else ())
    )


def _by_squaring(base: Integer, count: int) -> Integer:
    result = base if count else Integer.constant(1)
    for bit in f"{count:b}"[1:]:
        result = _multiply(result, result)
        result = _multiply(result, base) if bit == "1" else result
    return result


_CALLS: dict[str, Callable[[Integer, Integer], Integer]] = {
    "floordiv": _floor_divide,
    "mod": _remainder,
    "min": partial(_of_values, np.minimum, smaller),
    "max": partial(_of_values, np.maximum, larger),
}
"""The functions in an extent's formula."""

OPERATORS: dict[np.ufunc, Callable[..., Integer]] = {
    np.add: _add,
    np.subtract: _subtract,
    np.multiply: _multiply,
    np.negative: lambda a: _subtract(Integer.constant(0), a),
    np.absolute: _absolute,
    np.positive: lambda a: a,
    np.invert: lambda a: _subtract(Integer.constant(-1), a),
    np.floor_divide: _dividing(_floor_divide),
    np.remainder: _dividing(_remainder),
    np.power: _power,
    np.left_shift: _left_shift,
    np.right_shift: _right_shift,
    np.bitwise_and: _bitwise_and,
    np.bitwise_or: partial(_bitwise, np.bitwise_or, operator.or_),
    np.bitwise_xor: partial(_bitwise, np.bitwise_xor, operator.xor),
    np.minimum: _CALLS["min"],
    np.maximum: _CALLS["max"],
}
"""By the ufunc that stands for each of Python's operators."""
