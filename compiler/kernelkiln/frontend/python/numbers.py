"""Python's operators on Python's own numbers: extents, loop counters, and what comes of them.

They are not NumPy's. An integer has no width, a negative power of one is a float, and a division by
zero raises an error.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from kernelkiln import limits
from kernelkiln.abi import Status
from kernelkiln.compose import integers
from kernelkiln.compose.bounds import ANY, OF_INTEGERS, Bounds
from kernelkiln.compose.control import fail_if
from kernelkiln.compose.integers import Integer, as_tensor, together, unsplat
from kernelkiln.dialects.num import Num, apply, as_num
from kernelkiln.frontend import source
from kernelkiln.frontend.handlers import handles, is_nested
from kernelkiln.frontend.numpy import ufuncs
from kernelkiln.frontend.numpy.operands import as_value
from kernelkiln.frontend.numpy.traced import (
    PYTHON_OPERATOR,
    Int,
    Number,
    Size,
    Traced,
    extent_of,
    size,
)
from kernelkiln.frontend.python.mixed import Adapted
from kernelkiln.frontend.variables import scalar_of
from kernelkiln.ir import extent as extents
from kernelkiln.ir.extent import Extent
from kernelkiln.ir.types import C128, F64

_COMPARISONS: dict[np.ufunc, Callable[[Num, Any], Num]] = {
    np.equal: Num.eq, np.not_equal: Num.ne, np.less: operator.lt, np.less_equal: operator.le,
    np.greater: operator.gt, np.greater_equal: operator.ge,
}  # fmt: skip
_LOGICAL = (np.bitwise_and, np.bitwise_or, np.bitwise_xor)
_DIVISIONS = (np.divide, np.floor_divide, np.remainder)


@handles(PYTHON_OPERATOR)
def operate(ufunc: np.ufunc, *operands: Any) -> Any:
    """`ufunc` stands for the operator."""
    result = _operate(ufunc, *operands)
    if ufunc is np.negative and isinstance(result, Int):
        result.is_negated = True
    return result


def _operate(ufunc: np.ufunc, *operands: Any) -> Any:
    if ufunc is np.divmod:
        return operate(np.floor_divide, *operands), operate(np.remainder, *operands)
    if any(isinstance(operand, Adapted) for operand in operands):
        return _of_adapted(ufunc, *operands)
    if all(isinstance(operand, int | Size) for operand in operands):
        symbolic = _of_extents(ufunc, *operands)
        if symbolic is not None:
            return symbolic
    kinds = {_kind(operand) for operand in operands}
    if "c" in kinds:
        return _of_complex(ufunc, *operands)
    if kinds == {"b"} and ufunc in _LOGICAL:
        return Number(ufuncs.call(ufunc, *operands).value)
    if "f" in kinds or ufunc is np.divide:
        return _of_floats(ufunc, *operands)
    return _of_integers(ufunc, *operands)


def integer_of(number: Any) -> Integer:
    """A Python integer, or any other of rank 0."""
    if isinstance(number, Int):
        return number.integer
    if isinstance(number, Traced):
        return Integer.of_tensor(scalar_of(number.value).value if is_nested() else number.value)
    return Integer.constant(operator.index(number))


def bounds_of(number: Any) -> Bounds:
    """Of a Python number, or of the one that an `Adapted` may be."""
    if isinstance(number, Number | Adapted):
        return number.bounds
    return ANY if isinstance(number, complex) or number != number else Bounds.around(number)


def _kind(number: Any) -> str:
    if isinstance(number, Traced):
        return number.element.kind
    kinds = ((bool, "b"), (int, "i"), (float, "f"), (complex, "c"))
    return next(kind for type_, kind in kinds if isinstance(number, type_))


_OF_EXTENTS: dict[np.ufunc, tuple[Callable[..., Extent], Callable[..., int]]] = {
    np.add: (operator.add, operator.add),
    np.subtract: (operator.sub, operator.add),
    np.multiply: (operator.mul, operator.mul),
    np.negative: (operator.neg, abs),
    np.positive: (Extent.of, abs),
    np.floor_divide: (lambda a, b: extents.call("floordiv", a, b), max),
    np.remainder: (lambda a, b: extents.call("mod", a, b), max),
    np.minimum: (lambda a, b: extents.call("min", a, b), max),
    np.maximum: (lambda a, b: extents.call("max", a, b), max),
}
"""What each makes of extents, and of their reaches."""


def _of_extents(ufunc: np.ufunc, *operands: int | Size) -> Any:
    """The result as a formula, so that it can still be a shape; or None."""
    formulas = [extent_of(operand) for operand in operands]
    reaches = [abs(each) if isinstance(each, int) else each.reach for each in operands]
    if ufunc in _DIVISIONS[1:] and 0 in bounds_of(operands[1]):
        integer_of(operands[1]).require_nonzero()
    if ufunc in _OF_EXTENTS:
        of_formulas, of_reaches = _OF_EXTENTS[ufunc]
        return size(of_formulas(*formulas), of_reaches(*reaches))
    if ufunc is np.power and (count := formulas[1].static) is not None and count >= 0:
        limits.EXTENT_SIZE.check(count)
        return size(extents.product([formulas[0]] * count), reaches[0] ** count)
    if ufunc in _COMPARISONS and (difference := (formulas[0] - formulas[1]).static) is not None:
        return bool(ufunc(difference, 0))
    return None


def _of_integers(ufunc: np.ufunc, *operands: Any) -> Number:
    if ufunc is np.power and _makes_fractions(operands[1]):
        return _of_floats(ufunc, *operands)
    whole = [integer_of(operand) for operand in operands]
    if ufunc in integers.OPERATORS:
        return Int(integers.OPERATORS[ufunc](*whole))
    if ufunc not in _COMPARISONS:
        raise source.error(f"Python's integers have no operator for np.{ufunc.__name__}")
    return _number(whole[0].compared(_COMPARISONS[ufunc], whole[1]))


def _makes_fractions(exponent: Any) -> bool:
    """A power must have one type. Python's is an int from 0 up, but these are meant to go down."""
    known = bounds_of(exponent)
    return known.low < 0 and (known.high <= 1 or getattr(exponent, "is_negated", False))


def _number(result: Num, known: Bounds | None = None) -> Number:
    return Number(as_tensor(result).value, known)


def _as_float(number: Any) -> Num:
    if not isinstance(number, Traced):
        return as_num(float(number), F64)
    return unsplat(number.value) if _kind(number) == "f" else integer_of(number).as_float()


def _float_bounds(number: Any) -> Bounds:
    own = bounds_of(number)
    return Bounds(float(own.low), float(own.high))


_PRIMITIVES: dict[np.ufunc, Callable[..., Any]] = {
    np.add: operator.add, np.subtract: operator.sub, np.multiply: operator.mul,
    np.negative: operator.neg, np.absolute: abs,
}  # fmt: skip
"""They apply to numbers and to their bounds alike."""


def _of_floats(ufunc: np.ufunc, *operands: Any) -> Number:
    numbers, known = together(*map(_as_float, operands)), list(map(_float_bounds, operands))
    if ufunc in _PRIMITIVES:
        return _number(_PRIMITIVES[ufunc](*numbers), _PRIMITIVES[ufunc](*known))
    if ufunc in _COMPARISONS:
        return _number(_COMPARISONS[ufunc](*numbers))
    if ufunc in _DIVISIONS and 0 in known[1]:
        fail_if(_as_float(operands[1]).eq(0), Status.ZERO_DIVISION, "division by zero")
    if ufunc is np.divide:
        return _number(numbers[0] / numbers[1], _of_division(*known))
    if ufunc is np.power:
        return _float_power(operands[1], numbers[0], numbers[1], *known)
    return Number(ufuncs.call(ufunc, *(Traced(as_tensor(each).value) for each in numbers)).value)


def _of_division(a: Bounds, b: Bounds) -> Bounds:
    if 0 in b or math.inf in (a.magnitude, b.magnitude):
        return Bounds(0, math.inf) if min(a.low, b.low) >= 0 else ANY
    return Bounds.around(*(x / y for x in (a.low, a.high) for y in (b.low, b.high)))


def _float_power(given: Any, x: Num, y: Num, base: Bounds, exponent: Bounds) -> Number:
    """`given` is the exponent as the spec has it."""
    if 0 in base and exponent.low < 0:
        fail_if(x.eq(0) & (y < 0), Status.ZERO_DIVISION, "0 has no negative power")
    x, y = as_tensor(x), as_tensor(y)
    is_constant = not isinstance(given, Traced)
    is_whole = _kind(given) != "f" or (is_constant and given.is_integer())
    if base.low < 0 and not is_whole:
        is_complex = (x < 0) & (x > -math.inf) & (apply("math.floor", y) < y)
        fail_if(is_complex, Status.BAD_VALUE, "a fractional power of a negative number is complex")
    power = ufuncs.call(np.power, Traced(x.value), float(given) if is_constant else Traced(y.value))
    if _may_overflow(abs(base), exponent):
        is_finite = (abs(x) < math.inf) & (abs(y) < math.inf)
        is_beyond = is_finite & abs(Num(power.value)).eq(math.inf)
        fail_if(is_beyond, Status.OVERFLOW, "a power of Python's numbers is too large for a float")
    return Number(power.value, Bounds(0, math.inf) if base.low >= 0 else ANY)


def _may_overflow(base: Bounds, exponent: Bounds) -> bool:
    least = max(base.low, math.ulp(0))
    bits = Bounds(math.log2(least), math.log2(max(base.high, least))) * exponent
    return bits.high >= 1023


def _of_complex(ufunc: np.ufunc, *operands: Any) -> Number:
    numbers = [Traced(as_value(operand, C128)) for operand in operands]
    if ufunc is np.divide:
        fail_if(Num(numbers[1].value).eq(0), Status.ZERO_DIVISION, "division by zero")
    if ufunc is np.power:
        base, exponent = numbers
        is_pole = np.equal(base, 0) & ((exponent.real < 0) | (exponent.imag != 0))
        fail_if(Num(is_pole.value), Status.ZERO_DIVISION, "0 has no negative or complex power")
    return Number(ufuncs.call(ufunc, *numbers).value)


_IN_FLOATS: dict[np.ufunc, Callable[..., Any]] = {
    np.invert: lambda x: -x - 1,
    np.left_shift: lambda x, count: x * np.exp2(count),
}
"""Where the ufunc itself takes none."""
_NEVER_WRAP = (np.positive, np.remainder, np.right_shift, *_LOGICAL)
_MODULAR = (np.add, np.subtract, np.multiply, np.negative, np.invert, *_LOGICAL)
"""Their results' low bits follow from their operands' low bits."""


def _of_adapted(ufunc: np.ufunc, *operands: Any) -> Traced:
    """NumPy's answer, unless it wraps for values that Python's own integers may have here."""
    if ufunc is np.square:
        ufunc, operands = np.multiply, operands * 2
    last = operands[-1]
    if ufunc is np.remainder and type(last) is int and last > 0 and last.bit_count() == 1:
        ufunc, operands = np.bitwise_and, (operands[0], last - 1)
    is_modular = ufunc in _MODULAR and all(_kind(each) in "biu" for each in operands)
    plain = [
        Traced(each.low_bits if is_modular else each.value) if isinstance(each, Adapted) else each
        for each in operands
    ]
    result: Traced = ufuncs.call(ufunc, *plain)
    element, known = result.element, [bounds_of(operand) for operand in operands]
    adapted = [pair for pair in zip(operands, plain, strict=True) if isinstance(pair[0], Adapted)]
    faults = [own.has_wrapped for own, _ in adapted if is_modular and own.has_wrapped is not None]
    within = [(x >= own.bounds.low) & (x <= own.bounds.high) for own, x in adapted]
    may_be_pythons = reduce(operator.and_, within)
    if ufunc in _DIVISIONS and 0 in known[1]:
        is_zero = Num((may_be_pythons & (plain[1] == 0)).value)
        fail_if(is_zero, Status.ZERO_DIVISION, "division or modulo by zero")
    if element.kind not in "iu" or ufunc not in OF_INTEGERS:
        return Traced(Adapted(result.value, ANY, _any_of(faults)).value)
    exact, room = OF_INTEGERS[ufunc](*known), Bounds.of_type(element)
    if not (exact.fit(element) or ufunc in _NEVER_WRAP):
        rough = _IN_FLOATS.get(ufunc, ufunc)(*(Traced(as_value(each, F64)) for each in plain))
        is_beyond = (rough < room.low) | (rough >= float(room.high + 1))
        faults.append(Num((may_be_pythons & is_beyond).value))
    if ufunc is np.bitwise_and and any(type(each) is int and each >= 0 for each in operands):
        faults = []
    return Adapted(result.value, exact.clipped(element), _any_of(faults))


def _any_of(truths: list[Num]) -> Num | None:
    return reduce(operator.or_, truths) if truths else None
