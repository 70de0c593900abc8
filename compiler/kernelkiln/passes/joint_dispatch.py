"""One dispatch that does the work of several, and does only once what they have in common."""

from __future__ import annotations

from kernelkiln.dialects import fuse, seq
from kernelkiln.ir.core import Region, Value, building, inline
from kernelkiln.ir.extent import Shape, identity
from kernelkiln.ir.rewriter import merge_duplicates
from kernelkiln.passes.buffers import view

MOST_ARRAYS = 64
"""A GPU kernel's parameters are limited to 4 KiB."""

Place = tuple[Value, Shape]
"""A buffer, and an index into it."""


def place_of(array: Value) -> Place:
    if isinstance(array.op, seq.View):
        return array.op.operands[0], array.op.index
    return array, identity(array.shaped.shape)


class JointDispatch:
    def __init__(self) -> None:
        self._body = Region()
        self._reads: dict[Place, Value] = {}
        self._scalars: dict[Value, Value] = {}
        self._writes: dict[Place, Value] = {}

    def add(self, op: seq.Dispatch, places: list[Place]) -> None:
        """Run the body of `op` too, with its arrays at these places."""
        reads, writes = places[: op.read_count], places[op.read_count :]
        arguments = [self._reads.setdefault(place, Value(place[0].element)) for place in reads]
        arguments += [self._scalars.setdefault(each, Value(each.type)) for each in op.scalars]
        with building(self._body):
            self._writes.update(zip(writes, inline(op.region, arguments), strict=True))

    def build(self, space: Shape, reduced: tuple[int, ...]) -> None:
        self._body.args = [*self._reads.values(), *self._scalars.values()]
        with building(self._body):
            fuse.Yield.build(self._writes.values())
        merge_duplicates(self._body)
        arrays = [view(buffer, space, index) for buffer, index in (*self._reads, *self._writes)]
        access = [seq.access_to(buffer) for buffer, _ in self._reads]
        access += ["write"] * len(self._writes)
        seq.Dispatch.build(
            [*arrays, *self._scalars], (), [self._body], access=tuple(access), reduced=reduced
        )
