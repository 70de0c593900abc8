"""On the CPU, take a strip of rows through all the turns of a loop, if rows never mix.

    scf.for %t = 0 to %n { seq.dispatch <x = f(x, z[:, t])> }
becomes, if there are many rows,
    scf.for <each strip> {
      scf.for %t = 0 to %n { seq.dispatch <the same, on the strip's rows> }
    }

This is loop interchange, for filters and simulations of many systems at once. Their state, and the
lines that hold their columns, stay in the first cache, and the threads meet only at the end. The
loops and light dispatches around it share the strips, so what passes between them stays near too.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import takewhile

from kernelkiln.dialects import arith, builtin, memref, scf, seq, shape
from kernelkiln.dialects.num import Num, ceil_div, i64, larger, select, smaller
from kernelkiln.ir.core import Op, Region, Value, building, cursor, insert
from kernelkiln.ir.extent import ZERO, Extent, Shape, axis, call, identity, product
from kernelkiln.ir.rewriter import convert_partially, remove_dead_ops
from kernelkiln.ir.types import MemRef
from kernelkiln.passes.aliases import Aliases, arrays_in, memory_of
from kernelkiln.passes.buffers import view
from kernelkiln.passes.devices import copy_for_each_device
from kernelkiln.passes.effects import host_ops, ops_within, written_by
from kernelkiln.passes.sequence.overlaps import in_base
from kernelkiln.passes.sequence.strips import ROWS_TOGETHER, derived_from, each_strip, named
from kernelkiln.passes.variables import unused_numbers

_MOST_BYTES = 32 << 10
"""That a turn touches in a strip."""
_BYTES_PER_ARRAY = 3 << 10
"""Or so many for each array of a dispatch, which takes that much longer to start."""
_FEWEST_BYTES, _FEWEST_INLINED = 16 << 10, 4 << 10
"""With fewer, starting the dispatches would take most of the time. Flat ones are inlined."""
_COLUMN_BYTES = 1024
"""What an element of a column counts as. Each is a stream of its own, and few can be followed."""
_MOST_STRIPS = 16
"""That are made for the sake of threads alone."""
_COSTLIEST_NEIGHBOUR = 12
"""A light dispatch beside a loop, such as one that clears its state, joins its strips."""
_ALLOCATIONS = seq.AllocHeap, seq.Output
_MOST_DISPATCHES = 24
_REPEATABLE = (
    memref.Load, scf.For, scf.If, scf.Yield, seq.AllocHeap, seq.Check, seq.Dealloc, seq.Dispatch,
    seq.Read, shape.Assert, shape.Bind,
)  # fmt: skip


@dataclass(frozen=True)
class _Rows:
    count: Extent
    axes: list[int]
    """In the space of each dispatch, in order."""
    dimensions: dict[Value, int]
    """Of each buffer that is written."""
    bytes: Extent
    """That a turn touches in one of them."""


def strip_loops(module: builtin.Module) -> None:
    if module.targets.cpus:
        copy_for_each_device(module, lambda function: bool(_find(function)))
    for function in (function for function in module.functions if function.device == "cpu"):
        numbers, region = unused_numbers(function), function.region
        for span, rows in _find(function):
            stripped, last = Region(), region.ops.index(span.work[-1])
            with building(stripped, span.work[-1].location):
                _strip(span.ops, rows, numbers)
            earlier = (op for op in region.ops[: last + 1] if op not in span.ops)
            region.ops = [*earlier, *stripped.ops, *region.ops[last + 1 :]]
        remove_dead_ops(region)


def _find(function: builtin.Func) -> list[tuple[_Span, _Rows]]:
    """Each loop that gains, with the neighbours that can share its strips."""
    if not any(isinstance(op, scf.For) for op in function.region.ops):
        return []
    used = {value for op in host_ops(function.region) for value in op.operands}
    work = [op for op in function.region.body if not (op.pure or isinstance(op, _ALLOCATIONS))]
    span_of = partial(_Span, function.region, Aliases(function.region))
    found, free = [], 0

    def may_join(op: Op) -> bool:
        if isinstance(op, seq.Dispatch):
            return sum(map(arith.cost_of, op.region.body)) <= _COSTLIEST_NEIGHBOUR
        return isinstance(op, scf.For) and used.isdisjoint(op.results)

    for place, op in enumerate(work):
        if place < free or not (isinstance(op, scf.For) and may_join(op)):
            continue
        if not (rows := (span := span_of([op])).rows()):
            continue
        for side in work[free:place][::-1], work[place + 1 :]:
            for other in takewhile(may_join, side):
                wider = span_of(sorted([other, *span.work], key=work.index))
                if not (span.shares_with(other) and (own := wider.along(rows.count))):
                    break
                span, rows = wider, own
        found.append((span, rows))
        free = work.index(span.work[-1]) + 1
    return found


class _Span:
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
        self._moving = {op.variable for op in self._ops if isinstance(op, shape.Bind)}

    def rows(self) -> _Rows | None:
        for count in self._dispatches[0].arrays[0].shaped.shape if self._dispatches else ():
            is_few = count.static is not None and count.static < _MOST_STRIPS * ROWS_TOGETHER
            if not (is_few or count.lead or self._moves(count)) and (rows := self.along(count)):
                return rows if self._gains(rows) else None
        return None

    def shares_with(self, op: Op) -> bool:
        return not self._written.isdisjoint(map(memory_of, op.uses()))

    def _moves(self, extent: Extent) -> bool:
        return not self._moving.isdisjoint(extent.variables())

    def _can_be_repeated(self) -> bool:
        """All but its dispatches' work is done again for each strip, and must come out the same."""
        changes_argument = any(buffer.op is None for buffer in self._written)
        for op in self._ops:
            arrays = arrays_in(op.operands + op.results)
            is_own = isinstance(op, seq.View | seq.AllocHeap | seq.Dealloc | seq.Dispatch)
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
                yield in_base(array, identity(array.shaped.shape))

    def along(self, count: Extent) -> _Rows | None:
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
                has_only_these_rows = place[1] == ZERO and buffer.shaped.shape[place[0]] == count
                if buffer.op in self._ops and not has_only_these_rows:
                    return None
                places[buffer].add(place)
        if any(len(own) > 1 for own in places.values()):
            return None
        dimensions = {buffer: own.pop()[0] for buffer, own in places.items()}
        return _Rows(count, axes, dimensions, self._bytes_of_row(axes))

    def _gains(self, rows: _Rows) -> bool:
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
            for array in op.arrays if op not in self.ops else ():
                space, varying = array.shaped.shape, seq.varying_axes(array)
                if number not in varying:
                    continue
                others = (space[n] for n in varying - {number})
                size = product(e for e in others if not self._moves(e)) * array.element.size
                buffer, index = in_base(array, identity(space))
                is_column = self._moves(index[-1]) and not index[-1].axes()
                sizes[buffer] = call("max", size, Extent.of(_COLUMN_BYTES)) if is_column else size
        return sum(sizes.values(), ZERO)


def _again(ops: list[Op]) -> dict[Value, Value]:
    copies: dict[Value, Value] = {}
    for op in ops:
        insert(op.clone(copies))
    return copies


def _strip(ops: list[Op], rows: _Rows, numbers: Iterator[int]) -> None:
    """Nothing uses their results."""
    total, row_bytes = (Num(shape.extent_value(own)) for own in (rows.count, rows.bytes))
    turns = [inner for op in ops for inner in ops_within(op)[1:] if isinstance(inner, seq.Dispatch)]
    is_flat = all(len(op.arrays[0].shaped.shape) == 1 for op in turns)
    fewest = _FEWEST_INLINED if is_flat else _FEWEST_BYTES
    most = max(_MOST_BYTES, *(_BYTES_PER_ARRAY * len(op.arrays) for op in turns))
    height = _height(total, larger(row_bytes, 1), fewest, most)

    def in_strips() -> None:
        with each_strip(total, height) as top:
            window = named(top, numbers), named(smaller(total - top, height), numbers)
            copies = _again(ops)
        _narrow(cursor().ops[-1], rows, copies, *window)
        cursor().ops[-1].attrs["has_light_turns"] = True

    def as_they_are() -> None:
        _again(ops)

    scf.either(height > 0, in_strips, as_they_are)


def _height(total: Num, row_bytes: Num, fewest_bytes: int, most_bytes: int) -> Num:
    """Of a strip, or 0 for none. Few will do only where a whole turn would get no threads."""
    fitting = larger(i64(most_bytes) // row_bytes, ROWS_TOGETHER)
    height = smaller(fitting, total // _MOST_STRIPS) & -ROWS_TOGETHER
    most, fewer = total * row_bytes // fewest_bytes, i64(0)
    for count in (2, 4, 8):
        is_due = (most >= count) & (most < 2 * _MOST_STRIPS) & (total >= count * ROWS_TOGETHER)
        fewer = select(is_due, ceil_div(total, count * ROWS_TOGETHER) * ROWS_TOGETHER, fewer)
    return select(height * row_bytes >= fewest_bytes, height, fewer)


def _narrow(loop: Op, rows: _Rows, copies: dict[Value, Value], top: Extent, count: Extent) -> None:
    """What is allocated inside has only the strip's rows."""
    small = {copies[own]: number for own, number in rows.dimensions.items() if own in copies}
    axes = dict(zip(loop.region.find(seq.Dispatch), rows.axes, strict=True))

    def part(array: Value, number: int) -> Value:
        space = _with(array.shaped.shape, number, count)
        base, at = in_base(array, _with(identity(array.shaped.shape), number, axis(number) + top))
        if base in small:
            at = _with(at, small[base], axis(number))
        return view(base, space, at)

    def narrowed(op: seq.Dispatch) -> list[Value] | None:
        if (number := axes.pop(op, None)) is None:
            return None
        insert(op.clone({array: part(array, number) for array in op.arrays}))
        return []

    for buffer, number in small.items():
        buffer.type = MemRef(_with(buffer.shaped.shape, number, count), buffer.element)
    convert_partially(loop, {seq.Dispatch: narrowed})


def _with(extents: Shape, number: int, extent: Extent) -> Shape:
    return (*extents[:number], extent, *extents[number + 1 :])
