"""Finds whether a run of dispatches and products can go through a strip of rows at a time.

A row is a position along the first long axis of the buffers that the run writes. Where a dispatch
reads a temporary's neighbouring rows, each strip computes that halo for itself: overlapped tiling.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import reduce

from kernelkiln.compose import bounds
from kernelkiln.dialects import matmul, mem, seq
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import (
    ONE,
    ZERO,
    Extent,
    axis,
    identity,
    if_large,
    product,
    without_units,
)
from kernelkiln.passes.aliases import memory_of
from kernelkiln.passes.fusion_facts import is_short
from kernelkiln.passes.sequence.overlaps import in_base
from kernelkiln.passes.sequence.strips.subtotals import has_subtotals, written_on_the_way

STRIP_BYTES = 256 << 10
"""Of the temporaries of one strip."""
_DEEPEST_HALO = 32
LARGEST_SHARED_FACTOR = 64 << 10
"""In bytes. Each strip packs it again, so a product with a larger one has one strip."""

Work = seq.Dispatch | matmul.OfBuffers


@dataclass(frozen=True)
class _Halo:
    """What is added to the first row of a strip, and to its last."""

    low: int = 0
    high: int = 0

    def __or__(self, other: _Halo | None) -> _Halo:
        return _Halo(min(self.low, other.low), max(self.high, other.high)) if other else self


@dataclass(frozen=True)
class Rows:
    """Those that a dispatch writes."""

    axis: int | None
    """Of its space, unless it has just one row."""
    first: Extent
    count: Extent
    halo: _Halo
    shared: Value | None = None
    """A product's factor that lacks that axis."""
    is_reduced: bool = False
    """It goes through just those rows, and leaves totals over them."""


@dataclass(frozen=True)
class Strips:
    rows: dict[Work, Rows]
    """In order."""
    halos: dict[Value, _Halo]
    """Of each temporary."""
    results: list[Value]
    """The other buffers that are written, but for those totals."""
    revisited: list[Value]
    """The large buffers, other than temporaries, whose rows are read after another's use."""


def arrays_of(op: Work) -> list[Value]:
    if isinstance(op, seq.Dispatch):
        return op.arrays
    return [*op.operands, *(own for step in op.region.find(seq.Dispatch) for own in step.arrays)]


def may_write(op: Work) -> list[Value]:
    if isinstance(op, seq.Dispatch):
        return op.arrays[: op.changes] if op.serial else op.arrays[op.read_count :]
    return [
        op.operands[2],
        *(own for step in op.region.find(seq.Dispatch) for own in may_write(step)),
    ]


def find_strips(
    run: Sequence[Work], temporaries: Sequence[Value], strides: Sequence[seq.Stride]
) -> Strips | None:
    """The buffers that it writes must share no memory with any others."""
    across_rows = _reducing_rows(run, temporaries)
    by_rows = [array for op in run for array in written_by_rows(op, op in across_rows)]
    totals = {memory_of(a) for op in across_rows for a in may_write(op) if a not in by_rows}
    written = dict.fromkeys(map(memory_of, by_rows))
    read = {memory_of(a) for op in run for a in arrays_of(op) if a not in may_write(op)}
    if not totals.isdisjoint([*read, *written, *temporaries]):
        return None
    results = [buffer for buffer in written if buffer not in temporaries]
    buffers = {*results, *temporaries}
    across = {op.result for op in strides if _is_across_rows(op, buffers)}
    if (buffers and not _have_like_heights(buffers)) or any(_uses(op, across) for op in run):
        return None
    halos = dict.fromkeys(results, _Halo())
    rows: dict[Work, Rows] = {}
    for op in reversed(run):
        own = _rows_of(op, buffers, halos, across_rows.get(op))
        if own is None:
            return None
        rows = {op: own} | rows
    is_shallow = all(halo.high - halo.low <= _DEEPEST_HALO for halo in halos.values())
    if not ((results or totals) and is_shallow and all(halos[own] == _Halo() for own in results)):
        return None
    # A strip computes only the rows that are needed, but a check must see them all.
    heights = {*map(rows_in, buffers)} | {rows[op].count for op in across_rows}
    is_whole = len(heights) == 1 and len({*halos.values(), _Halo()}) == 1
    if not is_whole and any(op.region.find(mem.Note) for op in run):
        return None
    revisited = [own for own in _revisited(rows) if own in read and own not in temporaries]
    return Strips(rows, {own: halos.get(own, _Halo()) for own in temporaries}, results, revisited)


def written_by_rows(op: Work, is_reduced: bool) -> list[Value]:
    return written_on_the_way(op) if is_reduced and isinstance(op, seq.Dispatch) else may_write(op)


def may_be_large(buffer: Value) -> bool:
    """And it has rows, which `...` has not."""
    shape = buffer.shaped.shape
    size = product(shape).static
    is_large = size is None or size * buffer.element.size > STRIP_BYTES
    return is_large and not shape[0].lead


def row_axis(buffer: Value) -> int:
    """The first, unless that counts a few channels."""
    shape = buffer.shaped.shape
    return next((n for n, own in enumerate(shape) if not (is_short(own) or own == ONE)), 0)


def rows_in(buffer: Value) -> Extent:
    return buffer.shaped.shape[row_axis(buffer)]


def _is_across_rows(stride: seq.Stride, buffers: set[Value]) -> bool:
    """Of a view, any axis up to that of the rows may be it."""
    buffer = memory_of(stride.operands[0])
    return buffer in buffers and stride.axis <= row_axis(buffer)


def has_wide_rows(buffer: Value) -> bool:
    """It may be large, and is not merely a value for each row of something larger."""
    return may_be_large(buffer) and len(without_units(buffer.shaped.shape)) > 1


def rows_taken(op: Work, counts: Callable[[Value], bool] = has_wide_rows) -> dict[Value, int]:
    """For each buffer that counts, and that it goes through row by row, its own axis for that."""
    arrays = (own for own in arrays_of(op) if seq.access_to(own) != "position")
    entries = ((own, _row_at(own)) for own in arrays if counts(memory_of(own)))
    entries = (pair for pair in entries if not _is_column(pair[0]))
    return {
        memory_of(array): number
        for array, entry in entries
        if entry is not None
        for number in entry.axes()
        if (entry - axis(number)).static is not None
    }


def _is_column(array: Value) -> bool:
    """Whether it takes one element of each long row."""
    buffer, index = in_base(array, identity(array.shaped.shape))
    last = buffer.shaped.shape[-1]
    is_long = row_axis(buffer) < len(index) - 1 and not (is_short(last) or last == ONE)
    return is_long and not index[-1].axes()


def _reducing_rows(run: Sequence[Work], temporaries: Sequence[Value]) -> dict[Work, int]:
    """The dispatches that reduce the rows of what others take too, each with that axis."""
    is_flat = all(len(arrays_of(op)[0].shaped.shape) <= 1 for op in run)
    taken = {op: rows_taken(op, may_be_large if is_flat else has_wide_rows) for op in run}
    counts = Counter(buffer for own in taken.values() for buffer in own)
    found: dict[Work, int] = {}
    for op in (op for op in run if isinstance(op, seq.Dispatch) and has_subtotals(op)):
        shared = (n for own, n in taken[op].items() if counts[own] > 1 or own in temporaries)
        if (number := next(shared, None)) in op.reduced and number is not None:
            found[op] = number
    return found


def _revisited(rows: dict[Work, Rows]) -> list[Value]:
    counts = Counter(
        buffer
        for op, own in rows.items()
        for buffer, number in rows_taken(op).items()
        if number == own.axis
    )
    return [buffer for buffer, count in counts.items() if count > 1]


def _have_like_heights(buffers: Collection[Value]) -> bool:
    if not all(own.shaped.shape and not own.shaped.lead for own in buffers):
        return False
    first, *others = (if_large(rows_in(own)) for own in buffers)
    gaps = [(own - first).static for own in others]
    return all(gap is not None and abs(gap) <= _DEEPEST_HALO for gap in gaps)


def _uses(op: Work, strides: set[Value]) -> bool:
    """With a first stride, a gather or a procedure may move across rows."""
    if isinstance(op, matmul.OfBuffers):
        return any(_uses(epilogue, strides) for epilogue in op.region.find(seq.Dispatch))
    return not strides.isdisjoint(used_scalars(op))


def used_scalars(op: seq.Dispatch) -> list[Value]:
    used = {value for step in op.region.walk() for value in step.operands}
    pairs = zip(op.scalars, op.region.args[op.read_count :], strict=True)
    return [scalar for scalar, argument in pairs if argument in used]


def _rows_of(
    op: Work, buffers: set[Value], halos: dict[Value, _Halo], reduced: int | None
) -> Rows | None:
    """It widens the halos of its buffers. Those of the later dispatches are there already."""
    entries = {own: _row_at(own) for own in arrays_of(op) if memory_of(own) in buffers}
    if reduced is None:
        rows = _rows_written(op, entries, buffers, halos)
    else:
        count = arrays_of(op)[0].shaped.shape[reduced]
        rows = Rows(reduced, ZERO, count, _Halo(), is_reduced=True)
        # A row of a halo would count twice.
        for array in written_by_rows(op, is_reduced=True):
            if entries[array] != axis(reduced) or halos.get(memory_of(array), _Halo()) != _Halo():
                return None
    if rows is None:
        return None
    own = rows.first if rows.axis is None else rows.first + axis(rows.axis)
    for array, entry in entries.items():
        if entry is None or (entry - own).axes():
            return None
        buffer, shift = memory_of(array), bounds.of_extent(entry - own)
        if shift.magnitude > _DEEPEST_HALO:
            return None
        low, high = rows.halo.low + int(shift.low), rows.halo.high + int(shift.high)
        halos[buffer] = _Halo(low, high) | halos.get(buffer)
    return rows


def _rows_written(
    op: Work, entries: dict[Value, Extent | None], buffers: set[Value], halos: dict[Value, _Halo]
) -> Rows | None:
    written, *others = [entries[own] for own in may_write(op)] or [None]
    needed = [halos[own] for own in map(memory_of, may_write(op)) if own in halos]
    if written is None or not needed or any(other != written for other in others):
        return None
    number = min(written.axes(), default=None)
    if number is not None and written - written.origin() != axis(number):
        return None
    shared = None
    if isinstance(op, seq.Dispatch):
        if number in op.reduced:
            return None
    elif number is None or not _has_strips(op, shared := _factor_without(op, number), buffers):
        return None
    count = ONE if number is None else may_write(op)[0].shaped.shape[number]
    return Rows(number, written.origin(), count, reduce(_Halo.__or__, needed), shared)


def _factor_without(op: matmul.OfBuffers, number: int) -> Value | None:
    """The one that lacks this axis of the product."""
    left, right, result = op.operands
    return {1: left, 2: right}.get(len(result.shaped.shape) - number)


def _has_strips(op: matmul.OfBuffers, shared: Value | None, buffers: set[Value]) -> bool:
    """An epilogue lacks the axes of extent 1, so it would number the others in another way."""
    if op.region.body and ONE in op.operands[2].shaped.shape:
        return False
    if shared is None:
        return True
    is_apart = memory_of(shared) not in buffers and arrays_of(op).count(shared) == 1
    return is_apart and (matrix_bytes(shared).static or 0) <= LARGEST_SHARED_FACTOR


def matrix_bytes(factor: Value) -> Extent:
    return product(factor.shaped.shape[-2:]) * factor.element.size


def _row_at(array: Value) -> Extent | None:
    """The row's entry of its index into its buffer, if that shares no axis with the others."""
    base, index = in_base(array, identity(array.shaped.shape))
    buffer = base.op.operands[0] if isinstance(base.op, seq.Addresses) else base
    if buffer is not memory_of(array):
        return None
    others = list(index)
    row = others.pop(row_axis(buffer))
    return row if all(row.axes().isdisjoint(entry.axes()) for entry in others) else None
