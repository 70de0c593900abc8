"""The arrays and numbers that a branch gives or a loop carries, and the types that they share."""

from __future__ import annotations

import cmath
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kernelkiln.abi import Status
from kernelkiln.compose.bounds import ANY, Bounds
from kernelkiln.compose.control import fail_if
from kernelkiln.compose.integers import Integer
from kernelkiln.dialects import hlo
from kernelkiln.dialects.arith import cast
from kernelkiln.dialects.num import Num
from kernelkiln.frontend import source
from kernelkiln.frontend.numpy.operands import as_value, common_type
from kernelkiln.frontend.numpy.traced import (
    Int,
    Number,
    Order,
    Traced,
    is_weak,
)
from kernelkiln.frontend.python.mixed import Adapted, ScalarOrArray
from kernelkiln.frontend.python.numbers import bounds_of
from kernelkiln.frontend.refusals import describe
from kernelkiln.ir.core import Value
from kernelkiln.ir.types import F64, I64, Scalar, Tensor


@dataclass(frozen=True)
class Slot:
    """What is known of one place in a state, on every path that leads there."""

    type: Tensor
    is_array: bool | None
    """None if it is a scalar on some paths, and an array of rank 0 on others."""
    is_python: bool
    """It is one of Python's numbers on every path."""
    bounds: Bounds | None
    """Of its values on the paths where it is one of Python's, if those still matter."""

    @property
    def is_open(self) -> bool:
        """Whether a turn of a loop can change what is known of it."""
        return bool(self.bounds or (self.is_array is not None and not self.type.shape))

    def unbounded(self) -> Slot:
        return replace(self, bounds=self.bounds and Bounds.of_type(self.type.element))

    def joined(self, other: Slot, between: str) -> Slot:
        """Only a Python number adapts."""
        element = common_type(self._example(), other._example())
        types = [own.type.of(element) if own.is_python else own.type for own in (self, other)]
        if types[0] != types[1]:
            first, second = (describe(x.type.shape, x.type.element.name) for x in (self, other))
            raise source.error(
                f"{between} disagree: {first} is not {second}", "use .astype or np.broadcast_to"
            )
        is_python = self.is_python and other.is_python
        is_array = self.is_array if self.is_array == other.is_array else None
        known = [own.bounds for own in (self, other) if own.bounds]
        matters = known and (is_python or (element.kind in "iu" and not types[0].shape))
        bounds = (known[0] | known[-1]).clipped(element) if matters else None
        return Slot(types[0], is_array, is_python, bounds)

    def holding(self, value: Value) -> Traced:
        if self.is_python and value.element is I64:
            return Int(Integer.of_tensor(value, self.bounds))
        if self.bounds:
            return (Number if self.is_python else Adapted)(value, self.bounds)
        if self.is_array is None:
            return ScalarOrArray(value)
        array = Traced(value).as_array() if self.is_array else Traced(value)
        array.order = Order.CONTIGUOUS
        return array

    def _example(self) -> Any:
        zero = self.type.element.dtype.type(0)
        return zero.item() if self.is_python else zero


@dataclass(frozen=True)
class Leaf:
    """One array or number of a state, which outlives the scope that it was traced in."""

    slot: Slot
    content: Value | Integer | complex
    """A Python number is converted only when the type that it takes is known."""

    @staticmethod
    def of(given: Any) -> Leaf:
        if not isinstance(given, Traced | np.ndarray | np.generic | int | float | complex):
            raise source.error(f"{given!r} is not an array, a number or a tuple of them")
        if isinstance(given, Int):
            return Leaf(Slot(Tensor((), I64), False, True, given.bounds), given.integer)
        if is_weak(given):
            slot = Slot(Tensor((), common_type(given)), False, True, bounds_of(given))
            own: Any = given.value if isinstance(given, Traced) else given
            return Leaf(slot, own)
        value = as_value(given)
        is_array = given.is_array if isinstance(given, Traced) else isinstance(given, np.ndarray)
        bounds = given.bounds if isinstance(given, Adapted) else None
        slot = Slot(Tensor(value.shaped.shape, value.element), is_array, False, bounds)
        return Leaf(replace(slot, is_array=None) if type(given) is ScalarOrArray else slot, value)

    def stored_in(self, slot: Slot) -> Value:
        element = slot.type.element
        value = _converted(self.content, element)
        if self._may_become_infinite(element):
            is_finite = abs(Num(_converted(self.content, F64))) < math.inf
            _fail_if_lost(is_finite & abs(Num(value)).eq(math.inf), element)
        return value

    def started_in(self, slot: Slot) -> Value:
        """As a loop's first state. A float such as 1e300 can stand for infinity until it ends."""
        is_constant = not isinstance(self.content, Integer | Value)
        return _converted(self.content, slot.type.element) if is_constant else self.stored_in(slot)

    def require_replaced(self, last: Value) -> None:
        """After a loop that started from it."""
        if not isinstance(self.content, Integer | Value) and self._may_become_infinite(
            last.element
        ):
            _fail_if_lost(Num(last).eq(Num(_converted(self.content, last.element))), last.element)

    def _may_become_infinite(self, element: Scalar) -> bool:
        if not self.slot.is_python or element.kind != "f" or element is F64:
            return False
        is_infinity = not isinstance(self.content, Integer | Value) and not cmath.isfinite(
            self.content
        )
        with np.errstate(over="ignore"):
            largest = element.dtype.type(float((self.slot.bounds or ANY).magnitude))
        return not is_infinity and bool(np.isinf(largest))

    def step_from(self, old: Value) -> int | None:
        """How far this Python integer is from `old`, if that is a constant."""
        if not isinstance(self.content, Integer):
            return None
        value = self.content.wrapped.value
        if value is old:
            return 0
        signs, op = {"arith.add": 1, "arith.sub": -1}, value.op
        if op is None or op.name not in signs:
            return None
        a, b = op.operands
        a, b = (b, a) if op.name == "arith.add" and b is old else (a, b)
        step = hlo.splat_number(b) if a is old else None
        return None if step is None else signs[op.name] * int(step)


def _converted(content: Value | Integer | complex, element: Scalar) -> Value:
    if isinstance(content, Value):
        return cast(content, element)
    if isinstance(content, Integer):
        return content.to(element, "a Python integer").value
    if element.kind in "iu" and int(content.real) not in Bounds.of_type(element):
        raise source.error(
            f"{content} does not fit in {element.name}, the type that it takes here",
            f"write a number that does, such as np.iinfo(np.{element.dtype.name}).max, "
            "or convert the other side with .astype",
        )
    return as_value(content, element)


def _fail_if_lost(is_lost: Num, element: Scalar) -> None:
    fail_if(is_lost, Status.OVERFLOW, f"a Python number does not fit in {element.name}")
