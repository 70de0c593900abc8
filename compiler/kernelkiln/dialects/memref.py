"""Arrays that change in place, as a Python program's do. These ops happen in order.

A front end keeps an array as a tensor for as long as it can. It moves one into memory when a branch
or a loop changes it, and an argument that the kernel changes is there from the start.
"""

from __future__ import annotations

from collections.abc import Sequence

from kernelkiln.dialects.hlo import Indexing
from kernelkiln.dialects.num import Num, values
from kernelkiln.ir.core import Attribute, Op, Value
from kernelkiln.ir.extent import Extent, Shape
from kernelkiln.ir.types import I64, MemRef, Tensor


class Of(Op, name="memref.of"):
    """A new array that starts out with a tensor's values."""

    arity = (1, 1, 0)


class Read(Op, name="memref.read"):
    """What an array holds at this point, as a tensor. Later changes do not show in it."""

    only_reads = True
    arity = (1, 1, 0)


class Assign(Op, name="memref.assign"):
    """Gives an array the values of a tensor of its shape.

    If that tensor is an `hlo.update` or an `hlo.procedure` of what the array holds, only the
    elements that it changes are written.
    """

    arity = (2, 0, 0)

    def verify(self) -> None:
        array, tensor = self.operands
        self.require(tensor.type == _as_tensor(array), "needs a tensor of the array's shape")


class View(Indexing, name="memref.view"):
    """Some of an array's own elements. It is how a branch or a loop passes an array on."""


class IsDense(Op, name="memref.is_dense"):
    """Whether the caller has passed a parameter contiguous, in row-major order."""

    arity = (1, 1, 0)
    may_have_gaps = Attribute(False)
    """It is enough that no stride is longer than one before it."""


class Access(Op):
    """Of one element. Its operands end in the array, and an i64 in range for each of its axes."""

    @property
    def array(self) -> Value:
        return self.operands[isinstance(self, Store)]

    @property
    def indices(self) -> list[Value]:
        return self.operands[1 + isinstance(self, Store) :]

    def verify(self) -> None:
        array = self.array.shaped
        self.require(not array.lead, "cannot index `...`")
        wanted = [I64] * len(array.shape)
        self.require([at.type for at in self.indices] == wanted, "needs an i64 for each axis")


class Load(Access, name="memref.load"):
    """An element as a scalar. The array may also be a tensor."""

    only_reads = True
    arity = (None, 1, 0)
    in_range = Attribute(False)
    """So are its indices in the turns of the innermost loop that do not reach it."""

    @property
    def pure(self) -> bool:  # type: ignore[override]
        return isinstance(self.array.type, Tensor)


class Store(Access, name="memref.store"):
    """The first operand is the scalar."""

    arity = (None, 0, 0)


def of(tensor: Value) -> Value:
    return Of.build([tensor], [MemRef(tensor.shaped.shape, tensor.element)]).result


def read(array: Value) -> Value:
    return Read.build([array], [_as_tensor(array)]).result


def assign(array: Value, tensor: Value) -> None:
    Assign.build([array, tensor])


def view(array: Value, shape: Shape, index: Sequence[Extent]) -> Value:
    return View.build([array], [MemRef(shape, array.element)], index=tuple(index)).result


def load(array: Value, indices: Sequence[Num]) -> Num:
    return Num(Load.build([array, *values(indices)], [array.element]).result)


def store(scalar: Num, array: Value, indices: Sequence[Num]) -> None:
    Store.build([scalar.value, array, *values(indices)])


def _as_tensor(array: Value) -> Tensor:
    return Tensor(array.shaped.shape, array.element)
