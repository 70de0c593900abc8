"""Bring scalar loops into the one form that their analysis reads.

    shape.bind %k {to = $int0}
    %row = seq.view %a {index = [$int0, $0 + 1]}
    %x = memref.load %row, %j
becomes
    %x = memref.load %a, %k, <%j + 1>

Extents with variables become arithmetic likewise. An inner loop of a few turns is written out, and
an integer that grows by the same amount in every turn is computed from the counter.
"""

from __future__ import annotations

from kernelkiln.dialects import arith, builtin, memref, scf, seq, shape
from kernelkiln.dialects.num import Num, nums, values
from kernelkiln.ir.core import Op, Region, Value, building, inline, insert
from kernelkiln.ir.extent import Extent, Variable
from kernelkiln.ir.rewriter import substitute
from kernelkiln.ir.types import BOOL, I64
from kernelkiln.passes.loops.analysis.integers import Integers, first_at
from kernelkiln.passes.loops.analysis.nests import is_loop, is_scalar_code, looping_programs
from kernelkiln.passes.loops.folding import carries_scalars, tidy
from kernelkiln.passes.loops.guards import Entry
from kernelkiln.passes.loops.remarks import note
from kernelkiln.passes.variables import compute

_MOST_OPS = {4: 640, 9: 160}
"""A loop of at most so many turns is written out if that takes at most so many ops."""

_Bound = dict[Variable, Num]


def simplify_loops(module: builtin.Module) -> None:
    for function in looping_programs(module):
        _remove_variables(function.region, {}, {}, in_loop=False)
        tidy(function)
        if _unroll(module, function.region, {}, in_loop=False):
            tidy(function)
        if _replace_inductions(function.region):
            tidy(function)


def _remove_variables(
    region: Region, outer: _Bound, replaced: dict[Value, Value], *, in_loop: bool
) -> None:
    ops, region.ops, bound = region.ops, [], dict(outer)
    with building(region) as cursor:
        for op in ops:
            cursor.location = op.location
            op.operands = [replaced.get(value, value) for value in op.operands]
            if isinstance(op, shape.Bind):
                bound[op.variable] = Num(op.operands[0])
            elif isinstance(op, shape.ExtentOf) and (
                op.value.variables() or op.value.static is not None
            ):
                replaced[op.result] = _computed(op.value, bound).value
                continue
            elif isinstance(op, shape.Assert) and in_loop:
                is_bad = (_computed(op.value, bound) < 0).to(I64)
                seq.Check.build([is_bad.value], status=op.status, message=op.message)
                continue
            elif isinstance(op, memref.Access):
                _bypass_views(op, bound)
            for inner in () if op.isolated else op.regions:
                _remove_variables(inner, bound, replaced, in_loop=in_loop or is_loop(op))
            insert(op)


def _bypass_views(op: memref.Access, bound: _Bound) -> None:
    while isinstance(view := op.array.op, seq.View) and not view.operands[0].shaped.lead:
        indices = []
        for entry in view.index:
            index = _computed(entry.origin(), bound)
            for axis in sorted(entry.axes()):
                index += Num(op.indices[axis]) * _computed(entry.step(axis), bound)
            indices.append(index.value)
        op.operands[isinstance(op, memref.Store) :] = [view.operands[0], *indices]


def _computed(extent: Extent, bound: _Bound) -> Num:
    return compute(extent, bound, lambda rest: Num(shape.extent_value(rest)))


def _unroll(
    module: builtin.Module, region: Region, replaced: dict[Value, Value], *, in_loop: bool
) -> bool:
    ops, region.ops, has_unrolled = region.ops, [], False
    with building(region) as cursor:
        for op in ops:
            cursor.location = op.location
            op.operands = [replaced.get(value, value) for value in op.operands]
            for inner in () if op.isolated else op.regions:
                has_unrolled |= _unroll(module, inner, replaced, in_loop=in_loop or is_loop(op))
            if not in_loop or (turns := _few_turns(op)) is None:
                insert(op)
                continue
            note(module, op, "in order", "its few turns are written out")
            carried = op.operands[3:]
            for turn in turns:
                carried = inline(
                    op.region, [arith.constant(turn, op.operands[0].element), *carried]
                )
            replaced.update(zip(op.results, carried, strict=True))
            has_unrolled = True
    return has_unrolled


def _few_turns(op: Op) -> range | None:
    if not isinstance(op, scf.For) or op.breaks or op.is_brief or not carries_scalars(op):
        return None
    bounds = [int(n) for n in map(arith.constant_of, op.operands[:3]) if n is not None]
    if len(bounds) < 3 or (turns := range(*bounds))[max(_MOST_OPS) :]:
        return None
    inside = list(op.region.walk())
    # A variable is bound once in a region.
    if not is_scalar_code(op) or any(is_loop(e) or isinstance(e, shape.Bind) for e in inside):
        return None
    fits = any(
        len(turns) <= n and len(turns) * len(inside) <= most for n, most in _MOST_OPS.items()
    )
    return turns if fits else None


def _replace_inductions(region: Region) -> bool:
    integers, has_replaced = Integers(region), False
    for loop in [op for op in integers.contexts if isinstance(op, scf.For)]:
        counter, *carried = loop.region.args
        if counter.type is not I64 or arith.constant_of(loop.operands[2]) != 1:
            continue
        head, replaced = Region(), {}
        if loop.breaks:
            with building(head, loop.location):
                replaced[carried[0]] = arith.constant(False, BOOL)
        for own, first, following in zip(
            carried, nums(loop.operands[3:]), loop.region.yielded, strict=True
        ):
            if own.type is not I64:
                continue
            step = integers[following] - integers[own]
            if step.highest < first_at(integers.depths[loop] + 1):
                with building(head, loop.location):
                    turns = Num(counter) - Num(loop.operands[0])
                    (replaced[own],) = values([first + turns * Entry(integers, loop).number(step)])
        for op in loop.region.ops if replaced else ():
            substitute(op, replaced)
        loop.region.ops[:0] = head.ops
        has_replaced |= bool(replaced)
    return has_replaced
