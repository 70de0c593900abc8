"""The runtime abstraction layer: all that compiled code knows of the world."""

from __future__ import annotations

from typing import ClassVar

from kernelkiln.abi import RUNTIME, kind_of
from kernelkiln.dialects.num import Num, as_num
from kernelkiln.ir.core import Attribute, Op
from kernelkiln.ir.types import I32, I64, PTR, Handle, Type

CONTEXT = Handle("ral.context")


class RuntimeOp(Op):
    """An op that `lower-to-library-call` turns into a call of `abi.RUNTIME[target]`.

    Its operands are that function's parameters after the context.
    """

    target: ClassVar[str]

    def __init_subclass__(cls, name: str | None = None) -> None:
        super().__init_subclass__(name)
        function = RUNTIME[cls.target]
        cls.pure = not function.has_effect
        cls.arity = (len(function.parameters), len(machine_types(function.result)), 0)

    @classmethod
    def call(cls, *operands: Num | int) -> Num:
        """Build the op and give its result. One that has none is built with `run`."""
        return Num(cls.run(*operands).result)

    @classmethod
    def run(cls, *operands: Num | int) -> Op:
        values = [as_num(operand, I64).value for operand in operands]
        return cls.build(values, machine_types(RUNTIME[cls.target].result))


def machine_types(*declarations: str) -> list[Type]:
    """The IR types of C parameters or results. `void` has none."""
    types: dict[str, Type] = {"ptr": PTR, "i64": I64, "i32": I32}
    return [types[kind] for kind in map(kind_of, declarations) if kind != "void"]


class RecvInput(RuntimeOp, name="ral.recv_input"):
    target = "recv_input"


class SendOutput(RuntimeOp, name="ral.send_output"):
    target = "send_output"


class Dispatch(Op, name="ral.dispatch"):
    """Calls the runtime. The first operand is the context; `callee` is a linker symbol."""

    target = Attribute[str]()
    device = Attribute[str]()
    has_side_effect = Attribute[bool]()
    callee = Attribute[str]()

    def verify(self) -> None:
        self.require(self.operands[0].type == CONTEXT, "takes the context first")
