"""Fused regions: the work of one pass over memory, written for a single element."""

from __future__ import annotations

from kernelkiln.dialects.hlo import Combining, Reduction
from kernelkiln.ir.core import Attribute, Op, Value, types_of
from kernelkiln.ir.extent import Shape
from kernelkiln.ir.types import Tensor


class Fused(Op, name="fuse.region"):
    """Runs its body at every point of `space`.

    The operands are tensors, then scalars. The body gets one element of each tensor, found by its
    entry in `reads`, and the scalars as they are. It yields one element of each result, which goes
    where its entry in `writes` says. The points that differ only in the `reduced` axes are a row.
    """

    pure = True
    isolated = True
    terminator = "fuse.yield"
    arity = (None, None, 1)
    space = Attribute[Shape]()
    reduced = Attribute[tuple[int, ...]]()
    reads = Attribute[tuple[Shape, ...]]()
    writes = Attribute[tuple[Shape, ...]]()
    updates = Attribute(0)
    """So many of the first writes all go into the first result. That then starts out as the first
    operand, whose element the body does not use."""

    @property
    def tensors(self) -> list[Value]:
        return self.operands[: len(self.reads)]

    @property
    def scalars(self) -> list[Value]:
        return self.operands[len(self.reads) :]

    def verify(self) -> None:
        written = self.results[:1] * (self.updates - 1) + self.results
        arrays = [*self.tensors, *written]
        self.require(all(isinstance(v.type, Tensor) for v in arrays), "reads and writes tensors")
        self.require(
            [len(v.shaped.shape) for v in arrays] == [len(i) for i in self.reads + self.writes],
            "needs an index for each axis of each tensor",
        )
        for inside, outside in (
            (self.region.args, self.operands),
            (self.region.yielded, written),
        ):
            self.require(
                types_of(inside) == [value.element for value in outside],
                "has a body of other element types",
            )


class Reduce(Reduction, name="fuse.reduce"):
    """Combines its operands over the row. Every point of the row gets the results."""


class Scan(Combining, name="fuse.scan"):
    """Combines its operands with its results at the point before, in a row that has one axis."""


class Previous(Op, name="fuse.previous"):
    """What its `fuse.carry` took at the point before, or else its operand, which is the row's own.

    A dispatch with one is a *recurrence*. Its row has one axis and no reduction. If that axis is
    empty, it touches nothing.
    """

    arity = (1, 1, 0)


class Carry(Op, name="fuse.carry"):
    """Passes its second operand on to the `fuse.previous` that gave its first.

    Its result is what the row's last point has passed on, and can only be yielded.
    """

    arity = (2, 1, 0)

    def verify(self) -> None:
        self.require(isinstance(self.operands[0].op, Previous), "needs a fuse.previous")


class Yield(Op, name="fuse.yield"):
    arity = (None, 0, 0)
