"""Python's operators for building IR, so that code which builds it reads like the code it builds.

`==` keeps its Python meaning: use `eq` and `ne`. `//` and `%` round toward zero, as in C.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NoReturn

from kernelkiln.dialects import arith, hlo
from kernelkiln.ir.core import Op, Value
from kernelkiln.ir.types import BOOL, I64, Pointer, Scalar, Tensor, Type, Vector, element_of


class Splat(Op, name="vector.splat"):
    pure = True
    arity = (1, 1, 0)


class Advance(Op, name="ptr.advance"):
    """A pointer moved by a number of bytes."""

    pure = True
    arity = (2, 1, 0)


class Num:
    """A scalar, a vector, a tensor or a pointer in the IR under construction."""

    __slots__ = ("value",)

    def __init__(self, value: Value) -> None:
        self.value = value

    @property
    def type(self) -> Type:
        return self.value.type

    @property
    def element(self) -> Scalar:
        return self.value.element

    def like(self, number: Operand) -> Num:
        """`number` in this value's type."""
        return as_num(number, self.type)

    def to(self, element: Scalar) -> Num:
        """Convert as C does."""
        if element is self.element:
            return self
        return Num(arith.elementwise("arith.convert", self.value, to=element))

    def bitcast(self, element: Scalar) -> Num:
        if element is self.element:
            return self
        return Num(arith.elementwise("arith.bitcast", self.value, to=element))

    def eq(self, other: Operand) -> Num:
        return apply("arith.eq", self, other)

    def ne(self, other: Operand) -> Num:
        return apply("arith.ne", self, other)

    def __add__(self, other: Operand) -> Num:
        if isinstance(self.type, Pointer):
            if isinstance(other, int) and other == 0:
                return self
            return Num(Advance.build([self.value, as_num(other, I64).value], [self.type]).result)
        return apply("arith.add", self, other)

    def __radd__(self, other: float) -> Num:
        return apply("arith.add", other, self)

    def __sub__(self, other: Operand) -> Num:
        return apply("arith.sub", self, other)

    def __rsub__(self, other: float) -> Num:
        return apply("arith.sub", other, self)

    def __mul__(self, other: Operand) -> Num:
        return apply("arith.mul", self, other)

    def __rmul__(self, other: float) -> Num:
        return apply("arith.mul", other, self)

    def __truediv__(self, other: Operand) -> Num:
        return apply("arith.div", self, other)

    def __rtruediv__(self, other: float) -> Num:
        return apply("arith.div", other, self)

    def __floordiv__(self, other: Operand) -> Num:
        return apply("arith.quotient", self, other)

    def __mod__(self, other: Operand) -> Num:
        return apply("arith.rem", self, other)

    def __and__(self, other: Operand) -> Num:
        return apply("arith.and", self, other)

    def __or__(self, other: Operand) -> Num:
        return apply("arith.or", self, other)

    def __xor__(self, other: Operand) -> Num:
        return apply("arith.xor", self, other)

    def __lshift__(self, other: Operand) -> Num:
        return apply("arith.shl", self, other)

    def __rshift__(self, other: Operand) -> Num:
        return apply("arith.shr", self, other)

    def __lt__(self, other: Operand) -> Num:
        return apply("arith.lt", self, other)

    def __le__(self, other: Operand) -> Num:
        return apply("arith.le", self, other)

    def __gt__(self, other: Operand) -> Num:
        return apply("arith.gt", self, other)

    def __ge__(self, other: Operand) -> Num:
        return apply("arith.ge", self, other)

    def __neg__(self) -> Num:
        return apply("arith.neg", self)

    def __abs__(self) -> Num:
        return apply("arith.abs", self)

    def __invert__(self) -> Num:
        return apply("arith.not", self)

    def __bool__(self) -> NoReturn:
        raise TypeError("an IR value has no truth at build time: use select or scf.choose")


Operand = Num | float


def as_num(operand: Operand, type_: Type) -> Num:
    """A Python number as a constant of `type_`. An IR value is left as it is."""
    if isinstance(operand, Num):
        return operand
    scalar = Num(arith.constant(operand, element_of(type_)))
    if isinstance(type_, Tensor):
        return Num(hlo.splat(scalar.value, type_.shape))
    return splat(scalar, type_.lanes) if isinstance(type_, Vector) else scalar


def i64(number: Num | int) -> Num:
    return as_num(number, I64)


def splat(scalar: Num, lanes: int) -> Num:
    return Num(Splat.build([scalar.value], [Vector(lanes, scalar.element)]).result)


def apply(name: str, *operands: Operand) -> Num:
    """Build one of `SCALAR_OPS`. Python numbers take the type of the other operands."""
    return Num(arith.elementwise(name, *_unified(operands)))


def select(condition: Num, if_true: Operand, if_false: Operand) -> Num:
    return Num(arith.elementwise("arith.select", condition.value, *_unified((if_true, if_false))))


def fma(a: Operand, b: Operand, c: Operand) -> Num:
    return apply("arith.fma", a, b, c)


def smaller(a: Num, b: Operand) -> Num:
    """`a` if it is less than `b`, else `b`: a NaN in either gives `b`."""
    b = a.like(b)
    return select(a < b, a, b)


def larger(a: Num, b: Operand) -> Num:
    """`a` if it is greater than `b`, else `b`: a NaN in either gives `b`."""
    b = a.like(b)
    return select(a > b, a, b)


def ceil_div(a: Num, b: Operand) -> Num:
    return (a + b - 1) // b


def has(feature: str) -> Num:
    return Num(arith.Has.build((), [BOOL], feature=feature).result)


def nums(values: Iterable[Value]) -> list[Num]:
    return [Num(value) for value in values]


def values(numbers: Iterable[Num]) -> list[Value]:
    return [number.value for number in numbers]


def _unified(operands: tuple[Operand, ...]) -> list[Value]:
    type_ = next((operand.type for operand in operands if isinstance(operand, Num)), I64)
    return [as_num(operand, type_).value for operand in operands]
