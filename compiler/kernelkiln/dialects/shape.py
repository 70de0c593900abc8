"""Symbolic extents as run-time numbers, and checks of them."""

from __future__ import annotations

from kernelkiln.abi import VERDICTS, Status
from kernelkiln.ir.core import Attribute, Op, Value
from kernelkiln.ir.extent import Extent, Variable
from kernelkiln.ir.types import I64

_FAILURES = [status.name for status in VERDICTS if status is not Status.INTERRUPTED]


class ExtentOf(Op, name="shape.extent"):
    pure = True
    arity = (0, 1, 0)
    value = Attribute[Extent]()


class Bind(Op, name="shape.bind"):
    """Gives a variable the value of an i64, for the rest of this region and the regions within.

    Types and attributes may mention the variable there. The type of an array that a branch or a
    loop passes on may mention it sooner, but nothing computes it until it is bound.
    """

    arity = (1, 0, 0)
    to = Attribute[Extent]()

    @property
    def variable(self) -> Variable:
        (variable,) = self.to.variables()
        return variable

    def verify(self) -> None:
        self.require(isinstance(self.to.atom, Variable), "needs a variable")
        self.require(self.operands[0].type is I64, "takes an i64")


class Failing(Op):
    """An op that may fail the call."""

    message = Attribute[str]()
    status = Attribute("WRONG_SHAPE")
    """The name of an `abi.Status`."""

    def verify(self) -> None:
        self.require(self.status in _FAILURES, "has an unknown status")


class Checking(Failing):
    """Fails the call unless its first operand is 0. Any others are i64 words for the message."""

    arity = (None, 0, 0)
    status = Attribute("BAD_INDEX")
    exception = Attribute("")
    """The class of the program's own. Then `message` is a template (see `loader.errors`)."""

    @property
    def raised(self) -> str:
        """Such an exception, as the runtime takes it."""
        return f"{self.exception}\n{self.message}"

    def verify(self) -> None:
        super().verify()
        self.require(bool(self.operands), "needs a condition")
        words = self.operands[1:]
        self.require(all(word.type is I64 for word in words), "takes i64s for its message")
        self.require(bool(self.exception) or not words, "has numbers, but is no exception")


class Assert(Failing, name="shape.assert"):
    """Refuses the call, before anything is written, unless `value` is 0 or more."""

    arity = (0, 0, 0)
    value = Attribute[Extent]()


def bind(variable: Variable, number: Value) -> None:
    Bind.build([number], to=Extent.of(variable))


def extent_value(extent: Extent) -> Value:
    return ExtentOf.build((), [I64], value=extent).result
