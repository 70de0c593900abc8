"""Takes a run of dispatches and products through a strip of rows at a time, with small temporaries.

A row is a position along the first long axis of the buffers that the run writes. Where a dispatch
reads a temporary's neighbouring rows, each strip computes that halo for itself: overlapped tiling.
The sizes are the same on every machine, since the order of a sum may depend on the count of rows.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce

from kernelkiln.compose import bounds
from kernelkiln.dialects import matmul, mem, scf, seq, shape
from kernelkiln.dialects.num import Num, ceil_div, i64, larger, select, smaller
from kernelkiln.ir.core import Op, Value, cursor, insert
from kernelkiln.ir.extent import (
    ONE,
    ZERO,
    Extent,
    Variable,
    axis,
    identity,
    if_large,
    product,
    without_units,
)
from kernelkiln.ir.types import MemRef
from kernelkiln.passes.aliases import memory_of
from kernelkiln.passes.buffers import view
from kernelkiln.passes.fusion_facts import is_short
from kernelkiln.passes.sequence.overlaps import in_base
from kernelkiln.passes.sequence.subtotals import Subtotals, has_subtotals, written_on_the_way

LARGE_BYTES = 4 << 20
"""Smaller temporaries have strips only if those are enough for the threads."""
_STRIP_BYTES = 256 << 10
SHARED_STRIPS = 8
_FEWEST_ROWS = 4
"""So many can go abreast."""
_LARGE_REVISITED, _LARGEST_STRIP = 16 << 20, 1 << 20
"""What is only read again needs no strips while the last cache holds it, and gains from none that
outgrow the second."""
ROWS_TOGETHER = 16
"""A strip has a multiple of so many, since a kernel may put a row in each lane. It also has so many
for each row of its halo."""
_DEEPEST_HALO = 32
_LARGEST_SHARED_FACTOR = 64 << 10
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
class _Rows:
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
    rows: dict[Work, _Rows]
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
    by_rows = [array for op in run for array in _written_by_rows(op, op in across_rows)]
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
    rows: dict[Work, _Rows] = {}
    for op in reversed(run):
        own = _rows_of(op, buffers, halos, across_rows.get(op))
        if own is None:
            return None
        rows = {op: own} | rows
    is_shallow = all(halo.high - halo.low <= _DEEPEST_HALO for halo in halos.values())
    if not ((results or totals) and is_shallow and all(halos[own] == _Halo() for own in results)):
        return None
    # A strip computes only the rows that are needed, but a check must see them all.
    heights = {*map(_rows_in, buffers)} | {rows[op].count for op in across_rows}
    is_whole = len(heights) == 1 and len({*halos.values(), _Halo()}) == 1
    if not is_whole and any(op.region.find(mem.Note) for op in run):
        return None
    revisited = [own for own in _revisited(rows) if own in read and own not in temporaries]
    return Strips(rows, {own: halos.get(own, _Halo()) for own in temporaries}, results, revisited)


def _written_by_rows(op: Work, is_reduced: bool) -> list[Value]:
    return written_on_the_way(op) if is_reduced and isinstance(op, seq.Dispatch) else may_write(op)


def may_be_large(buffer: Value) -> bool:
    """And it has rows, which `...` has not."""
    shape = buffer.shaped.shape
    size = product(shape).static
    is_large = size is None or size * buffer.element.size > _STRIP_BYTES
    return is_large and not shape[0].lead


def _row_axis(buffer: Value) -> int:
    """The first, unless that counts a few channels."""
    shape = buffer.shaped.shape
    return next((n for n, own in enumerate(shape) if not (is_short(own) or own == ONE)), 0)


def _rows_in(buffer: Value) -> Extent:
    return buffer.shaped.shape[_row_axis(buffer)]


def _is_across_rows(stride: seq.Stride, buffers: set[Value]) -> bool:
    """Of a view, any axis up to that of the rows may be it."""
    buffer = memory_of(stride.operands[0])
    return buffer in buffers and stride.axis <= _row_axis(buffer)


def has_wide_rows(buffer: Value) -> bool:
    """It may be large, and is not merely a value for each row of something larger."""
    return may_be_large(buffer) and len(without_units(buffer.shaped.shape)) > 1


def rows_taken(op: Work, counts: Callable[[Value], bool] = has_wide_rows) -> dict[Value, int]:
    """For each buffer that counts, and that it goes through row by row, its own axis for that."""
    arrays = (own for own in arrays_of(op) if seq.access_to(own) != "position")
    entries = ((own, _row_at(own)) for own in arrays if counts(memory_of(own)))
    return {
        memory_of(array): number
        for array, entry in entries
        if entry is not None
        for number in entry.axes()
        if (entry - axis(number)).static is not None
    }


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


def _revisited(rows: dict[Work, _Rows]) -> list[Value]:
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
    first, *others = (if_large(_rows_in(own)) for own in buffers)
    gaps = [(own - first).static for own in others]
    return all(gap is not None and abs(gap) <= _DEEPEST_HALO for gap in gaps)


def _uses(op: Work, strides: set[Value]) -> bool:
    """With a first stride, a gather or a procedure may move across rows."""
    if isinstance(op, matmul.OfBuffers):
        return any(_uses(epilogue, strides) for epilogue in op.region.find(seq.Dispatch))
    pairs = zip(op.scalars, op.region.args[op.read_count :], strict=True)
    inside = {argument for scalar, argument in pairs if scalar in strides}
    return bool(inside) and any(not inside.isdisjoint(each.operands) for each in op.region.walk())


def _rows_of(
    op: Work, buffers: set[Value], halos: dict[Value, _Halo], reduced: int | None
) -> _Rows | None:
    """It widens the halos of its buffers. Those of the later dispatches are there already."""
    entries = {own: _row_at(own) for own in arrays_of(op) if memory_of(own) in buffers}
    if reduced is None:
        rows = _rows_written(op, entries, buffers, halos)
    else:
        count = arrays_of(op)[0].shaped.shape[reduced]
        rows = _Rows(reduced, ZERO, count, _Halo(), is_reduced=True)
        # A row of a halo would count twice.
        for array in _written_by_rows(op, is_reduced=True):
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
) -> _Rows | None:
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
    return _Rows(number, written.origin(), count, reduce(_Halo.__or__, needed), shared)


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
    return is_apart and (_matrix_bytes(shared).static or 0) <= _LARGEST_SHARED_FACTOR


def _matrix_bytes(factor: Value) -> Extent:
    return product(factor.shaped.shape[-2:]) * factor.element.size


def _row_at(array: Value) -> Extent | None:
    """The row's entry of its index into its buffer, if that shares no axis with the others."""
    base, index = in_base(array, identity(array.shaped.shape))
    buffer = base.op.operands[0] if isinstance(base.op, seq.Addresses) else base
    if buffer is not memory_of(array):
        return None
    others = list(index)
    row = others.pop(_row_axis(buffer))
    return row if all(row.axes().isdisjoint(entry.axes()) for entry in others) else None


def derived_from(buffers: Collection[Value], ops: Sequence[Op]) -> list[Op]:
    """The views, addresses and strides among the ops."""
    values, found = set(buffers), []
    for op in ops:
        if op.pure and not values.isdisjoint(op.uses()):
            values.update(op.results)
            found.append(op)
    return found


def build_strips(
    strips: Strips, derived: Sequence[Op], numbers: Iterator[int], *, frees: bool = False
) -> None:
    """Each strip makes its own temporaries and `derived` ops."""
    reducing = [op for op, rows in strips.rows.items() if rows.is_reduced]
    heights = list(map(_rows_in, strips.results))
    total = reduce(larger, map(_number, heights + [strips.rows[op].count for op in reducing]))
    height = _height(strips, total)
    named_height = named(height, numbers)
    whole_bytes = _whole_bytes(strips)
    subtotals: dict[Work, Subtotals] = {
        op: Subtotals(op, named(ceil_div(total, larger(height, 1)), numbers))
        for op in reducing
        if isinstance(op, seq.Dispatch)
    }
    with each_strip(total, height) as top:
        named_top, small = named(top, numbers), {}
        for own, halo in strips.halos.items():
            type_ = _with_rows(own, named_height + (halo.high - halo.low))
            small[own] = seq.AllocHeap.build((), [type_]).result
        for op in (op for op in derived if not isinstance(op, seq.View)):
            copy = insert(op.clone(small))
            if isinstance(op, seq.Addresses):
                copy.result.type = _with_rows(op.result, _rows_in(copy.operands[0]))

        def part(array: Value, rows: _Rows, skipped: Extent, count: Extent) -> Value:
            space, index = list(array.shaped.shape), list(identity(array.shaped.shape))
            if rows.axis is not None:
                space[rows.axis], index[rows.axis] = count, axis(rows.axis) + skipped
            base, at = in_base(array, tuple(index))
            if halo := strips.halos.get(memory_of(array)):
                along = _row_axis(memory_of(array))
                at = (*at[:along], at[along] - named_top - halo.low, *at[along + 1 :])
            return view(small.get(base, base), tuple(space), at)

        for op, rows in strips.rows.items():
            first = _number(rows.first)
            start = larger(top + rows.halo.low - first, 0)
            count = larger(
                smaller(top + height + rows.halo.high - first, _number(rows.count)) - start, 0
            )
            is_plain = rows.first == ZERO and not rows.halo.low
            window = named_top if is_plain else named(start, numbers), named(count, numbers)
            parts = {
                own: part(own, rows, *window) for own in arrays_of(op) if own is not rows.shared
            }
            copy = op.clone(small | parts)
            if isinstance(copy, seq.Dispatch) and whole_bytes[op] != (ZERO, ZERO):
                copy.whole_bytes = whole_bytes[op]
            if rows.axis is None:
                with scf.when(count > 0):
                    insert(copy)
            elif isinstance(copy, seq.Dispatch) and op in subtotals:
                subtotals[op].leave(copy, named(top // height, numbers))
            else:
                insert(copy)
        for temporary in strips.halos if frees else ():
            seq.Dealloc.build([small[temporary]])
    cursor().ops[-1].attrs["over_blocks"] = True
    for each in subtotals.values():
        each.combine()


def _whole_bytes(strips: Strips) -> dict[Work, tuple[Extent, Extent]]:
    """What each moves to and from main memory, in all strips. The runtime sees only one."""
    read = {memory_of(a) for op in strips.rows for a in arrays_of(op) if a not in may_write(op)}
    unread, at_hand = set(strips.results) - read, {*strips.results, *strips.halos}
    found = {}
    for op, rows in strips.rows.items():
        written = list(map(memory_of, _written_by_rows(op, rows.is_reduced)))
        is_final = bool(written) and unread.issuperset(written)
        fetched = [own for own, n in rows_taken(op).items() if n == rows.axis and own not in at_hand]
        at_hand.update(fetched)
        found[op] = _bytes(fetched), _bytes(strips.results if is_final else ())
    return found


def _bytes(buffers: Collection[Value]) -> Extent:
    return sum((product(own.shaped.shape) * own.element.size for own in buffers), ZERO)


@contextmanager
def each_strip(total: Num, height: Num) -> Iterator[Num]:
    """A loop whose turns threads share. It gives a strip's first row."""
    with scf.loop(0, ceil_div(total, larger(height, 1))) as number:
        yield number * height
    cursor().ops[-1].attrs |= dict.fromkeys(("independent", "wants_threads", "over_strips"), True)


def named(number: Num, numbers: Iterator[int]) -> Extent:
    shape.bind(variable := Variable(next(numbers), may_be_negative=False), number.value)
    return Extent.of(variable)


def _height(strips: Strips, total: Num) -> Num:
    deepest = max((halo.high - halo.low for halo in strips.halos.values()), default=0)
    least = ROWS_TOGETHER * max(deepest, 1)
    alive = _row_bytes([*_most_alive(strips), *strips.revisited])
    height = larger(i64(_STRIP_BYTES) // alive & -ROWS_TOGETHER, least)
    is_due = total > i64(LARGE_BYTES) // _row_bytes(strips.halos)
    if strips.revisited:
        is_due |= (total > i64(_LARGE_REVISITED) // alive) & (alive * least <= _LARGEST_STRIP)
    share = total // SHARED_STRIPS
    share &= select(share < ROWS_TOGETHER, i64(-_FEWEST_ROWS), -ROWS_TOGETHER)
    is_shared = share >= _FEWEST_ROWS * max(2 * deepest, 1)
    is_shared &= total > i64(_STRIP_BYTES) // _row_bytes(strips.halos)
    is_due |= is_shared
    for shared in filter(None, (rows.shared for rows in strips.rows.values())):
        is_due &= _number(_matrix_bytes(shared)) <= _LARGEST_SHARED_FACTOR
    return select(is_due, smaller(height, select(is_shared, share, total)), total)


def _row_bytes(buffers: Collection[Value]) -> Num:
    sizes = (product(_with_rows(own, ONE).shape) * own.element.size for own in buffers)
    return larger(_number(sum(sizes, ZERO)), 1)


def _most_alive(strips: Strips) -> list[Value]:
    """Of the temporaries, at one time. The others take their memory in turn."""
    places: dict[Value, list[int]] = {own: [] for own in strips.halos}
    for place, op in enumerate(strips.rows):
        for buffer in places.keys() & map(memory_of, arrays_of(op)):
            places[buffer].append(place)
    alive = (
        [own for own, at in places.items() if at and at[0] <= place <= at[-1]]
        for place in range(len(strips.rows))
    )
    return max(alive, key=len)


def _number(extent: Extent) -> Num:
    return Num(shape.extent_value(extent))


def _with_rows(buffer: Value, rows: Extent) -> MemRef:
    shape, along = buffer.shaped.shape, _row_axis(buffer)
    return MemRef((*shape[:along], rows, *shape[along + 1 :]), buffer.element)
