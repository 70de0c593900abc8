"""Builds the loop over strips, each with small temporaries of its own.

The sizes are the same on every machine, since the order of a sum may depend on the count of rows.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce

from kernelkiln.dialects import scf, seq, shape
from kernelkiln.dialects.num import Num, ceil_div, i64, larger, select, smaller
from kernelkiln.ir.core import Op, Value, cursor, insert
from kernelkiln.ir.extent import (
    ONE,
    ZERO,
    Extent,
    Variable,
    axis,
    identity,
    product,
)
from kernelkiln.ir.types import MemRef
from kernelkiln.passes.aliases import memory_of
from kernelkiln.passes.buffers import view
from kernelkiln.passes.sequence.overlaps import in_base
from kernelkiln.passes.sequence.strips.runs import (
    LARGEST_SHARED_FACTOR,
    STRIP_BYTES,
    Rows,
    Strips,
    Work,
    arrays_of,
    matrix_bytes,
    may_write,
    row_axis,
    rows_in,
    rows_taken,
    written_by_rows,
)
from kernelkiln.passes.sequence.strips.subtotals import Subtotals

LARGE_BYTES = 4 << 20
"""Smaller temporaries have strips only if those are enough for the threads."""
SHARED_STRIPS = 8
_FEWEST_ROWS = 4
"""So many can go abreast."""
_LARGE_REVISITED, _LARGEST_STRIP = 16 << 20, 1 << 20
"""What is only read again needs no strips while the last cache holds it, and gains from none that
outgrow the second."""
_LARGEST_WITH_HALO = 4 << 20
ROWS_TOGETHER = 16
"""A strip has a multiple of so many, since a kernel may put a row in each lane. It also has so many
for each row of its halo."""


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
    heights = list(map(rows_in, strips.results))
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
                copy.result.type = _with_rows(op.result, rows_in(copy.operands[0]))

        def part(array: Value, rows: Rows, skipped: Extent, count: Extent) -> Value:
            space, index = list(array.shaped.shape), list(identity(array.shaped.shape))
            if rows.axis is not None:
                space[rows.axis], index[rows.axis] = count, axis(rows.axis) + skipped
            base, at = in_base(array, tuple(index))
            if halo := strips.halos.get(memory_of(array)):
                along = row_axis(memory_of(array))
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
        written = list(map(memory_of, written_by_rows(op, rows.is_reduced)))
        is_final = bool(written) and unread.issuperset(written)
        fetched = [
            own for own, n in rows_taken(op).items() if n == rows.axis and own not in at_hand
        ]
        at_hand.update(fetched)
        found[op] = bytes_of(fetched), bytes_of(strips.results if is_final else ())
    return found


def bytes_of(buffers: Collection[Value]) -> Extent:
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
    alive = _row_bytes([*_most_alive(strips), *strips.revisited])
    # Rows that are whole planes fill the lanes by themselves.
    fitting = i64(_LARGEST_WITH_HALO if deepest else _LARGEST_STRIP) // alive
    least = smaller(
        larger(fitting, max(_FEWEST_ROWS * deepest, 1)), ROWS_TOGETHER * max(deepest, 1)
    )
    height = larger(i64(STRIP_BYTES) // alive & -ROWS_TOGETHER, least)
    is_due = total > i64(LARGE_BYTES) // _row_bytes(strips.halos)
    if strips.revisited:
        is_due |= (total > i64(_LARGE_REVISITED) // alive) & (alive * least <= _LARGEST_STRIP)
    share = total // SHARED_STRIPS
    share &= select(share < ROWS_TOGETHER, i64(-_FEWEST_ROWS), -ROWS_TOGETHER)
    is_shared = share >= _FEWEST_ROWS * max(2 * deepest, 1)
    is_shared &= total > i64(STRIP_BYTES) // _row_bytes(strips.halos)
    is_due |= is_shared
    for shared in filter(None, (rows.shared for rows in strips.rows.values())):
        is_due &= _number(matrix_bytes(shared)) <= LARGEST_SHARED_FACTOR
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
    shape, along = buffer.shaped.shape, row_axis(buffer)
    return MemRef((*shape[:along], rows, *shape[along + 1 :]), buffer.element)
