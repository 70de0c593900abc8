"""The types of values. Integers carry their signedness, as in StableHLO."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np

from kernelkiln.ir.extent import Lead, Shape


class Type:
    __slots__ = ()


@dataclass(frozen=True, eq=False)
class Scalar(Type):
    """An element type. There is one instance of each, listed in `SCALARS`."""

    name: str
    """As a signature spells it."""
    mlir: str
    kind: str
    """NumPy's letter: b for bool, i and u for integers, f for floats, c for complex numbers."""
    size: int
    """Bytes in memory."""
    numpy_name: str

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        if self is BF16:
            import_module("ml_dtypes")  # That takes most of a second, so only bf16 pays for it.
        return np.dtype(self.numpy_name)

    @property
    def bits(self) -> int:
        return 1 if self.kind == "b" else 8 * self.size

    def __str__(self) -> str:
        return self.mlir

    __repr__ = __str__


class _ByDtype(dict[np.dtype[Any], Scalar]):
    def __missing__(self, dtype: np.dtype[Any]) -> Scalar:
        if dtype.name != BF16.numpy_name:
            raise KeyError(dtype)
        return self.setdefault(dtype, BF16)


_WIDTHS = 8, 16, 32, 64
BOOL = Scalar("bool", "i1", "b", 1, "bool")
I8, I16, I32, I64 = (Scalar(f"i{n}", f"i{n}", "i", n // 8, f"int{n}") for n in _WIDTHS)
U8, U16, U32, U64 = (Scalar(f"u{n}", f"ui{n}", "u", n // 8, f"uint{n}") for n in _WIDTHS)
F16, F32, F64 = (Scalar(f"f{n}", f"f{n}", "f", n // 8, f"float{n}") for n in _WIDTHS[1:])
BF16 = Scalar("bf16", "bf16", "f", 2, "bfloat16")
C64 = Scalar("c64", "complex<f32>", "c", 8, "complex64")
C128 = Scalar("c128", "complex<f64>", "c", 16, "complex128")

# Built libraries identify a type by its position here, so new ones go at the end.
SCALARS = (BOOL, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64, C64, C128)
SCALAR_OF_DTYPE = _ByDtype((scalar.dtype, scalar) for scalar in SCALARS if scalar is not BF16)
SCALAR_OF_NAME = {name: scalar for scalar in SCALARS for name in (scalar.numpy_name, scalar.name)}


def integer(bits: int, *, signed: bool = True) -> Scalar:
    return SCALAR_OF_DTYPE[np.dtype(f"{'int' if signed else 'uint'}{bits}")]


@dataclass(frozen=True, slots=True)
class Vector(Type):
    lanes: int
    element: Scalar

    def __str__(self) -> str:
        return f"vector<{self.lanes}x{self.element}>"


@dataclass(frozen=True, slots=True)
class Shaped(Type):
    """An array. If it has `...` axes, they are its first axis, whose extent is a `Lead`."""

    keyword: ClassVar[str]
    shape: Shape
    element: Scalar

    @property
    def lead(self) -> Lead | None:
        return self.shape[0].lead if self.shape else None

    @property
    def named_shape(self) -> Shape:
        """The extents that follow `...`."""
        return self.shape[1:] if self.lead else self.shape

    def of(self, element: Scalar) -> Self:
        return type(self)(self.shape, element)

    def __str__(self) -> str:
        sizes = ["?" if extent.static is None else str(extent) for extent in self.shape]
        symbolic = f", #kk.shape<{', '.join(map(str, self.shape))}>" if "?" in sizes else ""
        dimensions = "".join(f"{size}x" for size in (["*"] if self.lead else sizes))
        return f"{self.keyword}<{dimensions}{self.element}{symbolic}>"


class Tensor(Shaped):
    """An array as a value, with no place in memory."""

    __slots__ = ()
    keyword = "tensor"


class MemRef(Shaped):
    """An array in a device's memory, with strides that are known only at run time."""

    __slots__ = ()
    keyword = "memref"


@dataclass(frozen=True, slots=True)
class Pointer(Type):
    """An address. NVIDIA and AMD agree on the spaces: 0 generic, 1 global, 3 shared."""

    space: int = 0

    def __str__(self) -> str:
        return f"!llvm.ptr<{self.space}>" if self.space else "!llvm.ptr"


@dataclass(frozen=True, slots=True)
class Handle(Type):
    """Something that only the runtime looks into. It ends up as a pointer."""

    name: str

    def __str__(self) -> str:
        return f"!{self.name}"


PTR = Pointer()

_WITH_ELEMENTS = (Vector, Shaped)


def element_of(type_: Type) -> Scalar:
    if isinstance(type_, Scalar):
        return type_
    if isinstance(type_, _WITH_ELEMENTS):
        return type_.element
    raise TypeError(f"{type_} has no elements")


def with_element(type_: Type, element: Scalar) -> Type:
    """A type of the same shape or lanes, and other elements."""
    if not isinstance(type_, _WITH_ELEMENTS):
        return element
    if type_.element is element:
        return type_
    return Vector(type_.lanes, element) if isinstance(type_, Vector) else type_.of(element)
