"""Finds the axis along which the rows of a loop never mix, for `strip-loops`."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from kernelkiln.dialects import mem, memref, scf, seq, shape
from kernelkiln.ir.core import Op, Region, Value
from kernelkiln.ir.extent import ZERO, Extent, Shape, axis, call, identity, product, without_units
from kernelkiln.passes.aliases import Aliases, arrays_in, memory_of
from kernelkiln.passes.effects import ops_within, written_by
from kernelkiln.passes.sequence.overlaps import in_base
from kernelkiln.passes.sequence.strips.building import (
    ROWS_TOGETHER,
    derived_from,
)
from kernelkiln.passes.sequence.strips.runs import (
    used_scalars,
)
from kernelkiln.passes.sequence.swap_buffers import is_whole_copy

_COLUMN_BYTES = 1024
"""What an element of a column counts as. Each is a stream of its own, and few can be followed."""
MOST_STRIPS = 16
"""That are made for the sake of threads alone."""
ALLOCATIONS = seq.AllocHeap, seq.Output
_MOST_DISPATCHES = 24
_OF_ROWS = seq.Addresses, seq.AllocHeap, seq.Dealloc, seq.Dispatch, seq.Stride, seq.View
"""No other op may use what the loop writes."""
_REPEATABLE = (
    memref.Load, scf.For, scf.If, scf.Yield, seq.AllocHeap, seq.Check, seq.Dealloc, seq.Dispatch,
    seq.Read, shape.Assert, shape.Bind,
)  # fmt: skip


@dataclass(frozen=True)
class Rows:
    count: Extent
    axes: list[int]
    """In the space of each dispatch, in order."""
    dimensions: dict[Value, int]
    """Of each buffer that is written."""
    bytes: Extent
    """That a turn touches in one of them."""


class Span:
    """Loops and dispatches that follow one another, with the temporaries that only they use."""

    def __init__(self, region: Region, aliases: Aliases, work: list[Op]) -> None:
        self.work, self._aliases = work, aliases
        self._written = {memory_of(array) for op in work for array in written_by(op)}
        others = (op for op in region.ops if op not in work and not isinstance(op, seq.View))
        shared = {memory_of(value) for op in others for value in op.uses()}
        private = [own for own in self._written - shared if isinstance(own.op, seq.AllocHeap)]
        own = {*work, *(buffer.op for buffer in private), *derived_from(private, region.ops)}
        self.ops = [op for op in region.ops if op in own]
        self._ops = [inner for op in self.ops for inner in ops_within(op)]
        self._dispatches = [op for op in self._ops if isinstance(op, seq.Dispatch)]
        self.turns = [op for op in self._dispatches if op.recurs or op not in self.ops]
        """The dispatches that take turns, in a loop or by themselves."""
        self._moving = {op.variable for op in self._ops if isinstance(op, shape.Bind)}

    def rows(self) -> Rows | None:
        space = self._dispatches[0].arrays[0].shaped.shape if self._dispatches else ()
        # Strips of columns would leave each stretch of a roll or a pad only short runs.
        for count in space[:1] if have_borders(self._dispatches) else space:
            is_few = count.static is not None and count.static < MOST_STRIPS * ROWS_TOGETHER
            if not (is_few or count.lead or self._moves(count)) and (rows := self.along(count)):
                return rows if self._gains(rows) else None
        return None

    def shares_with(self, op: Op) -> bool:
        return not self._written.isdisjoint(map(memory_of, op.uses()))

    def passes_on_rows(self) -> bool:
        """Whether one of its dispatches leaves more than a state to another."""
        touched = Counter(own for op in self._dispatches for own in {*map(memory_of, op.arrays)})
        rank = min(len(op.arrays[0].shaped.shape) for op in self.turns)
        return any(touched[own] > 1 and len(own.shaped.shape) >= rank for own in self._written)

    def _moves(self, extent: Extent) -> bool:
        return not self._moving.isdisjoint(extent.variables())

    def _can_be_repeated(self) -> bool:
        """All but its dispatches' work is done again for each strip, and must come out the same."""
        changes_argument = any(buffer.op is None for buffer in self._written)
        for op in self._ops:
            arrays = arrays_in(op.operands + op.results)
            is_own = isinstance(op, _OF_ROWS)
            if (
                not (op.pure or isinstance(op, _REPEATABLE))
                or op.attrs.get("serial")
                or op.attrs.get("over_blocks")
                or (changes_argument and isinstance(op, shape.Failing))
                or any(map(self._aliases.is_reference, arrays))
                or not (is_own or self._written.isdisjoint(map(memory_of, arrays)))
            ):
                return False
        return True

    def _accesses(self, op: seq.Dispatch) -> Iterator[tuple[Value, Shape]]:
        """To the memory that the loop writes."""
        for array in op.arrays:
            if memory_of(array) in self._written:
                yield _place(array)

    def _gathers_across(self, dimensions: dict[Value, int]) -> bool:
        """With the stride between rows of what the loop writes, a gather could mix them."""
        scalars = (value.op for op in self._dispatches for value in used_scalars(op))
        for stride in (op for op in scalars if isinstance(op, seq.Stride)):
            buffer, index = _place(stride.operands[0])
            if buffer in dimensions and stride.axis in index[dimensions[buffer]].axes():
                return True
        return False

    def states(self, rows: Rows) -> list[Value]:
        """The buffers from outside that a turn copies its result to.

        Each strip has such a state to itself, so that `swap-buffers` can do away with the copies.
        """
        copies = (op for op in self._dispatches if op not in self.ops and is_whole_copy(op))
        targets = dict.fromkeys(memory_of(op.arrays[1]) for op in copies)
        return [
            own
            for own in targets
            if isinstance(own.op, ALLOCATIONS)
            and own.op not in self._ops
            and own.shaped.shape == without_units(own.shaped.shape)
            and own.shaped.shape[rows.dimensions[own]] == rows.count
            and not own.shaped.lead
        ]

    def fills_first(self, buffer: Value) -> bool:
        """Whether it writes all of the buffer before it reads any."""
        op = next(op for op in self._dispatches if buffer in map(memory_of, op.arrays))
        array, *others = (own for own in op.arrays if memory_of(own) is buffer)
        shape = buffer.shaped.shape
        is_whole = (array.shaped.shape, _place(array)[1]) == (shape, identity(shape))
        return op in self.ops and is_whole and not others and array in op.arrays[op.read_count :]

    def along(self, count: Extent) -> Rows | None:
        """Each buffer that is written must have a dimension that is always indexed by the row."""
        if len(self._dispatches) > _MOST_DISPATCHES or not self._can_be_repeated():
            return None
        axes, places = [], defaultdict[Value, set[tuple[int, Extent]]](set)
        for op in self._dispatches:
            space = op.arrays[0].shaped.shape
            if count not in space or (number := space.index(count)) in op.reduced:
                return None
            axes.append(number)
            for buffer, index in self._accesses(op):
                origins = enumerate(entry - axis(number) for entry in index)
                place = next(((n, at) for n, at in origins if at == index[n].origin()), None)
                if place is None or buffer not in self._written or self._moves(place[1]):
                    return None
                if sum(number in entry.axes() for entry in index) > 1:
                    return None  # A strip's own buffer has no place for a diagonal.
                has_only_these_rows = place[1] == ZERO and buffer.shaped.shape[place[0]] == count
                if buffer.op in self._ops and not has_only_these_rows:
                    return None
                places[buffer].add(place)
        if any(len(own) > 1 for own in places.values()):
            return None
        dimensions = {buffer: own.pop()[0] for buffer, own in places.items()}
        if self._gathers_across(dimensions):
            return None
        return Rows(count, axes, dimensions, self._bytes_of_row(axes))

    def _gains(self, rows: Rows) -> bool:
        """Not if each turn has a whole slab of memory to itself, as in `y[i] = f(x[i])`."""
        slabs = defaultdict[Value, set[Shape]](set)
        for op in self._dispatches:
            for buffer, index in self._accesses(op):
                if buffer.op not in self._ops or buffer.op in self.ops:
                    slabs[buffer].add(index[: rows.dimensions[buffer]])
        return any(len(own) > 1 or not any(map(self._moves, own.pop())) for own in slabs.values())

    def _bytes_of_row(self, axes: list[int]) -> Extent:
        sizes: dict[Value, Extent] = {}
        for op, number in zip(self._dispatches, axes, strict=True):
            for array in op.arrays if op in self.turns else ():
                space, varying = array.shaped.shape, seq.varying_axes(array)
                if number not in varying:
                    continue
                others = (space[n] for n in varying - {number, *op.reduced[: op.recurs]})
                size = product(e for e in others if not self._moves(e)) * array.element.size
                buffer, index = _place(array)
                is_column = self._moves(index[-1]) and not index[-1].axes()
                sizes[buffer] = call("max", size, Extent.of(_COLUMN_BYTES)) if is_column else size
        return sum(sizes.values(), ZERO)


def have_borders(dispatches: list[seq.Dispatch]) -> bool:
    return any(own.has_borders for op in dispatches for own in op.region.find(mem.Gather))


def _place(array: Value) -> tuple[Value, Shape]:
    """Its buffer, and its index into that. The base of a gather counts as a view of the table."""
    base, index = in_base(array, identity(array.shaped.shape))
    return (
        in_base(base.op.operands[0], index) if isinstance(base.op, seq.Addresses) else (base, index)
    )
