"""Values from a branch or a loop whose Python type depends on the path that is taken."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.abi import Status
from kernelkiln.compose.bounds import Bounds
from kernelkiln.compose.control import fail_if
from kernelkiln.dialects.num import Num
from kernelkiln.frontend.handlers import dispatch
from kernelkiln.frontend.numpy.operands import common_type
from kernelkiln.frontend.numpy.traced import PYTHON_OPERATOR, Number, Traced, may_be_pythons
from kernelkiln.ir.core import Value
from kernelkiln.ir.types import I64, Scalar


class ScalarOrArray(Traced):
    """Of rank 0, from a branch or a loop whose paths differ. `+=` may or may not change it."""

    def _operate_in_place(self, ufunc: np.ufunc, other: Any) -> Any:
        result = self._operate(ufunc, other)
        self._is_in_doubt = True
        return ScalarOrArray(result.value)


class Adapted(Traced):
    """A number from a branch or a loop that is NumPy's on one path, and Python's on another.

    It is an integer, or a float that starts as 0: the mean of nothing divides that by zero.
    """

    may_be_pythons = True

    def __init__(self, value: Value, known: Bounds, has_wrapped: Num | None = None) -> None:
        super().__init__(value)
        self.bounds = known
        """Of its value where it is Python's."""
        self.has_wrapped = has_wrapped
        """Where Python's would not have. That does no harm if a mask hides the lost bits."""

    @property
    def low_bits(self) -> Value:
        return super().value

    @property
    def value(self) -> Value:
        if self.has_wrapped is not None:
            fail_if(
                self.has_wrapped,
                Status.OVERFLOW,
                f"a Python integer that a branch or a loop has made {self.element.name} overflows; "
                f"write it as np.{self.dtype.name}(...) to let it wrap, or use a wider type",
            )
        return self.low_bits

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if (
            method == "__call__"
            and ufunc.nout == 1
            and not kwargs
            and all(map(may_be_pythons, inputs))
        ):
            return dispatch(PYTHON_OPERATOR, ufunc, *inputs)
        return super().__array_ufunc__(ufunc, method, *inputs, **kwargs)


class AdaptedBool(Traced):
    """NumPy's or Python's, by the path. True + True is True for one, and 2 for the other."""

    goes_first = True

    def __init__(self, value: Value, known: Bounds) -> None:
        super().__init__(value)
        self.bounds = known
        """Of its value where it is Python's."""

    def _operate(self, ufunc: np.ufunc, *others: Any, reflected: bool = False) -> Any:
        if ufunc is np.add and _may_be_pythons_true(self) and _may_be_pythons_true(others[0]):
            complaint = "a sum of bools that may be Python's or NumPy's; convert them with int()"
            fail_if(Num(np.logical_and(self, others[0]).value), Status.OVERFLOW, complaint)
        plain = [Traced(own.value) if type(own) is AdaptedBool else own for own in (self, *others)]
        if others and getattr(plain[1], "goes_first", False):
            return plain[1]._operate(ufunc, plain[0], reflected=not reflected)
        return plain[0]._operate(ufunc, *plain[1:], reflected=reflected)


def _may_be_pythons_true(thing: Any) -> bool:
    is_bool = isinstance(thing, Number | AdaptedBool) and thing.element.kind == "b"
    return thing is True or (is_bool and 1 in thing.bounds)


class Widened(Traced):
    """An integer that is of a narrow type on one path, and on another a Python one beyond that.

    It is computed as an i64, which differs from the narrow type only where that would wrap.
    """

    goes_first = True

    def __init__(self, value: Value, narrow: Scalar) -> None:
        super().__init__(value)
        self.narrow = narrow

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        plain = [Traced(each.value) if isinstance(each, Widened) else each for each in inputs]
        result = dispatch((np.ufunc, method), ufunc, *plain, **kwargs)
        if not (isinstance(result, Traced) and result.element is I64) or kwargs:
            return result
        narrow = [
            each.narrow.dtype.type() if isinstance(each, Widened) else each for each in inputs
        ]
        element = common_type(*narrow)
        if element.bits == 64:
            return result
        may_wrap = ~_fits(result, element)
        for each in inputs:
            if isinstance(each, Widened):
                may_wrap &= _fits(Traced(each.value), each.narrow)
        complaint = f"an integer that may be {element.name} overflows; convert it with int()"
        fail_if(Num(may_wrap.value), Status.OVERFLOW, complaint)
        return result if result.is_array else Widened(result.value, element)

    def _operate(self, ufunc: np.ufunc, *others: Any, reflected: bool = False) -> Any:
        operands = (*others, self) if reflected else (self, *others)
        return self.__array_ufunc__(ufunc, "__call__", *operands)


def _fits(number: Any, element: Scalar) -> Any:
    room = Bounds.of_type(element)
    return (number >= room.low) & (number <= room.high)
