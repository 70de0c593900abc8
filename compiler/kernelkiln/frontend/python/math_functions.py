"""The `math` module. Floats are computed in f64, and a call fails where CPython raises an error."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from kernelkiln.abi import Status
from kernelkiln.compose import control
from kernelkiln.compose.bounds import ANY, Bounds
from kernelkiln.compose.control import fail_if
from kernelkiln.dialects.num import Num, apply, larger, nums, select, smaller, values
from kernelkiln.frontend import source
from kernelkiln.frontend.handlers import handles
from kernelkiln.frontend.numpy.operands import as_traced, as_value
from kernelkiln.frontend.numpy.traced import Number, Traced
from kernelkiln.frontend.python.builtin_functions import (
    as_index,
    as_int,
    kind_of,
    nearest_rest,
    range_of,
    real,
    rounded,
    whole,
)
from kernelkiln.ir.core import Value
from kernelkiln.ir.types import F64, I64

_LARGEST = sys.float_info.max
_FINITE = Bounds(-_LARGEST, _LARGEST)
_NOT_NEGATIVE, _POSITIVE = Bounds(0, math.inf), Bounds(math.ulp(0), math.inf)
_UNIT, _BELOW_ONE = Bounds(-1, 1), math.nextafter(1, 0)
_NATURAL = _NOT_NEGATIVE.clipped(I64)


def fail_in_domain(is_bad: Num) -> None:
    fail_if(is_bad, Status.BAD_VALUE, "math domain error")


def fail_in_range(is_bad: Num) -> None:
    fail_if(is_bad, Status.OVERFLOW, "math range error")


def _is_finite(x: Num) -> Num:
    return abs(x) < math.inf


def _is_infinite(x: Num) -> Num:
    return abs(x).eq(math.inf)


@dataclass(frozen=True)
class _Function:
    """Of one float."""

    op: str
    results: Bounds = ANY
    domain: Bounds = ANY
    in_range: Bounds = ANY
    """Outside it, the result of a finite number overflows."""

    def __call__(self, number: Any, /) -> Number:
        x, known = real(number), range_of(number)
        if (is_undefined := _is_outside(x, known, self.domain)) is not None:
            fail_in_domain(is_undefined)
        if (is_beyond := _is_outside(x, known, self.in_range)) is not None:
            fail_in_range(is_beyond & _is_finite(x))
        return Number(apply(self.op, x).value, self.results)


def _is_outside(x: Num, known: Bounds, allowed: Bounds) -> Num | None:
    """None if it never is. A NaN is not."""
    may_be_below, may_be_above = known.low < allowed.low, known.high > allowed.high
    if may_be_below and may_be_above:
        assert allowed.low == -allowed.high
        return abs(x) > allowed.high
    if may_be_above:
        return x > allowed.high
    if may_be_below:
        # A comparison with a denormal is slow on some processors.
        return x <= 0 if allowed == _POSITIVE else x < allowed.low
    return None


_BELOW_OVERFLOW = Bounds(-math.inf, 709.782712893384)
_HYPERBOLIC = Bounds(-710.4758600739439, 710.4758600739439)
_OF_ONE_FLOAT: dict[object, _Function] = {
    math.sqrt: _Function("arith.sqrt", _NOT_NEGATIVE, _NOT_NEGATIVE),
    math.cbrt: _Function("math.cbrt"),
    math.fabs: _Function("arith.abs", _NOT_NEGATIVE),
    math.exp: _Function("math.exp", _NOT_NEGATIVE, in_range=_BELOW_OVERFLOW),
    math.exp2: _Function("math.exp2", _NOT_NEGATIVE, ANY, Bounds(-math.inf, 1024 * _BELOW_ONE)),
    math.expm1: _Function("math.expm1", Bounds(-1, math.inf), in_range=_BELOW_OVERFLOW),
    math.log2: _Function("math.log2", domain=_POSITIVE),
    math.log10: _Function("math.log10", domain=_POSITIVE),
    math.log1p: _Function("math.log1p", domain=Bounds(-_BELOW_ONE, math.inf)),
    math.sin: _Function("math.sin", _UNIT, _FINITE),
    math.cos: _Function("math.cos", _UNIT, _FINITE),
    math.tan: _Function("math.tan", domain=_FINITE),
    math.asin: _Function("math.arcsin", Bounds(-2, 2), _UNIT),
    math.acos: _Function("math.arccos", Bounds(0, 4), _UNIT),
    math.atan: _Function("math.arctan", Bounds(-2, 2)),
    math.sinh: _Function("math.sinh", in_range=_HYPERBOLIC),
    math.cosh: _Function("math.cosh", Bounds(1, math.inf), in_range=_HYPERBOLIC),
    math.tanh: _Function("math.tanh", _UNIT),
    math.asinh: _Function("math.arcsinh"),
    math.acosh: _Function("math.arccosh", _NOT_NEGATIVE, Bounds(1, math.inf)),
    math.atanh: _Function("math.arctanh", domain=Bounds(-_BELOW_ONE, _BELOW_ONE)),
    math.erf: _Function("math.erf", _UNIT),
    math.erfc: _Function("math.erfc", Bounds(0, 2)),
    math.degrees: _Function("math.rad2deg"),
    math.radians: _Function("math.deg2rad"),
    math.isnan: _Function("math.isnan", Bounds(0, 1)),
    math.isinf: _Function("math.isinf", Bounds(0, 1)),
    math.isfinite: _Function("math.isfinite", Bounds(0, 1)),
}
for _function, _handler in _OF_ONE_FLOAT.items():
    handles(_function)(_handler)

handles(math.floor)(partial(rounded, "math.floor"))
handles(math.ceil)(partial(rounded, "math.ceil"))


def _of_two_floats(op: str, x: Any, y: Any, /) -> Number:
    return Number(apply(op, real(x), real(y)).value)


handles(math.atan2)(partial(_of_two_floats, "math.arctan2"))
handles(math.copysign)(partial(_of_two_floats, "arith.copysign"))
handles(math.nextafter)(partial(_of_two_floats, "math.nextafter"))


@handles(math.log)
def log(x: Any, base: Any = None, /) -> Any:
    def natural(number: Any) -> Any:
        is_known = not isinstance(number, Traced) and number > 0
        return math.log(number) if is_known else _Function("math.log", domain=_POSITIVE)(number)

    return natural(x) if base is None else natural(x) / natural(base)


@handles(math.pow)
def power(base: Any, exponent: Any, /) -> Number:
    x, y, bases, exponents = real(base), real(exponent), range_of(base), range_of(exponent)
    is_square = exponents == Bounds(2, 2)
    result = x * x if is_square else apply("math.power", x, y)
    are_finite = _is_finite(x) & _is_finite(y)
    is_whole = kind_of(exponent) != "f" or is_square
    if (bases.low < 0 and not is_whole) or (0 in bases and exponents.low < 0):
        fail_in_domain(are_finite & (result.ne(result) | (x.eq(0) & (y < 0))))
    fail_in_range(are_finite & _is_infinite(result))
    return Number(result.value, _NOT_NEGATIVE if bases.low >= 0 or is_square else ANY)


def _remainder(divide: Callable[[Num, Num], Num], dividend: Any, divisor: Any, /) -> Number:
    x, y = real(dividend), real(divisor)
    fail_in_domain((_is_infinite(x) & y.eq(y)) | (y.eq(0) & x.eq(x)))
    return Number(divide(x, y).value)


handles(math.fmod)(partial(_remainder, partial(apply, "math.fmod")))
handles(math.remainder)(partial(_remainder, nearest_rest))


@handles(math.hypot)
def hypot(*coordinates: Any) -> Number:
    length = reduce(partial(apply, "math.hypot"), map(real, coordinates))
    return Number((length if len(coordinates) > 1 else abs(length)).value, _NOT_NEGATIVE)


@handles(math.dist)
def distance(p: Any, q: Any, /) -> Number:
    if any(isinstance(point, Traced) and point.extents[0].static is None for point in (p, q)):
        points: Any = np.stack([Traced(as_value(point, F64)) for point in (p, q)])
        return Number(as_value(np.hypot.reduce(points[0] - points[1])))
    if len(p) != len(q):
        raise source.error("both points must have the same number of dimensions")
    return hypot(*(Traced((real(a) - real(b)).value) for a, b in zip(p, q, strict=True)))


@handles(math.modf)
def fraction_and_whole(x: Any, /) -> tuple[Number, ...]:
    return tuple(Number(as_value(part)) for part in np.modf(Traced(real(x).value)))


@handles(math.frexp)
def fraction_and_exponent(number: Any, /) -> tuple[Number, Any]:
    x = real(number)
    exponent = apply("math.frexp_exponent", x).to(I64)
    return Number(apply("math.frexp_fraction", x).value), as_int(exponent, Bounds(-1074, 1024))


@handles(math.ldexp)
def scaled(number: Any, exponent: Any, /) -> Number:
    x = real(number)
    result = apply("math.ldexp", x, real(as_index(exponent)))
    fail_in_range(_is_infinite(result) & _is_finite(x))
    return Number(result.value)


@handles(math.ulp)
def unit_in_last_place(number: Any, /) -> Number:
    x = abs(real(number))
    gap = apply("math.spacing", smaller(x, 2.0**1023))
    return Number(select(_is_finite(x), gap, x).value, _POSITIVE)


def is_close(a: Num, b: Num, rel_tol: Any, abs_tol: Any) -> Number:
    """Of floats or of complex numbers."""
    relative, absolute = real(rel_tol), real(abs_tol)
    if min(range_of(rel_tol).low, range_of(abs_tol).low) < 0:
        fail_if(
            (relative < 0) | (absolute < 0), Status.BAD_VALUE, "tolerances must be non-negative"
        )
    gap = abs(a - b)
    is_near = (gap <= relative * abs(a)) | (gap <= relative * abs(b)) | (gap <= absolute)
    return Number((a.eq(b) | (is_near & ~apply("math.isinf", a) & ~apply("math.isinf", b))).value)


@handles(math.isclose)
def _is_close(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Number:
    return is_close(real(a), real(b), rel_tol, abs_tol)


def _is_pole_of_gamma(x: Num) -> Num:
    return (x <= 0) & apply("math.floor", x).eq(x)


@handles(math.lgamma)
def log_gamma(number: Any, /) -> Number:
    x = real(number)
    if range_of(number).low <= 0:
        fail_in_domain(_is_pole_of_gamma(x) & _is_finite(x))
    result = select(_is_infinite(x), math.inf, apply("math.lgamma", x))
    fail_in_range(_is_infinite(result) & _is_finite(x))
    return Number(result.value)


_STIRLING_START = 24
"""Below it, gamma is a product, which is exact wherever a float can hold the factorial."""
_STIRLING_SERIES = (1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)


@handles(math.gamma)
def gamma(number: Any, /) -> Number:
    x = real(number)
    fail_in_domain(_is_pole_of_gamma(x))
    a = select(abs(x) > 200, 200, abs(x))
    steps = apply("math.floor", a)
    fraction = a - steps
    near = apply("math.exp", apply("math.lgamma", fraction + 1))
    for step in range(1, _STIRLING_START - 1):
        near = select(steps > step, near * (fraction + step), near)
    series = reduce(lambda total, term: total / (a * a) + term, _STIRLING_SERIES, a.like(0)) / a
    # Γ(a) is `rest * root`, which may overflow where its reflection is still above 0.
    is_far = a >= _STIRLING_START
    root = select(is_far, apply("math.power", a, 0.5 * a - 0.25), 1)
    far = math.sqrt(math.tau) * apply("math.exp", series) * apply("math.exp", -a) * root
    rest = select(is_far, far, select(a < 1, near / a, near))
    sine = apply("math.sin", math.pi * smaller(fraction, 1 - fraction))
    sine = select((steps.to(I64) & 1).eq(0), -sine, sine)
    below = select(a < 1, near, a * rest)
    sign = select(apply("math.fmod", abs(x), 2) < 1, a.like(-0.0), 0.0)
    reflected = select(a < 200, math.pi / (sine * below) / root, sign)
    result = select(x < 0, reflected, rest * root)
    fail_in_range(_is_infinite(result) & _is_finite(x))
    return Number(result.value)


def _natural(number: Any, complaint: str) -> Num:
    n = whole(number)
    if range_of(number).low < 0:
        fail_if(n < 0, Status.BAD_VALUE, complaint)
    return n


def _magnitude(number: Any) -> Num:
    return whole(abs(as_index(number)))


def _euclid(a: Num, b: Num) -> Num:
    """The op `math.gcd` always takes as many steps as its worst case."""

    def step(pair: list[Value]) -> list[Value]:
        x, y = nums(pair)
        return values([y, x % larger(y, 1)])

    return Num(control.while_loop(values([a, b]), lambda pair: Num(pair[1]).ne(0).value, step)[0])


@handles(math.gcd)
def greatest_common_divisor(*integers: Any) -> Any:
    return as_int(reduce(_euclid, map(_magnitude, integers)), _NATURAL)


@handles(math.lcm)
def least_common_multiple(*integers: Any) -> Any:
    def of_two(a: Num, b: Num) -> Num:
        share = a // larger(_euclid(a, b), 1)
        is_beyond = apply("arith.mul_overflows", share, b)
        fail_if(is_beyond, Status.OVERFLOW, "a least common multiple does not fit in i64")
        return share * b

    return as_int(reduce(of_two, map(_magnitude, integers)), _NATURAL)


@handles(math.isqrt)
def whole_root(number: Any, /) -> Any:
    n = _natural(number, "isqrt() argument must be nonnegative")
    # The conversion may round up to the next square, but never down past one.
    root = apply("arith.sqrt", n.to(F64)).to(I64)
    return as_int(select(root * root > n, root - 1, root), Bounds(0, math.isqrt(2**63)))


_FACTORIALS = np.array([math.factorial(n) for n in range(21)])


@handles(math.factorial)
def factorial(number: Any, /) -> Any:
    n = _natural(number, "factorial() not defined for negative values")
    fail_if(n >= len(_FACTORIALS), Status.OVERFLOW, "a factorial does not fit in i64")
    return as_int(Num(as_traced(_FACTORIALS)[Traced(n.value)].value), Bounds(1, math.factorial(20)))


def _choices(is_ordered: bool, things: Any, chosen: Any = None, /) -> Any:
    if chosen is None:
        return factorial(things)
    n = _natural(things, "n must be a non-negative integer")
    k = _natural(chosen, "k must be a non-negative integer")

    def step(done: Value, state: list[Value]) -> list[Value]:
        total, factor = Num(state[0]), n - Num(done)
        rest = total.like(0)
        if not is_ordered:
            # With the division first, no step overflows unless its result does.
            count = Num(done) + 1
            total, rest = total // count, total % count * factor // count
        product = total * factor
        is_beyond = apply("arith.mul_overflows", total, factor) | (product + rest < 0)
        fail_if(is_beyond, Status.OVERFLOW, "a number of choices does not fit in i64")
        return [(product + rest).value]

    steps = select(k > n, 0, k if is_ordered else smaller(k, n - k))
    (total,) = control.for_loop(n.like(0).value, steps.value, [(k <= n).to(I64).value], step)
    return as_int(Num(total), _NATURAL)


handles(math.perm)(partial(_choices, True))
handles(math.comb)(partial(_choices, False))
