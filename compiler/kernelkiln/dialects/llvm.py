"""The few ops that stand directly for LLVM instructions."""

from __future__ import annotations

from collections.abc import Sequence

from kernelkiln.dialects.num import Num, nums, values
from kernelkiln.ir.core import Attribute, Op
from kernelkiln.ir.types import Type


class Call(Op, name="llvm.call"):
    """Calls a C function or an intrinsic. Several results are the fields of a struct."""

    callee = Attribute[str]()


class Assembly(Op, name="llvm.assembly"):
    """Inline PTX, where LLVM has no intrinsic. Its first operands become its results."""

    text = Attribute[str]()


class Fence(Op, name="llvm.fence"):
    arity = (0, 0, 0)
    scope = Attribute[str]()
    ordering = Attribute[str]()


class AddAtomically(Op, name="llvm.add_atomically"):
    arity = (2, 0, 0)
    scope = Attribute[str]()


class SharedMemory(Op, name="llvm.shared_memory"):
    """The address of a global of its own in address space 3."""

    arity = (0, 1, 0)
    bytes = Attribute[int]()
    align = Attribute(16)


class Undefined(Op, name="llvm.undefined"):
    """Any value, which takes no instruction to make."""

    pure = True
    arity = (0, 1, 0)


def undefined(type_: Type) -> Num:
    return Num(Undefined.build((), [type_]).result)


def call(callee: str, result: Type, *operands: Num) -> Num:
    return Num(Call.build(values(operands), [result], callee=callee).result)


def call_for_struct(callee: str, fields: Sequence[Type], *operands: Num) -> list[Num]:
    return nums(Call.build(values(operands), fields, callee=callee).results)


def call_void(callee: str, *operands: Num) -> None:
    Call.build(values(operands), callee=callee)
