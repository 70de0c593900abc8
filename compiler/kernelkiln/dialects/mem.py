"""Memory at addresses that a kernel computes. An address is an i64 until `lower-memory`."""

from __future__ import annotations

from kernelkiln.ir.core import Attribute, Op
from kernelkiln.ir.types import BOOL, I64, with_element


class Gather(Op, name="mem.gather"):
    """Elementwise: what is at `base + offset` where `valid`, and else 0, with no memory touched.

    Operands: valid, base, offset. The base is an element of `hlo.addresses`, which keeps the table
    alive and unchanged for as long as this op needs it.
    """

    pure = True
    arity = (3, 1, 0)
    scattered = Attribute(False)
    """It is not worth asking whether the lanes of a vector are adjacent."""

    def verify(self) -> None:
        wanted = [with_element(self.result.type, element) for element in (BOOL, I64, I64)]
        self.require([value.type for value in self.operands] == wanted, "has the wrong operands")


class Read(Op, name="mem.read"):
    """Within a procedure, where reads and writes happen in order."""

    arity = (1, 1, 0)


class Write(Op, name="mem.write"):
    """Operands: the value, and the address."""

    arity = (2, 0, 0)


class Workspace(Op, name="mem.workspace"):
    """Gives an address and a stride for `count` elements of `size` bytes, as its operands do.

    A schedule may give memory of its own in their place, so they hold nothing before the point
    runs or after it. It stands at the top level of a procedure.
    """

    arity = (2, 2, 0)
    count = Attribute[int]()
    size = Attribute[int]()
