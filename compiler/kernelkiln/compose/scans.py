"""Scans, and folds that keep their order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from kernelkiln.compose.procedures import (
    Combine,
    Cursor,
    apart,
    by_device,
    procedure,
    reaches,
    read,
    write,
)
from kernelkiln.compose.teams import scans as in_teams
from kernelkiln.dialects import arith, hlo, scf
from kernelkiln.dialects.num import Num, i64, nums, smaller, values
from kernelkiln.dialects.shape import ExtentOf, extent_value
from kernelkiln.ir.core import Region, Value, types_of
from kernelkiln.ir.extent import (
    ONE,
    ZERO,
    Extent,
    Shape,
    axis,
    call,
    identity,
    product,
    without_units,
)

_SHORTEST_BLOCK, _MOST_BLOCKS = 500, 1024
_BLOCK = 128
_SHORTEST_FOR_A_TEAM = 65
_COALESCED_COLUMNS, _BUSY_COLUMNS = 32, 1 << 14
"""With a thread for each of so many, a GPU's memory is kept busy."""


def scan(
    operands: Sequence[Value],
    along: int,
    combine: Combine,
    *,
    reverse: bool = False,
    associative: bool = True,
) -> list[Value]:
    """Each element combined with all that come before it."""
    shape = operands[0].shaped.shape
    if reverse:
        back = [size - 1 - axis(n) if n == along else axis(n) for n, size in enumerate(shape)]
        reversed_ = [hlo.view(operand, shape, back) for operand in operands]
        totals = scan(reversed_, along, combine, associative=associative)
        return [hlo.view(total, shape, back) for total in totals]
    if shape[along] == ONE:
        return list(operands)
    on_gpu = partial(_scan_on_gpu if associative else _scan_rows, operands, along, combine)
    if len(without_units(shape)) > 1 and (combiner := _closed(operands, combine)):
        types = types_of(operands)
        return by_device(
            on_gpu, lambda: hlo.Scan.build(operands, types, [combiner], along=along).results
        )
    if not associative or reaches(shape[along], _SHORTEST_FOR_A_TEAM) == ZERO:
        return on_gpu()
    return by_device(on_gpu, partial(_scan_by_threads, operands, along, combine))


def _closed(operands: Sequence[Value], combine: Combine) -> Region | None:
    """The combiner, unless it uses the host's scalars or extents."""
    region = hlo.combiner([operand.element for operand in operands], combine)
    return None if region.free_values() or region.find(ExtentOf) else region


def _scan_on_gpu(operands: Sequence[Value], along: int, combine: Combine) -> list[Value]:
    shape = operands[0].shaped.shape
    has_teams = reaches(shape[along], _SHORTEST_FOR_A_TEAM)
    if later := shape[along + 1 :]:
        has_teams *= ONE - reaches(product(later), _COALESCED_COLUMNS) * reaches(
            product(hlo.without_axes(shape, [along])), _BUSY_COLUMNS
        )
    if has_teams == ZERO or not in_teams.run_length(operands):
        return _scan_by_threads(operands, along, combine)
    if has_teams.static:
        into = _empty_like(operands, shape)
    else:
        into = _scan_rows(operands, along, combine, (ONE - has_teams,))
    return in_teams.scan_into(into, operands, along, combine, has_teams)


def _scan_by_threads(operands: Sequence[Value], along: int, combine: Combine) -> list[Value]:
    """Each takes a row, or a block of the only row."""
    shape = operands[0].shaped.shape
    blocks = call("floordiv", shape[along] - 1, Extent.of(_SHORTEST_BLOCK))
    if len(shape) == 1 and (blocks.static is None or blocks.static > 1):
        return _scan_in_blocks(operands, blocks, combine)
    return _scan_rows(operands, along, combine)


def _scan_rows(
    operands: Sequence[Value], along: int, combine: Combine, times: Shape = ()
) -> list[Value]:
    """Each row from its start to its end. `times` may switch that off."""
    shape = operands[0].shaped.shape
    space, index = apart(shape, [along])

    def body(cursors: list[Cursor]) -> None:
        into, rows = cursors[: len(operands)], cursors[len(operands) :]
        length = Num(extent_value(shape[along]))
        with scf.when(length > 0):
            first = write(into, along, i64(0), read(rows, along, i64(0)))
            _accumulate(first, rows, into, along, (i64(1), length), combine)

    arrays = [(array, index) for array in (*_empty_like(operands, shape), *operands)]
    return procedure((*space, *times), arrays, len(operands), body, shape[along])


def fold(first: Value, operands: Sequence[Value], along: int, combine: Combine) -> Value:
    """`first`, which lacks that axis, combined with the operands' elements along it, in order."""
    shape = operands[0].shaped.shape
    space, index = apart(shape, [along])

    def body(cursors: list[Cursor]) -> None:
        into, start, *rows = cursors
        bounds = i64(0), Num(extent_value(shape[along]))
        into.write(*_accumulate([start.read()], rows, [], along, bounds, combine))

    arrays = [(own, list(identity(space))) for own in (hlo.empty(space, first.element), first)]
    return procedure(space, arrays + [(x, index) for x in operands], 1, body, shape[along] + 1)[0]


def fold_segments(
    x: Value, along: int, starts: Num, stops: Num, combine: Combine, *, in_blocks: bool = False
) -> Value:
    """The kth element along the axis combines those of `x` from `starts[k]` up to `stops[k]`.

    It is undefined if none of those is in range. A sum `in_blocks` loses fewer digits.
    """
    shape, (count,) = x.shaped.shape, starts.value.shaped.shape
    space = (*shape[:along], count, *shape[along + 1 :])

    def body(cursors: list[Cursor]) -> None:
        into, row, low, high = cursors
        start, stop = low.read(), smaller(high.read(), Num(extent_value(shape[along])))

        def run(first: Num, last: Num) -> list[Num]:
            return _accumulate(
                read([row], along, first), [row], [], along, (first + 1, last), combine
            )

        def block(first: Num, totals: list[Num]) -> list[Num]:
            return nums(combine(values(totals), values(run(first, smaller(first + _BLOCK, stop)))))

        with scf.when((start >= 0) & (start < stop)):
            if in_blocks and x.element.kind in "fc":
                into.write(*scf.fold(start + 1, stop, _BLOCK, read([row], along, start), block))
            else:
                into.write(*run(start, stop))

    index = [ZERO if n == along else at for n, at in enumerate(identity(shape))]
    arrays = [(hlo.empty(space, x.element), list(identity(space))), (x, index)]
    arrays += [(bounds.value, [axis(along)]) for bounds in (starts, stops)]
    return procedure(space, arrays, 1, body, call("floordiv", shape[along], count) + 1)[0]


def _scan_in_blocks(operands: Sequence[Value], blocks: Extent, combine: Combine) -> list[Value]:
    """One long row, as a few first elements and then blocks of one size, which run side by side.

    The blocks are added up; then the first elements and those sums are scanned; then each block is.
    A block ends on just the total that the next begins from, so rounding cannot make a sum fall.
    """
    (length,) = shape = operands[0].shaped.shape
    count = len(operands)
    blocks = call("min", call("max", blocks, ZERO), Extent.of(_MOST_BLOCKS))
    size = call("floordiv", length - 1, blocks)
    head = length - blocks * size

    def add_up(cursors: list[Cursor]) -> None:
        sums, rows = cursors[:count], cursors[count:]
        bounds = i64(1), Num(extent_value(size))
        write(sums, 0, i64(0), _accumulate(read(rows, 0, i64(0)), rows, [], 0, bounds, combine))

    def carry(cursors: list[Cursor]) -> None:
        into, sums, rows = cursors[:count], cursors[count:-count], cursors[-count:]

        def exchange(place: Num, totals: list[Num]) -> list[Num]:
            own = read(sums, 0, place)
            return nums(combine(values(write(sums, 0, place, totals)), values(own)))

        with scf.when(Num(extent_value(length)) > 0):
            first = write(into, 0, i64(0), read(rows, 0, i64(0)))
            totals = _accumulate(first, rows, into, 0, (i64(1), Num(extent_value(head))), combine)
            scf.fold(0, Num(extent_value(blocks)), 1, totals, exchange)

    def finish(cursors: list[Cursor]) -> None:
        into, before, rows = cursors[:count], cursors[count:-count], cursors[-count:]
        begun = values(read(before, 0, i64(0)))

        def step(place: Num, totals: list[Num]) -> list[Num]:
            totals = nums(combine(values(totals), values(read(rows, 0, place))))
            write(into, 0, place, nums(combine(begun, values(totals))))
            return totals

        first = read(rows, 0, i64(0))
        write(into, 0, i64(0), nums(combine(begun, values(first))))
        scf.fold(1, Num(extent_value(size)), 1, first, step)

    def widening(body: Callable[[list[Cursor]], None]) -> Callable[[list[Cursor]], None]:
        def run(cursors: list[Cursor]) -> None:
            pairs = zip(cursors[-count:], operands, strict=True)
            body(cursors[:-count] + [replace(row, read_as=own.element) for row, own in pairs])

        return run

    def at(arrays: Sequence[Value], place: Extent) -> list[tuple[Value, list[Extent]]]:
        return [(array, [place]) for array in arrays]

    block, start = axis(0), head + axis(0) * size
    # Truths and small integers are summed as i64, but need not be stored so.
    sources = [arith.before_widening(x) if x.element.kind in "iu" else x for x in operands]
    arrays = at(_empty_like(operands, (blocks,)), block) + at(sources, start)
    sums = procedure((blocks,), arrays, count, widening(add_up), size)
    arrays = at([*_empty_like(operands, shape), *sums, *sources], ZERO)
    begun = procedure((), arrays, 2 * count, widening(carry), head + blocks)
    arrays = at(begun[:count], start) + at(begun[count:], block) + at(sources, start)
    return procedure((blocks,), arrays, count, widening(finish), size)


def _accumulate(
    first: list[Num],
    rows: Sequence[Cursor],
    into: Sequence[Cursor],
    along: int,
    bounds: tuple[Num, Num],
    combine: Combine,
) -> list[Num]:
    def step(place: Num, totals: list[Num]) -> list[Num]:
        totals = nums(combine(values(totals), values(read(rows, along, place))))
        return write(into, along, place, totals) if into else totals

    return scf.fold(*bounds, 1, first, step)


def _empty_like(tensors: Sequence[Value], shape: Shape) -> list[Value]:
    return [hlo.empty(shape, tensor.element) for tensor in tensors]
