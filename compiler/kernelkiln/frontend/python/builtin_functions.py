"""Python's built-in conversions and roundings of one number, and the methods of `int` and `float`.

Their results are Python's own numbers, and they fail as Python's do.
"""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from kernelkiln.abi import Status
from kernelkiln.compose import control
from kernelkiln.compose.bounds import ANY, Bounds
from kernelkiln.compose.control import fail_if
from kernelkiln.compose.integers import Integer
from kernelkiln.dialects import arith, scf
from kernelkiln.dialects.num import Num, apply, larger, nums, select, values
from kernelkiln.frontend import source, variables
from kernelkiln.frontend.handlers import handles, is_nested
from kernelkiln.frontend.numpy.operands import as_traced, as_value, promotion_class
from kernelkiln.frontend.numpy.traced import Int, Number, Traced, is_weak
from kernelkiln.frontend.python.numbers import integer_of
from kernelkiln.frontend.refusals import describe, unsupported
from kernelkiln.ir.core import Value
from kernelkiln.ir.types import BOOL, C128, F64, I64

_POWERS_OF_TEN = np.array([float(10**n) for n in range(23)])
"""All that a float holds exactly."""


def kind_of(number: Any, allowed: str = "biufc") -> str:
    """NumPy's letter for it. Anything but one number of these kinds is refused."""
    if isinstance(number, Traced) and number.extents:
        raise source.error(
            f"one number is needed here, not an array of the shape {describe(number.extents)}",
            "index the array, or use NumPy's function of this name",
        )
    dtype = np.dtype(promotion_class(number))
    kind = number.element.kind if isinstance(number, Traced) else dtype.kind
    if kind not in allowed:
        wanted = "a real number" if "f" in allowed else "an integer"
        raise source.error(f"{wanted} is needed here, not {dtype.name}")
    return kind


def real(number: Any) -> Num:
    """As an f64 of rank 0."""
    kind_of(number, "biuf")
    return Num(as_value(number, F64))


def range_of(number: Any) -> Bounds:
    """Where a real number lies, unless it is NaN."""
    if isinstance(number, Traced):
        own = number.bounds if isinstance(number, Number) else Bounds.of_type(number.element)
        return Bounds(float(own.low), float(own.high))
    return Bounds.around(float(number)) if number == number else ANY


def whole(number: Any) -> Num:
    """An integer, as an i64 of rank 0. One that does not fit fails the call."""
    return Num(as_value(as_index(number), I64))


def as_int(number: Num, known: Bounds | None = None) -> Any:
    return Int(Integer.of_tensor(number.value, known))


@handles(operator.index)
def as_index(number: Any) -> Any:
    kind_of(number, "biu")
    if not isinstance(number, Traced):
        return int(number)
    return number if isinstance(number, Int) else Int(integer_of(number))


def rounded(name: str, number: Any) -> Any:
    """To an int, by one of the `math` ops that round."""
    if kind_of(number, "biuf") != "f":
        return as_index(number)
    x, known = real(number), range_of(number)
    if known.magnitude < 2**63:
        _require_number(x)
    elif is_nested():  # In a loop, one comparison guards both checks.
        scalar = variables.scalar_of(x.value)
        with scf.when(~(abs(scalar) < 2.0**63), rare=True):
            _require_i64(scalar)
    else:
        _require_i64(x)
    known = known.clipped(I64)
    nearest = x if name == "math.trunc" else apply(name, x)
    return as_int(nearest.to(I64), Bounds(math.floor(known.low), math.ceil(known.high)))


def _require_number(x: Num) -> None:
    fail_if(x.ne(x), Status.BAD_VALUE, "cannot convert float NaN to integer")


def _require_i64(x: Num) -> None:
    _require_number(x)
    complaint = "cannot convert an infinite float, or one beyond 64 bits, to integer"
    fail_if((x >= 2.0**63) | (x < -(2.0**63)), Status.OVERFLOW, complaint)


@handles(int, math.trunc)
def to_int(number: Any) -> Any:
    return rounded("math.trunc", number)


@handles(float)
def to_float(number: Any) -> Number:
    return Number(real(number).value, range_of(number))


@handles(bool)
def to_bool(number: Any) -> Number:
    number = number if isinstance(number, Int) else item(number)
    return Number(as_value(number != 0, BOOL))


@handles(complex)
def to_complex(real: Any = 0, imag: Any = None) -> Number:
    def parts(number: Any) -> list[Num]:
        if kind_of(number) == "c":
            return nums(arith.parts(as_value(number, C128)))
        return [Num(as_value(number, F64))]

    if imag is None:
        kind_of(real)
        return Number(as_value(real, C128))
    (x, *imaginary_x), (y, *imaginary_y) = parts(real), parts(imag)
    x, y = x - imaginary_y[0] if imaginary_y else x, y + imaginary_x[0] if imaginary_x else y
    return Number(apply("arith.complex", x, y).value)


@handles((Traced, "item"))
def item(array: Any, *place: Any) -> Any:
    if len(place) == 1 and isinstance(place[0], tuple):
        place = place[0]
    if len(place) > 1 and len(place) != array.ndim:
        raise source.error("`.item` takes one index, or one for each axis")
    if place:
        array = array.flat[place[0]] if len(place) == 1 else array[place]
    if array.extents:
        array = array.reshape(())
    if array.element.kind == "b":
        return Number(array.value)
    if array.element.kind in "iu":
        return as_index(array)
    return to_float(array) if array.element.kind == "f" else to_complex(array)


@handles(round)
def round_(number: Any, ndigits: Any = None) -> Any:
    if ndigits is None:
        return rounded("math.rint", number)
    if not is_weak(number):
        return np.round(as_traced(number), ndigits)
    if kind_of(number, "biuf") == "f":
        return _round_float(real(number), as_index(ndigits))
    if isinstance(ndigits, Traced):
        raise unsupported("rounding an integer to a run-time number of digits")
    if ndigits >= 0:
        return as_index(number)
    quotient, rest = divmod(number, 10**-ndigits)
    return (quotient + (2 * rest + (quotient & 1) > 10**-ndigits)) * 10**-ndigits


def _round_float(x: Num, digits: Any) -> Number:
    """Unlike np.round, Python rounds the exact value, so that 2.675 becomes 2.67."""
    complaint = f"round() takes at most {len(_POWERS_OF_TEN) - 1} digits in a kernel"
    if not isinstance(digits, Traced):
        if abs(digits) >= len(_POWERS_OF_TEN):
            raise source.error(complaint)
        by_sign = _to_decimals if digits >= 0 else _to_multiple
        return Number(by_sign(x, x.like(_POWERS_OF_TEN[abs(digits)])).value)
    count = Traced(abs(whole(digits)).value)
    fail_if(Num(count.value) >= len(_POWERS_OF_TEN), Status.BAD_VALUE, complaint)
    scale = Num(as_traced(_POWERS_OF_TEN)[count].value)
    return Number(select(whole(digits) < 0, _to_multiple(x, scale), _to_decimals(x, scale)).value)


def _to_decimals(x: Num, scale: Num) -> Num:
    def halves(a: Num) -> tuple[Num, Num]:
        spread = a * (2.0**27 + 1)
        high = spread - (spread - a)
        return high, a - high

    scaled, (a, b), (c, d) = x * scale, halves(x), halves(scale)
    lost = a * c - scaled + a * d + b * c + b * d
    nearest = apply("math.rint", scaled)
    only_seems_a_tie = abs(scaled - nearest).eq(0.5) & lost.ne(0)
    nearest = select(only_seems_a_tie, scaled + apply("arith.copysign", 0.5, lost), nearest)
    return select(abs(scaled) < 2.0**53, apply("arith.copysign", nearest / scale, x), x)


def _to_multiple(x: Num, step: Num) -> Num:
    return select(abs(x) < math.inf, apply("arith.copysign", x - nearest_rest(x, step), x), x)


def nearest_rest(x: Num, y: Num) -> Num:
    """What is left of `x` by the nearest multiple of `y`, or the even one of two. It is exact."""
    a, b = abs(x), abs(y)
    rest = apply("math.fmod", a, b)
    lack = b - rest
    is_odd = apply("math.fmod", a, b + b) >= b
    own = select((lack < rest) | (lack.eq(rest) & is_odd), -lack, rest)
    return own * apply("arith.copysign", 1.0, x)


@handles(pow)
def power(base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is None:
        return base**exp
    modulus, exponent = whole(mod), whole(exp)
    fail_if(modulus.eq(0), Status.BAD_VALUE, "pow() 3rd argument cannot be 0")
    size = whole(abs(as_index(mod)))
    factor = whole(as_index(base) % abs(as_index(mod)))
    if range_of(exp).low < 0:
        (factor,) = nums(
            control.branch(
                (exponent < 0).value, lambda: [_inverse(factor, size).value], lambda: [factor.value]
            )
        )

    def next_bit(state: list[Value]) -> list[Value]:
        total, square, rest = nums(state)
        total = select((rest & 1).eq(0), total, _times(total, square, size))
        return values([total, _times(square, square, size), (rest >> 1) & (2**63 - 1)])

    first = values([size.like(1), factor, abs(exponent)])
    total, *_ = control.while_loop(first, lambda state: Num(state[2]).ne(0).value, next_bit)
    return as_int(Num(total)) % as_index(mod)


def _times(a: Num, b: Num, modulus: Num) -> Num:
    """A number congruent to the product, and less than the modulus in magnitude.

    With half of `b` at a time, a float has the quotient to within 1, so what wraps cancels out.
    """
    total = a.like(0)
    for digit in b >> 32, b & (2**32 - 1):
        rough = (total.to(F64) * 2.0**32 + a.to(F64) * digit.to(F64)) / modulus.to(F64)
        total = (total << 32) + a * digit - apply("math.rint", rough).to(I64) * modulus
    return total


def _inverse(number: Num, modulus: Num) -> Num:
    """By Euclid's extended algorithm."""

    def step(state: list[Value]) -> list[Value]:
        a, b, x, y = nums(state)
        quotient = a // larger(b, 1)
        return values([b, a - quotient * b, y, x - quotient * y])

    first = values([number, modulus, number.like(1), number.like(0)])
    divisor, _, inverse, _ = nums(
        control.while_loop(first, lambda state: Num(state[1]).ne(0).value, step)
    )
    fail_if(divisor.ne(1), Status.BAD_VALUE, "base is not invertible for the given modulus")
    return inverse


@handles(int.bit_count, (Traced, "bit_count"))
def bit_count(number: Any) -> Any:
    bits = Num(as_value(number)) if kind_of(number, "biu") == "u" else whole(number)
    return as_int(apply("math.bitwise_count", bits), Bounds(0, 64))


@handles(int.bit_length, (Traced, "bit_length"))
def bit_length(number: Any) -> Any:
    size = abs(whole(number))
    # Without the ones that follow another one, the conversion cannot round up to a power of two.
    leading = size & ~((size >> 1) & (2**63 - 1))
    exponent = (abs(leading.to(F64)).bitcast(I64) >> 52) - 1022
    return as_int(larger(exponent, 0), Bounds(0, 64))


@handles(float.is_integer, (Traced, "is_integer"))
def is_integer(number: Any) -> Any:
    if kind_of(number, "biuf") != "f":
        return True
    x = real(number)
    return Number((x - apply("math.trunc", x)).eq(0).value)
