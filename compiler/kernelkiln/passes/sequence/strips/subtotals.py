"""A reduction across strips: each strip leaves its subtotals, and a last dispatch combines them."""

from __future__ import annotations

from kernelkiln.dialects import fuse, seq
from kernelkiln.ir.core import Op, Value, insert
from kernelkiln.ir.extent import ZERO, Extent, Shape, axis, identity
from kernelkiln.ir.rewriter import remove_dead_ops
from kernelkiln.ir.types import MemRef
from kernelkiln.passes.buffers import view
from kernelkiln.passes.joint_dispatch import without_unused_reads
from kernelkiln.passes.sequence.overlaps import in_base


def has_subtotals(op: Op) -> bool:
    """Whether it is a dispatch that takes one sweep over its rows, and ends with their totals."""
    if not isinstance(op, seq.Dispatch) or op.serial or op.recurs or op.region.find(fuse.Scan):
        return False
    waiting: set[Value] = set()
    for step in op.region.body:
        waits = not waiting.isdisjoint(step.uses())
        if waits and isinstance(step, fuse.Reduce):
            return False
        waiting.update(step.results if waits or isinstance(step, fuse.Reduce) else ())
    has_lead = any(extent.lead for extent in op.arrays[0].shaped.shape)
    on_the_way = (value for _, value in _writes(op, on_the_way=True))
    return bool(waiting) and waiting.isdisjoint(on_the_way) and not has_lead


def written_on_the_way(op: seq.Dispatch) -> list[Value]:
    """Its results that have an element for each of a row's."""
    return [array for array, _ in _writes(op, on_the_way=True)]


def _writes(op: seq.Dispatch, *, on_the_way: bool) -> list[tuple[Value, Value]]:
    """Those results, or else the others, each with the value that it gets."""
    pairs = zip(op.arrays[op.read_count :], op.region.yielded, strict=True)
    return [
        (array, value)
        for array, value in pairs
        if bool(seq.varying_axes(array).intersection(op.reduced)) == on_the_way
    ]


def _write_only(op: seq.Dispatch, writes: list[tuple[Value, Value]]) -> None:
    count = op.read_count
    op.operands[count : len(op.access)] = [array for array, _ in writes]
    op.access = (*op.access[:count], *["write"] * len(writes))
    op.region.ops[-1].operands = [value for _, value in writes]


class Subtotals:
    """It allocates their buffers, with a row for each strip."""

    def __init__(self, op: seq.Dispatch, strips: Extent) -> None:
        space = op.arrays[0].shaped.shape
        self._op, self._kept = op, [n for n in range(len(space)) if n not in op.reduced]
        self._shape = (strips, *(space[number] for number in self._kept))
        self._buffers = [
            seq.AllocHeap.build((), [MemRef(self._shape, total.element)]).result
            for total in _totals(op)
        ]

    def leave(self, part: seq.Dispatch, strip: Extent) -> None:
        """Change a strip's copy of the dispatch, so that it writes its subtotals."""
        space = part.arrays[0].shaped.shape
        index = (strip, *(identity(space)[number] for number in self._kept))
        kept = _writes(part, on_the_way=True)
        places = (view(buffer, space, index) for buffer in self._buffers)
        _write_only(part, [*zip(places, _totals(part), strict=True), *kept])
        _tidy(part)

    def combine(self) -> None:
        position = [ZERO] * len(self._op.arrays[0].shaped.shape)
        for place, number in enumerate(self._kept, 1):
            position[number] = axis(place)
        op = self._op.clone({})
        _write_only(op, _writes(op, on_the_way=False))
        op.operands[: len(op.access)] = [_moved(own, self._shape, position) for own in op.arrays]
        arguments = [Value(buffer.element) for buffer in self._buffers]
        op.operands[:0] = [view(b, self._shape, identity(self._shape)) for b in self._buffers]
        op.region.args[:0] = arguments
        op.access, op.reduced = (*["read"] * len(arguments), *op.access), (0,)
        remaining = iter(arguments)
        for step in op.region.find(fuse.Reduce):
            step.operands = [next(remaining) for _ in step.operands]
            if len(step.operands) > 1:
                step.attrs.pop("extreme", None)  # Its positions are now data.
        _tidy(op)


def _totals(op: seq.Dispatch) -> list[Value]:
    return [total for step in op.region.find(fuse.Reduce) for total in step.results]


def _moved(array: Value, space: Shape, position: list[Extent]) -> Value:
    base, index = in_base(array, tuple(position))
    return view(base, space, index)


def _tidy(op: seq.Dispatch) -> None:
    remove_dead_ops(op.region)
    without_unused_reads(insert(op))
