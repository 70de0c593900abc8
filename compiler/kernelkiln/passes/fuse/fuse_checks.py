"""On the CPU, have the checks of indices ride in the loops that use those indices.

    hlo.check <the extremes of %i are out of range> {indexes = n}
    %y = mem.gather <at %i>
becomes
    %flag = mem.flag
    %noted = mem.note %i, <-n>, <n - 1>, %flag
    %y = mem.gather <at %noted>
    hlo.check <mem.read_flag %flag>

A gather guards itself, so the error can wait. But every index must be visited, or a bad one could
go unseen. Only the last checks of a function can move, since errors keep their order.
"""

from __future__ import annotations

import math
from collections import defaultdict
from itertools import product, repeat

import numpy as np

from kernelkiln.diagnostics import CompileError
from kernelkiln.dialects import arith, builtin, hlo, mem, shape
from kernelkiln.dialects.num import Num, larger, smaller, values
from kernelkiln.ir.core import Op, Region, Value, building, insert
from kernelkiln.ir.extent import Axis, Extent, Shape, axis, never_meet
from kernelkiln.ir.rewriter import merge_duplicates, remove_dead_ops, substitute
from kernelkiln.ir.types import I64
from kernelkiln.passes.aliases import STRUCTURED
from kernelkiln.passes.effects import is_imperative
from kernelkiln.passes.fusion_facts import MOST_STACKED, can_fuse, is_short, tensors_in

Point = tuple[int, ...]
"""A position along each short axis of a tensor. It stands for all those along the others."""

_MOST_POINTS = 256
_STORED = (hlo.Addresses, hlo.Constant, hlo.Empty, hlo.Positions, hlo.Reshape, hlo.Weight)


def fuse_checks(module: builtin.Module) -> None:
    for function in module.functions:
        is_straight = not any(isinstance(op, STRUCTURED) for op in function.region.ops)
        has_arrays = any(op.name.startswith("memref.") for op in function.region.ops)
        if function.device == "cpu" and is_straight and not has_arrays:
            _fuse(function.region, keeps_asserts=is_imperative(function))


def _fuse(region: Region, *, keeps_asserts: bool) -> None:
    """Unless it `keeps_asserts` in their places, they will come before every check."""
    last: list[hlo.Check] = []
    for op in region.ops:
        if isinstance(op, hlo.Check):
            last = [*last, op] if op.indexes is not None else []
        elif keeps_asserts and isinstance(op, shape.Assert | shape.Bind):
            last = []
    if not last:
        return
    visited, settled = _visited(region), _settled(region)
    riding: dict[hlo.Check, Value] = {}
    for check in reversed(last):
        indices = _indices_of(check)
        if not (indices in settled and _is_whole(indices, visited[indices])):
            break
        riding = {check: indices} | riding
    if riding:
        _move(region, riding)


def _indices_of(check: hlo.Check) -> Value:
    """What the nearest reduction behind its condition takes."""
    behind = [check.operands[0]]
    for value in behind:
        if isinstance(value.op, hlo.Reduce):
            return value.op.operands[0]
        behind += value.op.operands if isinstance(value.op, arith.Elementwise) else ()
    raise CompileError("'hlo.check' has no reduction of indices behind it", check.location)


def _settled(region: Region) -> set[Value]:
    """The tensors that wait for no reduction. A schedule may compute on unfinished totals."""
    settled = set(tensors_in(region.args))
    for op in region.body:
        is_stored = isinstance(op, _STORED)
        is_plain = isinstance(op, hlo.Update) or (can_fuse(op) and not isinstance(op, hlo.Reduce))
        if is_stored or (is_plain and settled.issuperset(tensors_in(op.operands))):
            settled.update(op.results)
    return settled


def _points(extents: Shape) -> list[Point]:
    """None at all if they are too many to follow."""
    counts = [extent.static or 0 for extent in extents if is_short(extent)]
    return list(product(*map(range, counts))) if math.prod(counts) <= _MOST_POINTS else []


def _is_whole(tensor: Value, points: set[Point]) -> bool:
    return bool(points) and points == set(_points(tensor.shaped.shape))


def _visited(region: Region) -> dict[Value, set[Point]]:
    """What must be computed of each tensor, for the function's results or to be in memory."""
    visited: dict[Value, set[Point]] = defaultdict(set)
    for result in tensors_in(region.yielded):
        visited[result].update(_points(result.shaped.shape))
    kept = set(region.yielded)
    for op in reversed(region.body):
        points = visited[op.results[0]] if op.results else set()
        is_kept = not op.results or any(own in kept or visited[own] for own in op.results)
        kept.update(own for own in op.uses() if is_kept and not _may_drop(op, own))
        for operand in tensors_in(op.operands):
            is_computed = isinstance(operand.op, arith.Elementwise | mem.Gather)
            if is_kept and is_computed and _has_stored(op):
                visited[operand].update(_points(operand.shaped.shape))
            elif points:
                visited[operand].update(_needed(op, operand, points))
    return visited


def _has_stored(op: Op) -> bool:
    """Whether its operands are sure to be whole in memory.

    The gathers from a table may yet turn into views, if their places along a static axis are fixed.
    """
    if isinstance(op, hlo.Addresses):
        return all((extent.static or 0) < 2 for extent in op.result.shaped.shape)
    return isinstance(op, hlo.Procedure)


def _needed(op: Op, operand: Value, points: set[Point]) -> set[Point]:
    if isinstance(op, arith.Elementwise | mem.Gather):
        return set() if _becomes_a_part(op, operand) else points
    if isinstance(op, hlo.View):
        return _through_view(op, points)
    is_reduction = isinstance(op, hlo.Combining) and len(op.results) == 1
    is_update = isinstance(op, hlo.Update) and (operand is op.operands[1] or _keeps_earlier(op))
    is_needed = _is_whole(op.results[0], points) and (is_reduction or is_update)
    return set(_points(operand.shaped.shape)) if is_needed else set()


def _may_drop(op: Op, operand: Value) -> bool:
    """Whether some source of the operand may be unused, once channels and parts are split."""
    if isinstance(op, hlo.View | hlo.Update):
        whole = op.operands[0]
        is_stored = whole.op is not None and _has_stored(whole.op)
        return not is_stored and any(map(is_short, whole.shaped.shape))
    return _becomes_a_part(op, operand)


def _becomes_a_part(op: Op, operand: Value) -> bool:
    """Of a complex number, whose other part may be all that is used."""
    is_complex = isinstance(op, arith.Elementwise) and op.results[0].element.kind == "c"
    return is_complex and operand.element.kind != "c"


def _keeps_earlier(op: hlo.Update) -> bool:
    """Whether its base is a stack, of which it replaces no part."""
    shape, earlier = op.operands[1].shaped.shape, op.operands[0].op
    for _ in range(MOST_STACKED):
        if not isinstance(earlier, hlo.Update):
            return isinstance(earlier, hlo.Empty)
        is_apart = any(map(never_meet, op.index, earlier.index, repeat(shape)))
        if not (is_apart and earlier.operands[1].shaped.shape == shape):
            return False
        earlier = earlier.operands[0].op
    return False


def _through_view(op: hlo.View, points: set[Point]) -> set[Point]:
    own, result = op.operands[0].shaped.shape, op.result.shaped.shape
    long = [n for n, extent in enumerate(own) if not (is_short(extent) or extent.is_unit)]
    taken = [atom.number for n in long if isinstance(atom := op.index[n].atom, Axis)]
    if len(set(taken)) < len(long) or any(
        result[a] != own[n] for a, n in zip(taken, long, strict=True)
    ):
        return set()
    if not all(
        extent.static or extent.is_unit for n, extent in enumerate(result) if n not in taken
    ):
        return set()  # It may be empty where its operand is not.
    found: set[Point] = set()
    for point in points:
        fixed = iter(point)
        at = [Extent.of(next(fixed)) if is_short(e) else axis(n) for n, e in enumerate(result)]
        places = [e.at(at).static for e, size in zip(op.index, own, strict=True) if is_short(size)]
        if None not in places:
            found.add(tuple(place or 0 for place in places))
    return found


def _move(region: Region, riding: dict[hlo.Check, Value]) -> None:
    by_indices: dict[Value, dict[Extent | None, list[hlo.Check]]] = defaultdict(dict)
    for check, indices in riding.items():
        by_indices[indices].setdefault(check.indexes, []).append(check)
    *ops, terminator = region.ops
    region.ops = []
    flags: dict[hlo.Check, Value] = {}
    noted: dict[Value, Value] = {}
    with building(region) as cursor:
        for bounds in by_indices.values():
            flags |= {first: mem.Flag.build((), [I64]).result for first, *_ in bounds.values()}

        def note(defined: list[Value]) -> None:
            for indices in (value for value in defined if value in by_indices):
                for first, *_ in by_indices[indices].values():
                    cursor.location = first.location
                    noted[indices] = _noted(noted.get(indices, indices), first, flags[first])

        note(region.args)
        for op in (op for op in ops if op not in riding):
            insert(op)
            # An argument that was noted for a procedure would have to be copied.
            is_fused = can_fuse(op) or isinstance(op, hlo.Update)
            substitute(op, noted if is_fused else {v: own for v, own in noted.items() if v.op})
            note(op.results)
        for check in (check for check in riding if check in flags):
            cursor.location = check.location
            is_bad = mem.ReadFlag.build([flags[check]], [I64]).result
            hlo.Check.build([is_bad], status=check.status, message=check.message)
        substitute(insert(terminator), noted)
    remove_dead_ops(region)
    merge_duplicates(region)


def _noted(indices: Value, check: hlo.Check, flag: Value) -> Value:
    """The limits are taken to the indices' own type, whose lanes are narrow."""
    assert check.indexes is not None
    element, extents = indices.element, indices.shaped.shape
    room, length = np.iinfo(element.dtype), Num(shape.extent_value(check.indexes))

    last = smaller(length - 1, min(room.max, np.iinfo(np.int64).max))
    first = larger(-length, room.min) if element.kind == "i" else (last < 0).to(I64)
    limits = first.to(element), (last if element.kind == "i" else larger(last, 0)).to(element)
    splats = [hlo.splat(scalar, extents) for scalar in (*values(limits), flag)]
    return mem.Note.build([indices, *splats], [indices.type]).result
