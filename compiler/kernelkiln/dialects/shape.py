"""Symbolic extents as run-time numbers, and checks of them."""

from __future__ import annotations

from kernelkiln.abi import VERDICTS, Status
from kernelkiln.ir.core import Attribute, Op, Value
from kernelkiln.ir.extent import Extent
from kernelkiln.ir.types import I64

_FAILURES = [status.name for status in (Status.WRONG_SHAPE, *VERDICTS)]


class ExtentOf(Op, name="shape.extent"):
    pure = True
    arity = (0, 1, 0)
    value = Attribute[Extent]()


class Failing(Op):
    """An op that may fail the call."""

    message = Attribute[str]()
    status = Attribute("WRONG_SHAPE")
    """The name of an `abi.Status`."""

    def verify(self) -> None:
        self.require(self.status in _FAILURES, "has an unknown status")


class Assert(Failing, name="shape.assert"):
    """Refuses the call, before anything is written, unless `value` is 0 or more."""

    arity = (0, 0, 0)
    value = Attribute[Extent]()


def extent_value(extent: Extent) -> Value:
    return ExtentOf.build((), [I64], value=extent).result
