"""The few ops that stand directly for LLVM instructions."""

from __future__ import annotations

from kernelkiln.dialects.num import Num, values
from kernelkiln.ir.core import Attribute, Op
from kernelkiln.ir.types import Type


class Call(Op, name="llvm.call"):
    """Calls a C function or an intrinsic."""

    callee = Attribute[str]()


class Fence(Op, name="llvm.fence"):
    arity = (0, 0, 0)
    scope = Attribute[str]()
    ordering = Attribute[str]()


class SharedMemory(Op, name="llvm.shared_memory"):
    """The address of a global of its own in address space 3."""

    arity = (0, 1, 0)
    bytes = Attribute[int]()


def call(callee: str, result: Type, *operands: Num) -> Num:
    return Num(Call.build(values(operands), [result], callee=callee).result)


def call_void(callee: str, *operands: Num) -> None:
    Call.build(values(operands), callee=callee)
