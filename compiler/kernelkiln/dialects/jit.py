"""Work that is compiled at its first call."""

from __future__ import annotations

from kernelkiln.ir.core import Attribute, Op, types_of
from kernelkiln.ir.types import Handle, Shaped

CALLABLE = Handle("jit.callable")

FORMAT_VERSION = 3
"""Of the text that libraries embed. Raise it when that text changes its syntax or its meaning, and
add a step to `upgraded`: old libraries are compiled by whatever release is installed."""


def upgraded(code: str, format_version: int) -> str:
    """Embedded text of an earlier format, in today's."""
    if format_version < 2:
        code = code.replace("hlo.check_index ", "hlo.check ")
        code = code.replace("of_index = true", 'status = "BAD_INDEX"')
    return code


class Compile(Op, name="jit.compile"):
    """A callable. Its region takes the values that come in, and yields those that escape."""

    pure = True
    isolated = True
    terminator = "jit.yield"
    arity = (0, 1, 1)


class Yield(Op, name="jit.yield"):
    arity = (None, 0, 0)


class CompileFromStr(Op, name="jit.compile_from_str"):
    """A callable, as the text of a module that has the targets, the options and one function."""

    pure = True
    arity = (0, 1, 0)
    code = Attribute[str]()
    format_version = Attribute[int]()


class Execute(Op, name="jit.execute"):
    """Calls its first operand with the others.

    With no others and no results, the callable takes over the call in progress: it receives the
    inputs and sends the outputs itself.
    """

    def verify(self) -> None:
        self.require(types_of(self.operands[:1]) == [CALLABLE], "takes a callable first")
        if isinstance(source := self.operands[0].op, Compile):
            region = source.region
            self.require(
                types_of(self.operands[1:] + self.results)
                == types_of(region.args + region.yielded),
                "does not have the types of its callable",
            )


class CheckOutput(Op, name="jit.check_output"):
    """Refuses the call if the caller has given this result a buffer of another shape."""

    arity = (0, 0, 0)
    index = Attribute[int]()
    type = Attribute[Shaped]()
    is_late = Attribute(False)
    """Only the deferred code can tell the results' shapes, so this op just states their types."""
