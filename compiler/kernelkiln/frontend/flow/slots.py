"""The one type that a number has where paths meet, and how each path's number gets there."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np

from kernelkiln.abi import Status
from kernelkiln.compose.bounds import Bounds
from kernelkiln.compose.control import fail_if
from kernelkiln.compose.integers import Integer
from kernelkiln.dialects import hlo
from kernelkiln.dialects.num import Num
from kernelkiln.frontend import source, variables
from kernelkiln.frontend.numpy.operands import as_value, common_type, scalar_of
from kernelkiln.frontend.numpy.traced import (
    Int,
    Number,
    Traced,
    is_weak,
)
from kernelkiln.frontend.python.mixed import Adapted, AdaptedBool, ScalarOrArray, Widened
from kernelkiln.frontend.python.numbers import bounds_of
from kernelkiln.frontend.refusals import describe
from kernelkiln.ir.core import Value
from kernelkiln.ir.types import F64, I64, U64, Scalar

_EXACT_IN_F64 = 2.0**53


@dataclass(frozen=True)
class Slot:
    """What is known of a number, on every path that leads here."""

    element: Scalar
    is_python: bool
    """It is one of Python's numbers on every path."""
    bounds: Bounds | None
    """Of its values on the paths where it is one of Python's, if those still matter."""
    narrow: Scalar | None = None
    """Its type on the other paths, if that has no room for those values."""

    @staticmethod
    def of(number: Any) -> Slot:
        if is_weak(number := _plain(number)):
            element = U64 if _is_unsigned(number) else common_type(number)
            return Slot(element, True, None).within(bounds_of(number))
        bounds = number.bounds if isinstance(number, Adapted | AdaptedBool) else None
        narrow = number.narrow if isinstance(number, Widened) else None
        return Slot(scalar_of(number.dtype), False, bounds, narrow)

    def within(self, bounds: Bounds) -> Slot:
        """A Python integer that fills 64 bits, as a hash does, is kept without a sign."""
        if not (self.is_python and self.element.kind in "iu"):
            return replace(self, bounds=bounds)
        element = U64 if self.element is U64 and bounds.low >= 0 else I64
        return replace(self, element=element, bounds=bounds.clipped(element))

    def unbounded(self) -> Slot:
        if self.element.kind == "f" and not self.is_python:
            return self  # Its bounds only say that it may be a sum of nothing.
        return replace(self, bounds=self.bounds and Bounds.of_type(self.element))

    def joined(self, other: Slot, *, promotes: bool) -> Slot | None:
        """A Python number adapts. If it `promotes`, so does any other, as in a sum of the two."""
        element = common_type(self._example(), other._example())
        fixed = {own.narrow or own.element for own in (self, other) if not own.is_python}
        loses_digits = {own.kind for own in fixed} == {"i", "u"} and element.kind == "f"
        if loses_digits or not (promotes or fixed <= {element}):
            return None
        known = [own.bounds for own in (self, other) if own.bounds]
        if not fixed:
            is_unsigned = element is I64 and U64 in (self.element, other.element)
            return Slot(U64 if is_unsigned else element, True, None).within(known[0] | known[1])
        bounds = known[0] | known[-1] if known else None
        if element.kind not in "iu":
            is_sum = promotes and element.kind == "f" and bounds == Bounds(0, 0)
            return Slot(element, False, bounds if element.kind == "b" or is_sum else None)
        # A count hardly ever outgrows 32 bits, so that is left to a check. A sentinel does.
        is_wide = any(own.narrow for own in (self, other)) or any(
            not own.fit(element) and (own.low == own.high or element.bits < 32) for own in known
        )
        if promotes and is_wide and element.bits < 64:
            return Slot(I64, False, None, element)
        return Slot(element, False, bounds and bounds.clipped(element))

    def holding(self, scalar: Value) -> Traced:
        value = hlo.splat(scalar, ())
        if self.is_python and self.element.kind in "iu":
            integer = Integer.of_tensor(value, self.bounds)
            if self.bounds and self.bounds.low >= 0 and self.element is I64:
                variables.formula(scalar, never_negative=True)
            return Int(integer)
        if self.bounds and self.element.kind == "b" and not self.is_python:
            return AdaptedBool(value, self.bounds)
        if self.bounds:
            return (Number if self.is_python else Adapted)(value, self.bounds)
        return Widened(value, self.narrow) if self.narrow else Traced(value)

    def stored(self, number: Any) -> Value:
        """As a scalar of this type."""
        value = _converted(number, self.element)
        if _may_become_infinite(number, self.element):
            is_finite = abs(Num(_converted(number, F64))) < math.inf
            _fail_if_lost(is_finite & abs(Num(value)).eq(math.inf), self.element)
        if self.element.kind in "fc" and _may_lose_digits(number):
            is_lost = abs(Num(_converted(number, F64))) >= _EXACT_IN_F64
            fail_if(is_lost, Status.OVERFLOW, "an integer that may be a float has too many digits")
        return variables.scalar_of(value).value

    def started(self, number: Any) -> Value:
        """As a loop's first value. A float such as 1e300 can stand for infinity until it ends."""
        if isinstance(number, Traced):
            return self.stored(number)
        return variables.scalar_of(_converted(number, self.element)).value

    def require_replaced(self, first: Any, last: Any) -> None:
        """After a loop that `started` from `first`."""
        if not isinstance(first, Traced) and _may_become_infinite(first, self.element):
            is_first = variables.scalar_of(last.value).eq(Num(self.started(first)))
            _fail_if_lost(is_first, self.element)

    def __str__(self) -> str:
        return describe((), (self.narrow or self.element).name)

    def _example(self) -> Any:
        zero = (self.narrow or self.element).dtype.type(0)
        return zero.item() if self.is_python else zero


def is_number(thing: Any) -> bool:
    if isinstance(thing, Traced):
        return not (thing.is_array or isinstance(thing, ScalarOrArray))
    thing = _plain(thing)
    return is_weak(thing) or (isinstance(thing, np.generic) and thing.dtype.kind in "biufcV")


def _plain(number: Any) -> Any:
    return number.value if isinstance(number, IntEnum) else number


def _is_unsigned(number: Any) -> bool:
    if type(number) is Int:
        return bool((own := number._integer.estimate) and own.is_unsigned)
    return type(number) is int and 2**63 <= number < 2**64


def _may_lose_digits(number: Any) -> bool:
    if not (isinstance(number, Traced) and number.element in (I64, U64)):
        return False
    return not is_weak(number) or bounds_of(number).magnitude >= _EXACT_IN_F64


def _may_become_infinite(number: Any, element: Scalar) -> bool:
    if not is_weak(number) or element.kind != "f" or element is F64:
        return False
    is_infinity = isinstance(number, float) and not math.isfinite(number)
    with np.errstate(over="ignore"):
        largest = element.dtype.type(float(bounds_of(number).magnitude))
    return not is_infinity and bool(np.isinf(largest))


def _converted(content: Any, element: Scalar) -> Value:
    content = _plain(content)
    if type(content) is int and element.kind in "iu" and content not in Bounds.of_type(element):
        raise source.error(
            f"{content} does not fit in {element.name}, the type that it takes here",
            f"write a number that does, such as np.iinfo(np.{element.dtype.name}).max, "
            "or convert the other side with .astype",
        )
    return as_value(content, element)


def _fail_if_lost(is_lost: Num, element: Scalar) -> None:
    fail_if(is_lost, Status.OVERFLOW, f"a Python number does not fit in {element.name}")
