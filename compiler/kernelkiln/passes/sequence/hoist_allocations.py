"""Allocate once, before a loop, the temporaries that have one size in all its turns.

    scf.for %i = %start to %stop step %c1 {
      %t = seq.alloc_heap : memref<?xf64, #kk.shape<n>>
      ...
      seq.dealloc %t
becomes
    shape.bind <n if %start < %stop, else 0> {to = $size0}
    %memory = seq.alloc_heap : memref<?xf64, #kk.shape<$size0>>
    %t = seq.view %memory : memref<?xf64, #kk.shape<n>>
    scf.for %i = %start to %stop step %c1 { ... }
    seq.dealloc %memory

A loop of no turns must not run out of memory. That needs no test if it uses an array as large.
The turns of a loop that may get vectors keep their own temporaries until that has been decided.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

from kernelkiln.dialects import builtin, scf, seq, shape
from kernelkiln.dialects.num import Num, select
from kernelkiln.ir.core import Op, Region, Value, building, insert
from kernelkiln.ir.extent import Call, Extent, Variable, identity
from kernelkiln.ir.rewriter import substitute
from kernelkiln.ir.types import MemRef
from kernelkiln.passes.aliases import arrays_in, base_of
from kernelkiln.passes.buffers import is_small, view
from kernelkiln.passes.effects import host_ops
from kernelkiln.passes.variables import variables_in


def hoist_allocations(module: builtin.Module) -> None:
    for function in module.functions:
        hoist_in(function)


def hoist_in(function: builtin.Func) -> None:
    binds = (op for op in host_ops(function.region) if isinstance(op, shape.Bind))
    unused = count(1 + max((op.variable.number for op in binds), default=-1))
    _hoist_within(function.region, unused)


def _hoist_within(region: Region, unused: Iterator[int]) -> None:
    ops, region.ops = region.ops, []
    with building(region) as cursor:
        for op in ops:
            cursor.location = op.location
            for inner in () if op.isolated else op.regions:
                _hoist_within(inner, unused)
            is_in_order = isinstance(op, scf.For | scf.While) and not op.attrs.get("may_redo")
            hoisted = _hoist_from(op, unused) if is_in_order else []
            insert(op)
            for buffer in hoisted:
                seq.Dealloc.build([buffer])


def _hoist_from(loop: Op, unused: Iterator[int]) -> list[Value]:
    body = loop.regions[-1]
    bound = {op.variable for op in body.ops if isinstance(op, shape.Bind)}
    freed = {op.operands[0]: op for op in body.ops if isinstance(op, seq.Dealloc)}
    candidates = [buffer for buffer in freed if _is_invariant(buffer, bound)]
    around = [base_of(array) for array in arrays_in(loop.uses())] if candidates else []
    hoisted: dict[Value, Value] = {}
    for buffer in candidates:
        if any(_is_no_larger(buffer, array) for array in around):
            hoisted[buffer] = seq.AllocHeap.build((), [buffer.type]).result
        elif isinstance(loop, scf.For) and not buffer.shaped.lead:
            has_turns = Num(loop.operands[0]) < Num(loop.operands[1])
            hoisted[buffer] = _allocate_if(has_turns, buffer, Variable(next(unused)))
    if hoisted:
        gone = {op for buffer in hoisted for op in (buffer.op, freed[buffer])}
        body.ops = [op for op in body.ops if op not in gone]
        substitute(loop, hoisted)
    return [base_of(array) for array in hoisted.values()]


def _is_invariant(buffer: Value, bound: set[Variable]) -> bool:
    extents = buffer.shaped.shape
    if is_small(buffer):
        return False
    return all(e.never_negative for e in extents) and bound.isdisjoint(variables_in(extents))


def _is_no_larger(buffer: Value, array: Value) -> bool:
    own, other = buffer.shaped.shape, array.shaped.shape
    return len(own) == len(other) and all(map(_at_most, own, other))


def _at_most(small: Extent, large: Extent) -> bool:
    """Also for a slice, such as max(0, n - 2) of n."""
    match small.atom:
        case Call("max", left, right):
            return _at_most(left, large) and _at_most(right, large)
        case Call("min", left, right):
            return _at_most(left, large) or _at_most(right, large)
    return (large - small).never_negative


def _allocate_if(is_needed: Num, like: Value, rows: Variable) -> Value:
    first, *rest = extents = like.shaped.shape
    shape.bind(rows, select(is_needed, Num(shape.extent_value(first)), 0).value)
    memory = seq.AllocHeap.build((), [MemRef((Extent.of(rows), *rest), like.element)]).result
    return view(memory, extents, identity(extents))
