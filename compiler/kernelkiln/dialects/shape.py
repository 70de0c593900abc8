"""Symbolic extents as run-time numbers."""

from __future__ import annotations

from kernelkiln.ir.core import Attribute, Op, Value
from kernelkiln.ir.extent import Extent
from kernelkiln.ir.types import I64


class ExtentOf(Op, name="shape.extent"):
    pure = True
    arity = (0, 1, 0)
    value = Attribute[Extent]()


class Assert(Op, name="shape.assert"):
    """Refuses the call, before anything is written, unless `value` is 0 or more."""

    arity = (0, 0, 0)
    value = Attribute[Extent]()
    message = Attribute[str]()
    of_index = Attribute[bool](False)
    """The error is an index out of range, not a wrong shape."""


def extent_value(extent: Extent) -> Value:
    return ExtentOf.build((), [I64], value=extent).result
