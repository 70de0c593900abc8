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

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import takewhile

from kernelkiln.dialects import arith, builtin, scf, seq, shape
from kernelkiln.dialects.num import Num, ceil_div, i64, larger, select, smaller
from kernelkiln.ir.core import Op, Region, Value, building, cursor, insert
from kernelkiln.ir.extent import ZERO, Extent, Shape, axis, identity
from kernelkiln.ir.rewriter import convert_partially, remove_dead_ops
from kernelkiln.ir.types import MemRef
from kernelkiln.passes.aliases import Aliases, memory_of
from kernelkiln.passes.buffers import allocate, copy, view
from kernelkiln.passes.devices import copy_for_each_device
from kernelkiln.passes.effects import host_ops
from kernelkiln.passes.sequence.overlaps import in_base
from kernelkiln.passes.sequence.strips.building import (
    ROWS_TOGETHER,
    bytes_of,
    derived_from,
    each_strip,
    named,
)
from kernelkiln.passes.sequence.strips.loop_rows import (
    ALLOCATIONS,
    MOST_STRIPS,
    Rows,
    Span,
    have_borders,
)
from kernelkiln.passes.variables import unused_numbers

_MOST_BYTES, _MOST_INLINED = 128 << 10, 32 << 10
"""That a turn touches in a strip. Flat dispatches are inlined, and so cost nothing to start."""
_BYTES_PER_ARRAY = 3 << 10
"""Or so many for each array of a dispatch, which takes that much longer to start."""
_FEWEST_BYTES, _FEWEST_INLINED = 16 << 10, 4 << 10
"""With fewer, starting the dispatches would take most of the time."""
_FEWEST_CUT, _MOST_CUT = 64 << 10, 256 << 10
"""The same for a turn that rolls or pads, and so has a dispatch for each stretch."""
_COSTLIEST_NEIGHBOUR = 12
"""A light dispatch beside a loop, such as one that clears its state, joins its strips."""


def strip_loops(module: builtin.Module) -> None:
    if module.targets.cpus:
        copy_for_each_device(module, lambda function: bool(_find(function)))
    for function in (function for function in module.functions if function.device == "cpu"):
        numbers, region = unused_numbers(function), function.region
        for span, rows in _find(function):
            stripped, last = Region(), region.ops.index(span.work[-1])
            earlier = [op for op in region.ops[: last + 1] if op not in span.ops]
            with building(stripped, span.work[-1].location):
                _strip(span, rows, earlier, numbers)
            region.ops = [*earlier, *stripped.ops, *region.ops[last + 1 :]]
        remove_dead_ops(region)


def _find(function: builtin.Func) -> list[tuple[Span, Rows]]:
    """Each loop that gains, with the neighbours that can share its strips."""
    if not any(map(_has_turns, function.region.ops)):
        return []
    used = {value for op in host_ops(function.region) for value in op.operands}
    work = [op for op in function.region.body if not (op.pure or isinstance(op, ALLOCATIONS))]
    span_of = partial(Span, function.region, Aliases(function.region))
    found, free = [], 0

    def may_join(op: Op) -> bool:
        if isinstance(op, seq.Dispatch):
            return op.recurs or sum(map(arith.cost_of, op.region.body)) <= _COSTLIEST_NEIGHBOUR
        return isinstance(op, scf.For) and used.isdisjoint(op.results)

    for place, op in enumerate(work):
        if place < free or not (_has_turns(op) and may_join(op)):
            continue
        if not (rows := (span := span_of([op])).rows()):
            continue
        for side in work[free:place][::-1], work[place + 1 :]:
            for other in takewhile(may_join, side):
                wider = span_of(sorted([other, *span.work], key=work.index))
                if not (span.shares_with(other) and (own := wider.along(rows.count))):
                    break
                span, rows = wider, own
        if not (isinstance(op, scf.For) or span.passes_on_rows()):
            continue
        found.append((span, rows))
        free = work.index(span.work[-1]) + 1
    return found


def _has_turns(op: Op) -> bool:
    return isinstance(op, scf.For) or (isinstance(op, seq.Dispatch) and op.recurs)


def _again(ops: list[Op], copies: dict[Value, Value]) -> None:
    for op in ops:
        insert(op.clone(copies))


def _strip(span: Span, rows: Rows, earlier: list[Op], numbers: Iterator[int]) -> None:
    """Nothing uses the results of its ops."""
    ops, states = span.ops, span.states(rows)
    begun = [own for own in states if not span.fills_first(own)]
    total, row_bytes = (Num(shape.extent_value(own)) for own in (rows.count, rows.bytes))
    turns = span.turns
    is_flat = all(len(op.arrays[0].shaped.shape) == 1 for op in turns)
    fewest = _FEWEST_INLINED if is_flat else _FEWEST_BYTES
    most = _MOST_INLINED if is_flat or all(op.recurs for op in turns) else _MOST_BYTES
    most = max(most, *(_BYTES_PER_ARRAY * len(op.arrays) for op in turns))
    if has_borders := have_borders(turns):
        fewest, most = _FEWEST_CUT, _MOST_CUT
    height = _height(total, larger(row_bytes, 1), fewest, most)

    def in_strips() -> None:
        with each_strip(total, height) as top:
            window = named(top, numbers), named(smaller(total - top, height), numbers)
            copies = {own: allocate(own) for own in states}
            for own in begun:
                copy(own, copies[own])
            _again([*derived_from(states, earlier), *ops], copies)
            for own in states:
                copy(copies[own], own)
                cursor().ops[-1].attrs["whole_bytes"] = ZERO, bytes_of(states)
        first, last = ([rows.dimensions[own] for own in each] for each in (begun, states))
        loop = cursor().ops[-1]
        _narrow(loop, replace(rows, axes=first + rows.axes + last), copies, *window)
        loop.attrs["has_light_turns"] = True
        # As loops of loads, rolls and pads would not be cut at their borders.
        if has_borders:
            loop.attrs["over_blocks"] = True

    scf.either(height > 0, in_strips, partial(_again, ops, {}))


def _height(total: Num, row_bytes: Num, fewest_bytes: int, most_bytes: int) -> Num:
    """Of a strip, or 0 for none. Few will do only where a whole turn would get no threads."""
    fitting = larger(i64(most_bytes) // row_bytes, ROWS_TOGETHER)
    height = smaller(fitting, total // MOST_STRIPS) & -ROWS_TOGETHER
    most, fewer = total * row_bytes // fewest_bytes, i64(0)
    for count in (2, 4, 8):
        is_due = (most >= count) & (most < 2 * MOST_STRIPS) & (total >= count * ROWS_TOGETHER)
        fewer = select(is_due, ceil_div(total, count * ROWS_TOGETHER) * ROWS_TOGETHER, fewer)
    return select(height * row_bytes >= fewest_bytes, height, fewer)


def _narrow(loop: Op, rows: Rows, copies: dict[Value, Value], top: Extent, count: Extent) -> None:
    """What is allocated inside has only the strip's rows."""
    small = {copies[own]: number for own, number in rows.dimensions.items() if own in copies}
    axes = dict(zip(loop.region.find(seq.Dispatch), rows.axes, strict=True))

    def part(array: Value, number: int) -> Value:
        space = _with(array.shaped.shape, number, count)
        row = axis(number) + (ZERO if memory_of(array) in small else top)
        base, at = in_base(array, _with(identity(array.shaped.shape), number, row))
        return view(base, space, at)

    def narrowed(op: seq.Dispatch) -> list[Value] | None:
        if (number := axes.pop(op, None)) is None:
            return None
        insert(op.clone({array: part(array, number) for array in op.arrays}))
        return []

    for buffer, number in small.items():
        buffer.type = MemRef(_with(buffer.shaped.shape, number, count), buffer.element)
    for op in loop.region.find(seq.Addresses):
        op.result.type = MemRef(op.operands[0].shaped.shape, op.result.element)
    convert_partially(loop, {seq.Dispatch: narrowed})


def _with(extents: Shape, number: int, extent: Extent) -> Shape:
    return (*extents[:number], extent, *extents[number + 1 :])
