"""What a spec gets in place of an array. Using it builds `hlo`.

This file is the Python surface alone. The meaning of each NumPy function is registered in
`handlers`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partialmethod
from typing import Any, NoReturn

import numpy as np

from kernelkiln import limits
from kernelkiln.dialects import hlo
from kernelkiln.dialects.shape import extent_value
from kernelkiln.frontend import source
from kernelkiln.frontend.handlers import (
    HANDLERS,
    current_trace,
    dispatch,
    open_scopes,
    refuse_escape,
)
from kernelkiln.frontend.refusals import describe, needs_rank, unsupported
from kernelkiln.ir import extent as extents
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import Extent, Shape
from kernelkiln.ir.types import Scalar

_USE_STAND_INS = "use kk.zeros, kk.ones, kk.full or kk.arange for NumPy's"


class Traced:
    __hash__: Any = None
    is_created = False
    """It comes from `kk.zeros`, `kk.asarray` or the like, so it is an array even at rank 0."""
    _changes = 0

    def __init__(self, value: Value, *, weak: bool = False, argument: str | None = None) -> None:
        limits.RANK.check(len(value.shaped.shape))
        self._value = value
        self._trace, self._scope = current_trace.get(), open_scopes()[-1]
        self.weak = weak
        """It stands for a Python number, which takes the type of the array that it meets."""
        self.argument = argument

    @property
    def value(self) -> Value:
        if self._trace is not current_trace.get():
            raise source.error(
                "this array was traced in another kernel or variant",
                "do not keep traced arrays in globals or caches",
            )
        if self._scope not in open_scopes():
            raise source.error(
                "this array was made inside a branch or a loop", "return it from there"
            )
        return self._value

    def overwrite(self, value: Value) -> None:
        if self.argument:
            raise source.error(
                f"a kernel cannot change its argument `{self.argument}`",
                "write `x = x + y` for `x += y`, or change x.copy(); a caller can pass out=",
            )
        if self._scope is not open_scopes()[-1]:
            raise source.error(
                "a branch or a loop cannot change an array from outside",
                "pass it in as an operand or in the state, and return it",
            )
        self._value = value
        self._changes += 1

    @property
    def changes(self) -> int:
        """How often its elements have been overwritten."""
        return self._changes

    @property
    def extents(self) -> Shape:
        return self.value.shaped.shape

    @property
    def element(self) -> Scalar:
        return self.value.element

    @property
    def has_lead(self) -> bool:
        return self.value.shaped.lead is not None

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
    def shape(self) -> tuple[int | Size, ...] | OpenShape:
        return OpenShape(self.extents) if self.has_lead else tuple(map(size, self.extents))

    @property
    def ndim(self) -> int:
        return self.require_rank("`ndim`")

    @property
    def size(self) -> int | Size:
        return size(extents.product(self.extents))

    @property
    def T(self) -> Any:
        return dispatch(np.transpose, self)

    @property
    def mT(self) -> Any:
        return dispatch(np.matrix_transpose, self)

    def transpose(self, *axes: Any) -> Any:
        is_sequence = len(axes) == 1 and not isinstance(axes[0], int | np.integer)
        return dispatch(np.transpose, self, axes[0] if is_sequence else axes or None)

    def reshape(self, *shape: Any, order: str = "C") -> Any:
        return dispatch(np.reshape, self, shape[0] if len(shape) == 1 else shape, order)

    def flatten(self, order: str = "C") -> Any:
        return dispatch(np.ravel, self, order).copy()

    def sort(self, axis: int = -1, kind: Any = None, *, stable: Any = None) -> None:
        self[...] = dispatch(np.sort, self, operator.index(axis), kind, stable=stable)

    def fill(self, value: Any) -> None:
        self[...] = value

    def __getattr__(self, name: str) -> Any:
        """Most methods and properties of arrays are the NumPy function of the same name."""
        function = getattr(np, name, None)
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"an array has no attribute '{name}'")
        if function not in HANDLERS:
            raise unsupported(f"`.{name}`")
        if not callable(getattr(np.ndarray, name)):
            return dispatch(function, self)
        return lambda *args, **kwargs: dispatch(function, self, *args, **kwargs)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("real", "imag"):
            getattr(self, name)[...] = value
        else:
            super().__setattr__(name, value)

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

    def __len__(self) -> int:
        if not self.require_rank("`len`"):
            raise TypeError("a 0-d array has no length")
        if (length := self.extents[0].static) is None:
            refuse_escape(
                "`len` or a loop over an array", "use x.shape[0], or whole-array operations"
            )
        return length

    def __iter__(self) -> Iterator[Any]:
        limits.OPS.check(len(self))
        return iter([self[position] for position in range(len(self))])

    def __bool__(self) -> NoReturn:
        refuse_escape(
            "`if`, `and`, `or`, `min` or `max`",
            "use np.where, &, |, np.minimum or np.maximum; or kk.cond or kk.while_loop",
        )

    def __index__(self) -> NoReturn:
        refuse_escape(
            "a Python integer", f"{_USE_STAND_INS}, kk.fori_loop for range(), and .astype for int()"
        )

    def __float__(self) -> NoReturn:
        refuse_escape(
            "a Python number",
            "use np.sqrt for math.sqrt and so on, and kk.asarray(x, np.float32) for np.float32(x)",
        )

    __int__ = __index__
    __complex__ = __float__

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        refuse_escape(
            "a NumPy array or scalar",
            "use kk.asarray for np.array and np.asarray, x.astype(np.float32) for np.float32(x), "
            "and kk.asarray(TABLE)[index] for TABLE[index]",
        )

    def __repr__(self) -> str:
        return f"<traced {describe(self.extents, self.element.name)}>"

    def _operate(self, ufunc: np.ufunc, *others: Any, reflected: bool = False) -> Any:
        operands = (*others, self) if reflected else (self, *others)
        if ufunc in (np.add, np.subtract, np.negative) and all(map(is_weak, operands)):
            operands = tuple(map(_counted, operands))
        if ufunc is np.power and _squares_truths(*operands):
            ufunc, operands = np.square, operands[:1]
        result = dispatch((np.ufunc, "__call__"), ufunc, *operands)
        for each in result if isinstance(result, tuple) else [result]:
            each.weak = all(map(is_weak, operands))
        return result

    def _operate_in_place(self, ufunc: np.ufunc, other: Any) -> Any:
        if not (self.extents or self.is_created):  # NumPy's scalars are rebound, not changed.
            return self._operate(ufunc, other)
        return dispatch((np.ufunc, "__call__"), ufunc, self, other, out=(self,))


def _squares_truths(base: Any, exponent: Any, *_: Any) -> bool:
    """NumPy turns `array ** 2` into np.square, which gives bools another type than np.power."""
    is_array = isinstance(base, Traced) and not base.weak and bool(base.extents or base.is_created)
    return is_array and base.element.kind == "b" and type(exponent) is int and exponent == 2


def _counted(number: Any) -> Any:
    """Python's own truth values add up as integers, where NumPy's would be or-ed."""
    is_truth = isinstance(number, Traced) and number.element.kind == "b"
    return number * 1 if is_truth else number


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


def _operate(self: Traced, ufunc: np.ufunc, *others: Any, reflected: bool = False) -> Any:
    return self._operate(ufunc, *others, reflected=reflected)


for _name, _ufunc in (_ARITHMETIC | _OTHER_OPERATORS).items():
    setattr(Traced, f"__{_name}__", partialmethod(_operate, _ufunc))
for _name, _ufunc in _ARITHMETIC.items():
    setattr(Traced, f"__r{_name}__", partialmethod(_operate, _ufunc, reflected=True))
    setattr(Traced, f"__i{_name}__", partialmethod(Traced._operate_in_place, _ufunc))


class Size(Traced):
    """A symbolic integer, such as `x.shape[0]`. It stays one under integer arithmetic."""

    def __init__(self, extent: Extent) -> None:
        self.extent = extent
        self.weak = True
        self.argument = None

    @property
    def value(self) -> Value:
        return hlo.splat(extent_value(self.extent), ())

    def __repr__(self) -> str:
        return str(self.extent)

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        refuse_escape("a NumPy array or scalar", f"{_USE_STAND_INS}, or kk.asarray(n, dtype)")

    def _operate(self, ufunc: np.ufunc, *others: Any, reflected: bool = False) -> Any:
        if len(others) == 1 and isinstance(others[0], int | Size):
            a, b = self.extent, extent_of(others[0])
            a, b = (b, a) if reflected else (a, b)
            if ufunc in _EXTENT_ARITHMETIC:
                return size(_EXTENT_ARITHMETIC[ufunc](a, b))
            if ufunc is np.divmod:
                return tuple(size(extents.call(name, a, b)) for name in ("floordiv", "mod"))
            if ufunc is np.power and b.static is not None:
                limits.EXTENT_SIZE.check(abs(b.static))
                return (
                    size(extents.product([a] * b.static))
                    if b.static >= 0
                    else 1 / operator.pow(self, -b.static)
                )
            if "ll->?" in ufunc.types and (difference := (a - b).static) is not None:
                return bool(ufunc(difference, 0))
        if ufunc is np.negative:
            return size(-self.extent)
        return super()._operate(ufunc, *others, reflected=reflected)


_EXTENT_ARITHMETIC: dict[np.ufunc, Callable[[Extent, Extent], Extent]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.floor_divide: lambda a, b: extents.call("floordiv", a, b),
    np.remainder: lambda a, b: extents.call("mod", a, b),
}


@dataclass(frozen=True, eq=False)
class OpenShape:
    """The shape of an array with `...`. It can only be indexed from the end."""

    extents: Shape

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


def size(extent: Extent) -> int | Size:
    return Size(extent) if extent.static is None else extent.static


def extent_of(number: Any) -> Extent:
    return number.extent if isinstance(number, Size) else Extent.of(operator.index(number))


def is_weak(operand: object) -> bool:
    return operand.weak if isinstance(operand, Traced) else type(operand) in (int, float, complex)
