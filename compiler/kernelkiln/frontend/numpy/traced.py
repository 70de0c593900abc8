"""What a spec gets in place of an array. Using it builds `hlo`.

This file is the Python surface alone. The meaning of each NumPy function is registered in
`handlers`.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import partialmethod
from typing import Any, NoReturn, Self

import numpy as np

from kernelkiln import limits
from kernelkiln.abi import Status
from kernelkiln.compose import bounds
from kernelkiln.compose.bounds import Bounds
from kernelkiln.compose.control import fail_if
from kernelkiln.compose.integers import Integer
from kernelkiln.dialects.num import Num
from kernelkiln.frontend import source, variables
from kernelkiln.frontend.handlers import (
    HANDLERS,
    current_trace,
    dispatch,
    refuse_escape,
)
from kernelkiln.frontend.numpy.storage import Storage
from kernelkiln.frontend.refusals import describe, needs_rank, unsupported
from kernelkiln.ir import extent as extents
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import Extent, Shape
from kernelkiln.ir.types import I64, U64, Scalar

PYTHON_OPERATOR = object()
"""In `HANDLERS`: an operator whose operands are all Python's own numbers."""

_MOST_ELEMENTS = 2**57
"""The widest address space. A broadcast array may have more; its sizes are checked like any."""
_OUT_OF_SIGHT = (
    "a kernel cannot follow it into a generator, a built-in container, compiled code, or a "
    "function whose source is not at hand; docs/functions.md lists what it can call"
)


class Order(IntEnum):
    """How NumPy would lay an array out, if the arguments were in C order."""

    UNKNOWN = 0
    ROW_MAJOR = 1
    """Its axes are in C order, but perhaps with gaps or backwards."""
    CONTIGUOUS = 2


class Traced(Storage):
    order: Order | None = None
    """None until the call that makes it returns to the spec."""
    is_fortran = False
    """It is known to be contiguous in Fortran's order."""
    follows: frozenset[str] | None = None
    """The arguments whose order in memory it takes after. None if that may be any."""
    may_be_pythons = False
    """It may stand for one of Python's own numbers, whose operators are not NumPy's."""
    goes_first = False
    """Its operators apply on either side of another's."""
    is_flag = False
    """It is a bool parameter, for which callers pass Python's own True or False."""
    _is_0d_array = False

    @property
    def is_array(self) -> bool:
        """It is no scalar, so it can change in place."""
        return self._is_0d_array or bool(self.extents)

    def as_array(self) -> Self:
        """Marks it as an array, though it may have no axes."""
        self._is_0d_array = True
        return self

    def _require_array(self) -> None:
        if not self.is_array:
            raise source.error("a scalar cannot be changed in place", "make it with np.array")

    def overwrite(self, value: Value | None) -> None:
        self._require_array()
        super().overwrite(value)

    @property
    def has_lead(self) -> bool:
        return bool(self.extents and self.extents[0].lead)

    def require_rank(self, what: str) -> int:
        if self.has_lead:
            raise needs_rank(what)
        return len(self.extents)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.element.dtype

    @property
    def itemsize(self) -> int:
        return self.element.size

    @property
    def nbytes(self) -> Any:
        count: Any = self.size
        return count * self.itemsize

    @property
    def shape(self) -> tuple[int | Size, ...] | OpenShape:
        return OpenShape(self.extents) if self.has_lead else tuple(map(size, self.extents))

    @property
    def ndim(self) -> int:
        return self.require_rank("`ndim`")

    @property
    def size(self) -> int | Size:
        return size(extents.product(self.extents))

    @property
    def device(self) -> str:
        """What the spec sees in NumPy, wherever the kernel runs."""
        return "cpu"

    def to_device(self, device: Any, /, *, stream: Any = None) -> Self:
        np.empty(0).to_device(device, stream=stream)
        return self

    def __array_namespace__(self, *, api_version: Any = None) -> Any:
        return np.empty(0).__array_namespace__(api_version=api_version)

    @property
    def T(self) -> Any:
        return dispatch(np.transpose, self)

    @property
    def mT(self) -> Any:
        return dispatch(np.matrix_transpose, self)

    @property
    def flat(self) -> Any:
        return dispatch((Traced, "flat"), self)

    @flat.setter
    def flat(self, value: Any) -> None:
        dispatch(setattr, self, value)

    def transpose(self, *axes: Any) -> Any:
        is_sequence = len(axes) == 1 and not isinstance(axes[0], int | np.integer)
        return dispatch(np.transpose, self, axes[0] if is_sequence else axes or None)

    def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> Any:
        return dispatch(np.reshape, self, shape[0] if len(shape) == 1 else shape, order, copy=copy)

    def copy(self, order: str = "C") -> Any:
        return dispatch(np.copy, self, order) if self.is_array else self

    def __copy__(self) -> Any:
        return self.copy("K")

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy("K")

    def flatten(self, order: str = "C") -> Any:
        return dispatch(np.ravel, self, order).copy()

    def conjugate(self) -> Any:
        """Unlike the ufunc, it gives a real array itself."""
        return np.conjugate(self) if self.element.kind == "c" else self

    conj = conjugate

    def sort(self, axis: int = -1, kind: Any = None, *, stable: Any = None) -> None:
        self[...] = dispatch(np.sort, self, operator.index(axis), kind, stable=stable)

    def partition(self, kth: Any, axis: int = -1, kind: Any = "introselect") -> None:
        self[...] = dispatch(np.partition, self, kth, operator.index(axis), kind)

    def compress(self, condition: Any, *args: Any, **named: Any) -> Any:
        return dispatch(np.compress, condition, self, *args, **named)

    def resize(self, *shape: Any, refcheck: bool = True) -> NoReturn:
        raise source.error("an array cannot be resized in place", "write x = np.resize(x, shape)")

    def fill(self, value: Any) -> None:
        self[...] = value

    def __getattr__(self, name: str) -> Any:
        """Most methods and properties of arrays are the NumPy function of the same name."""
        function = getattr(np, name, None)
        if name.startswith("_") or not (hasattr(np.ndarray, name) or hasattr(self.specimen, name)):
            raise AttributeError(f"an array has no attribute '{name}'")
        if (Traced, name) in HANDLERS:
            function = Traced, name
        if function not in HANDLERS:
            raise unsupported(f"`.{name}`")
        if not callable(getattr(np.ndarray, name, None) or getattr(self.specimen, name)):
            return dispatch(function, self)
        return lambda *args, **kwargs: dispatch(function, self, *args, **kwargs)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("real", "imag"):
            getattr(self, name)[...] = value
        elif name == "shape":
            dispatch((Traced, name), self, value)
        elif hasattr(np.ndarray, name) and name != "flat":
            raise unsupported(f"assigning to `.{name}`")
        else:
            super().__setattr__(name, value)

    @property
    def specimen(self) -> Any:
        """Some object of the class that NumPy would have here."""
        example = np.zeros((), self.dtype)
        return example if self.is_array else example.item() if is_weak(self) else example[()]

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` and `np.isscalar` ask for it."""
        return type(self) if source.is_called_by_compiler() else type(self.specimen)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if (np.ufunc, method) not in HANDLERS:
            raise unsupported(f"np.{ufunc.__name__}.{method}")
        return dispatch((np.ufunc, method), ufunc, *inputs, **kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return dispatch(function, *args, **kwargs)

    def __getitem__(self, key: Any) -> Any:
        return dispatch(operator.getitem, self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        dispatch(operator.setitem, self, key, value)

    @property
    def length(self) -> int | Size:
        """What `len` gives."""
        if not self.require_rank("`len`"):
            raise TypeError("a 0-d array has no length")
        return size(self.extents[0])

    def __len__(self) -> int:
        return operator.index(self.length)

    def __iter__(self) -> Iterator[Any]:
        if not isinstance(length := self.length, int):
            refuse_escape("this loop over an array", _OUT_OF_SIGHT)
        limits.OPS.check(length)
        return map(self.__getitem__, range(length))

    def __bool__(self) -> NoReturn:
        refuse_escape("this test", _OUT_OF_SIGHT)

    def __index__(self) -> NoReturn:
        refuse_escape("this Python integer", _OUT_OF_SIGHT)

    def __float__(self) -> NoReturn:
        refuse_escape("this Python number", _OUT_OF_SIGHT)

    def __round__(self, digits: Any = None) -> NoReturn:
        refuse_escape("this `round`", _OUT_OF_SIGHT)

    def __hash__(self) -> NoReturn:
        refuse_escape("a key of a dict or a set", "use an array as the table, or `if`")

    __int__ = __trunc__ = __index__
    __complex__ = __float__

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        refuse_escape("this NumPy array or scalar", _OUT_OF_SIGHT)

    def __format__(self, spec: str) -> str:
        is_shown = current_trace.get() and not (self.is_array or source.is_called_by_compiler())
        return dispatch(format, self, spec) if is_shown else repr(self)

    def __str__(self) -> str:
        return dispatch(format, self) if current_trace.get() and not self.is_array else repr(self)

    def __repr__(self) -> str:
        return f"<traced {describe(self.extents, self.element.name)}>"

    def _operate(self, ufunc: np.ufunc, *others: Any, reflected: bool = False) -> Any:
        operands = (*others, self) if reflected else (self, *others)
        if len(operands) > 2:
            raise source.error("pow() with a modulus is not supported", "write (a**b) % m")
        if all(map(may_be_pythons, operands)):
            return dispatch(PYTHON_OPERATOR, ufunc, *operands)
        is_count = not self.is_array and self.element.kind in "biu"
        if is_count and ufunc is np.multiply and isinstance(others[0], Sequence):
            refuse_escape("repeating a list or a tuple", "use np.full, np.tile or np.array")
        if ufunc is np.power and _squares_truths(*operands):
            ufunc, operands = np.square, operands[:1]
        return dispatch((np.ufunc, "__call__"), ufunc, *operands)

    def _operate_in_place(self, ufunc: np.ufunc, other: Any) -> Any:
        if not self.is_array:  # Scalars are rebound, not changed.
            return self._operate(ufunc, other)
        return dispatch((np.ufunc, "__call__"), ufunc, self, other, out=(self,))


def may_be_pythons(operand: Any) -> bool:
    if isinstance(operand, Traced):
        return operand.may_be_pythons
    return isinstance(operand, int | float | complex) and not isinstance(operand, np.generic)


def _squares_truths(base: Any, exponent: Any) -> bool:
    """NumPy turns `array ** 2` into np.square, which gives bools another type than np.power."""
    if not (isinstance(base, Traced) and base.is_array and base.element.kind == "b"):
        return False
    if isinstance(exponent, Int) and 2 in exponent.bounds:
        refuse_escape("the type of this power of bools", "convert them with .astype")
    return type(exponent) is int and exponent == 2


def _operate(self: Traced, ufunc: np.ufunc, *others: Any, reflected: bool = False) -> Any:
    if others and isinstance(others[0], Traced) and others[0].goes_first:
        return others[0]._operate(ufunc, self, reflected=not reflected)
    return self._operate(ufunc, *others, reflected=reflected)


def _operate_in_place(self: Traced, ufunc: np.ufunc, other: Any) -> Any:
    return self._operate_in_place(ufunc, other)


_ARITHMETIC = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide,
    "floordiv": np.floor_divide, "mod": np.remainder, "divmod": np.divmod, "pow": np.power,
    "matmul": np.matmul, "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor,
    "lshift": np.left_shift, "rshift": np.right_shift,
}  # fmt: skip
_OTHER_OPERATORS = {
    "neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert,
    "eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "gt": np.greater,
    "ge": np.greater_equal,
}  # fmt: skip


for _name, _ufunc in (_ARITHMETIC | _OTHER_OPERATORS).items():
    setattr(Traced, f"__{_name}__", partialmethod(_operate, _ufunc))
for _name, _ufunc in _ARITHMETIC.items():
    setattr(Traced, f"__r{_name}__", partialmethod(_operate, _ufunc, reflected=True))
    setattr(Traced, f"__i{_name}__", partialmethod(_operate_in_place, _ufunc))


class Number(Traced):
    """It stands for one of Python's own numbers, and takes the type of the array that it meets."""

    may_be_pythons = True

    def __init__(self, value: Value, known: Bounds | None = None) -> None:
        super().__init__(value)
        self.bounds = known or Bounds.of_type(value.element)


class Int(Number):
    """A Python integer. It need not fit any type until it is used as one."""

    is_negated = False
    """It was written with a minus sign, as the exponent of `2**-i` is."""

    def __init__(self, integer: Integer) -> None:
        self._belong()
        self._integer, self.bounds = integer, integer.bounds

    @property
    def integer(self) -> Integer:
        self._require_in_scope()
        return self._integer

    @property
    def value(self) -> Value:
        return self.to(I64)

    @property
    def extents(self) -> Shape:
        return ()

    @property
    def element(self) -> Scalar:
        return I64

    def to(self, element: Scalar) -> Value:
        integer = self.integer
        if integer.estimate is None:
            return integer.to(element, repr(self)).value
        key = integer.wrapped.value, integer.estimate.near.value, element
        return variables.remembered(key, lambda: integer.to(element, repr(self)).value)

    def __repr__(self) -> str:
        return "a Python integer"


class Size(Int):
    """One that is a formula of extents, such as `x.shape[0] + 1`, and so can be a shape again."""

    def __init__(self, extent: Extent, reach: int) -> None:
        self.extent = extent
        self.reach = reach
        """How large any step of the formula gets, for arrays that fit in memory."""

    @property
    def bounds(self) -> Bounds:  # type: ignore[override]
        own = bounds.of_extent(self.extent)
        is_count = own.low < 0 and variables.is_never_negative(self.extent)
        return Bounds(0, own.high) if is_count else own

    @property
    def integer(self) -> Integer:
        if not variables.are_bound(self.extent):
            raise source.error("this size was computed inside a branch or a loop")
        if self.reach >= 2**63:
            return Integer.of_formula(self.extent)
        return Integer(Integer.of_extent(self.extent).wrapped, self.bounds.clipped(I64))

    def __repr__(self) -> str:
        return super().__repr__() if self.extent.variables() else str(self.extent)


@dataclass(frozen=True, eq=False)
class OpenShape:
    """The shape of an array with `...`. It can only be indexed from the end."""

    extents: Shape
    specimen = ()

    def __getitem__(self, key: int | slice) -> Any:
        named = tuple(map(size, self.extents[1:]))
        bounds = [key.start, key.stop] if isinstance(key, slice) else [key]
        if any(bound is not None and not -len(named) <= bound < 0 for bound in bounds):
            raise needs_rank("this part of `shape`")
        if isinstance(key, slice) and key.start is None:
            if key.step is not None:
                raise needs_rank("this part of `shape`")
            return OpenShape(self.extents[key])
        return named[key]

    def __eq__(self, other: object) -> bool:
        if not (isinstance(other, OpenShape) and other.extents == self.extents):
            refuse_escape(
                "this comparison of shapes", "leave it out: the `...` axes broadcast as in NumPy"
            )
        return True

    def __add__(self, more: tuple[Any, ...]) -> OpenShape:
        return OpenShape(self.extents + tuple(map(extent_of, more)))

    def __len__(self) -> NoReturn:
        raise needs_rank("the length of `shape`")

    __iter__ = __len__


def size(extent: Extent, reach: int = _MOST_ELEMENTS) -> int | Size:
    """By default, a count of an array's elements."""
    return Size(extent, min(reach, 2**63)) if extent.static is None else extent.static


def extent_of(number: Any) -> Extent:
    """Of any integer, though it may be known only when the kernel runs."""
    if not isinstance(number, Traced):
        return Extent.of(operator.index(number))
    if isinstance(number, Size):
        return number.extent
    if number.extents or number.element.kind not in ("biu" if is_weak(number) else "iu"):
        what = describe(number.extents, number.element.name) if number.extents else number.dtype
        raise source.error(f"an integer is needed here, not {what}", "convert it with int()")
    value = number.value
    if value.element is U64:
        fail_if(Num(value).to(I64) < 0, Status.OVERFLOW, "an integer does not fit in i64")
    is_count = isinstance(number, Number) and number.bounds.low >= 0
    return variables.formula(value, never_negative=is_count)


def is_weak(operand: object) -> bool:
    """Whether it is a Python number, which adapts to the array that it meets."""
    return isinstance(operand, Number) or type(operand) in (bool, int, float, complex)
