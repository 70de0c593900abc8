"""The high-level sequencer: the host program that orders the work, in indices and extents."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelkiln.abi import Access
from kernelkiln.dialects import fuse
from kernelkiln.dialects.hlo import Indexing, Stored
from kernelkiln.dialects.shape import Checking
from kernelkiln.ir.core import Attribute, Op, Value
from kernelkiln.ir.extent import Extent, identity
from kernelkiln.ir.types import Handle, MemRef

NEST = Handle("seq.nest")


class Constant(Op, name="seq.constant"):
    pure = True
    arity = (0, 1, 0)
    value = Attribute[np.ndarray[Any, Any]]()


class Weight(Stored, name="seq.weight"):
    pass


class Tile(Op, name="seq.tile"):
    """An array of which a `Tiled` op keeps only a few rows at a time, in each thread's scratch."""

    only_reads = True
    arity = (0, 1, 0)


class Tiled(Op):
    """It runs the dispatches of its region itself, a tile at a time, so they keep their axes."""

    terminator = "scf.yield"


class Positions(Op, name="seq.positions"):
    """Stands for `hlo.positions` with no memory behind it: an element's address is its value."""

    pure = True
    arity = (0, 1, 0)


class Addresses(Op, name="seq.addresses"):
    """Likewise, but over real memory."""

    pure = True
    arity = (1, 1, 0)


class Stride(Op, name="seq.stride"):
    pure = True
    arity = (1, 1, 0)
    axis = Attribute[int]()


class Read(Op, name="seq.read"):
    """The i64 in a buffer of rank 0, once the device has written it."""

    arity = (1, 1, 0)


class Data(Op, name="seq.data"):
    """The address of a buffer's first element."""

    pure = True
    arity = (1, 1, 0)


class Allocation(Op, name="seq.allocation"):
    """The start of the heap memory that a buffer lies in, or null."""

    pure = True
    arity = (1, 1, 0)


class At(Op, name="seq.at"):
    """The buffer with this address, this `seq.allocation`, and these byte strides."""

    pure = True
    arity = (None, 1, 0)


class Check(Checking, name="seq.check"):
    """The condition is an i64, or a buffer that holds one."""


class AllocHeap(Op, name="seq.alloc_heap"):
    arity = (0, 1, 0)
    turned_below = Attribute(0)
    """Its first axis is the innermost in memory, if its rows are many and shorter than this."""


class AllocStack(Op, name="seq.alloc_stack"):
    """The same memory each time that it runs. It needs no `seq.dealloc`."""

    arity = (0, 1, 0)
    bytes = Attribute[int]()


class Dealloc(Op, name="seq.dealloc"):
    arity = (1, 0, 0)


class Release(Op, name="seq.release"):
    """Frees the allocation behind its first operand, unless another operand lies in it too."""

    arity = (None, 0, 0)


class Output(Op, name="seq.output"):
    """The buffer for a result: the caller's, or else a new one."""

    arity = (0, 1, 0)
    index = Attribute[int]()
    in_place = Attribute[tuple[int, ...]](())
    """The parameters that it may share its very elements with."""
    extends = Attribute[int | None](None)
    """A parameter that may be the start of it, and then stays as it is."""


class View(Indexing, name="seq.view"):
    is_turned = Attribute(False)
    """A hint: its buffer lies column by column, so no channels are interleaved."""


class Reshape(Op, name="seq.reshape"):
    """The memory of a buffer, in another shape. After `densify-reshapes` both are dense.

    It is not pure, since that pass may copy the buffer at this point.
    """

    arity = (1, 1, 0)
    written = Attribute(False)
    """Its region fills the buffer through it, and does not touch that in any other way."""


class IsDense(Op, name="seq.is_dense"):
    """Whether a buffer is contiguous, in row-major order. It ends the life of the last nest."""

    arity = (1, 1, 0)
    may_have_gaps = Attribute(False)
    """It is enough that no stride is longer than one before it."""


class Body(Op):
    """An op that runs the body of a `fuse.region`.

    `access` says how each array is used; the written ones come last. The body takes an element of
    each of the others, then the scalar operands, and yields an element of each written one.
    """

    isolated = True
    terminator = "fuse.yield"
    arity = (None, 0, 1)
    access = Attribute[tuple[str, ...]]()
    serial = Attribute(False)
    """The body is that of an `hlo.procedure`: it has loops and effects, and yields nothing."""
    changes = Attribute(0)
    """How many of such a body's arrays, from the first, it may write."""
    has_teams = Attribute(False)
    """As for that op."""
    feeds = Attribute[int | None](None)
    """Within a product on a GPU: the factor that it computes, over [batch..., line, depth...]."""
    along_depth = Attribute(False)
    """Its arrays are then likely to be contiguous along their last axis, and not across lines."""

    @property
    def accesses(self) -> list[Access]:
        return [Access[name.upper()] for name in self.access]

    @property
    def read_count(self) -> int:
        return len(self.access) - len(self.region.yielded)

    @property
    def recurs(self) -> bool:
        return any(isinstance(op, fuse.Previous) for op in self.region.ops)

    def verify(self) -> None:
        is_written = [access is Access.WRITE for access in self.accesses]
        wanted = [False] * self.read_count + [True] * len(self.region.yielded)
        self.require(is_written == wanted, "needs one written array, last, for each yielded value")


class Dispatch(Body, name="seq.dispatch"):
    """Runs the body over arrays that all have the shape of its iteration space."""

    reduced = Attribute[tuple[int, ...]]()
    whole_bytes = Attribute[tuple[Extent, ...]](())
    """A hint, for a strip: the sizes of the arrays that it is the first to read, and of the results
    that it writes for good."""

    @property
    def arrays(self) -> list[Value]:
        return self.operands[: len(self.access)]

    @property
    def scalars(self) -> list[Value]:
        return self.operands[len(self.access) :]

    def verify(self) -> None:
        super().verify()
        self.require(all(isinstance(v.type, MemRef) for v in self.arrays), "works on memrefs")
        self.require(len({v.shaped.shape for v in self.arrays}) == 1, "needs arrays of one shape")


class Collapse(Op, name="seq.collapse"):
    """Makes the shortest loop nest that visits arrays of one shape together.

    At run time the parallel axes and the reduced axes are each sorted by stride, and merged where
    every array's strides allow. The nest is valid until the next one is made.
    """

    arity = (None, 1, 0)
    reduced = Attribute[tuple[int, ...]]()
    access = Attribute[tuple[str, ...]]()
    whole_bytes = Attribute[tuple[Extent, ...]](())


@dataclass(frozen=True)
class Layout:
    """One arrangement of the arrays that gets code of its own."""

    lanes: str
    """The group, parallel or reduced, whose neighbouring elements go in neighbouring lanes."""
    uniform: tuple[int, ...]
    """The arrays that are the same in all those lanes."""
    bundles: tuple[tuple[int, ...], ...] = ()
    """Sets of arrays whose elements lie by turns in memory, in this order."""
    transposed: tuple[tuple[int, int], ...] = ()
    """Of a recurrence: the arrays whose elements are adjacent along a row, each with 1 or -1."""


class DispatchNest(Body, name="seq.dispatch_nest"):
    """Runs the body over a nest, which is its first operand. It no longer knows any rank."""

    spans = Attribute[tuple[str, ...]]()
    """For each array, p if it varies along the parallel axes, and r if along the reduced ones."""
    has_rows = Attribute[bool]()
    """Some axes are reduced."""
    shifted = Attribute[tuple[int, ...]](())
    """On a GPU, the arrays that start further on than the nest says. Their bytes come last."""

    @property
    def nest(self) -> Value:
        return self.operands[0]

    @property
    def arrays(self) -> list[Value]:
        return self.nest.op.operands if self.nest.op else []

    @property
    def reduced(self) -> tuple[int, ...]:
        return self.nest.op.reduced if isinstance(self.nest.op, Collapse) else ()

    @property
    def scalars(self) -> list[Value]:
        return self.operands[1 : len(self.operands) - len(self.shifted)]

    @property
    def shifts(self) -> dict[int, Value]:
        return dict(zip(self.shifted, self.operands[1 + len(self.scalars) :], strict=True))

    @property
    def layouts(self) -> list[Layout]:
        self.require("layouts" in self.attrs, "has no layouts: run specialize-layout first")
        return [Layout(**layout) for layout in self.attrs["layouts"]]

    def verify(self) -> None:
        super().verify()
        self.require(isinstance(self.nest.op, Collapse), "needs a nest")
        self.require(len(self.spans) == len(self.access), "needs a span for each array")


def is_known_dense(buffer: Value) -> bool:
    while isinstance(view := buffer.op, View) and view.index == identity(buffer.shaped.shape):
        if view.operands[0].shaped.shape[1:] != buffer.shaped.shape[1:]:
            return False
        buffer = view.operands[0]
    is_packed = isinstance(buffer.op, AllocHeap | AllocStack | Constant | Weight | Reshape)
    return is_packed and not may_be_turned(buffer)


def may_be_turned(buffer: Value) -> bool:
    return isinstance(buffer.op, AllocHeap) and buffer.op.turned_below > 0


def base_of(buffer: Value) -> Value:
    """What it is a view of."""
    while isinstance(buffer.op, View):
        buffer = buffer.op.operands[0]
    return buffer


def access_to(buffer: Value) -> str:
    """How a dispatch reads it."""
    return "position" if isinstance(base_of(buffer).op, Positions | Addresses) else "read"


def varying_axes(array: Value) -> set[int]:
    """The axes along which a buffer is not known to be broadcast."""
    return array.op.axes() if isinstance(array.op, View) else set(range(len(array.shaped.shape)))
