"""Keep on the device an index that only says where a dispatch's array starts.

    shape.bind <a loaded index> {to = $size0}
    %row = seq.view %table {index = [$size0, $0]}
    seq.dispatch_nest <a nest of %row, %y>
becomes
    %row = seq.view %table {index = [0, $0]}
    seq.dispatch_nest <a nest of %row, %y>, <$size0 * the stride of %table> {shifted = [0]}

The host sizes a launch by extents and strides alone, so it need not wait for such an index.
"""

from __future__ import annotations

from collections.abc import Collection

from kernelkiln.dialects import seq, shape
from kernelkiln.dialects.num import Num
from kernelkiln.ir.core import Op, Region, Value, building, insert
from kernelkiln.ir.extent import Extent, Variable
from kernelkiln.ir.rewriter import remove_dead_ops
from kernelkiln.ir.types import I64
from kernelkiln.passes.aliases import STRUCTURED
from kernelkiln.passes.buffers import view
from kernelkiln.passes.effects import host_ops
from kernelkiln.passes.schedule.threads import thread_code
from kernelkiln.passes.variables import variables_in


def shift_on_device(body: Region) -> None:
    if variables := _loaded_variables(body):
        _shift_within(body, variables)
        remove_dead_ops(body)


def _loaded_variables(body: Region) -> set[Variable]:
    """Those that may come from memory. A shift by any other would do no harm."""
    loaded: set[Value | Variable] = set()
    for op in host_ops(body):
        inputs = [*op.uses(), *variables_in(tuple(op.attrs.values()))]
        if thread_code.touches_memory(op) or not loaded.isdisjoint(inputs):
            loaded.update([op.variable] if isinstance(op, shape.Bind) else op.results)
            for region in op.regions:
                loaded.update(region.args[len(region.args) - len(op.results) :])
    return {each for each in loaded if isinstance(each, Variable)}


def _shift_within(region: Region, variables: Collection[Variable]) -> None:
    dispatches = {op.nest.op: op for op in region.ops if isinstance(op, seq.DispatchNest)}
    ops, region.ops = region.ops, []
    with building(region) as cursor:
        for op in ops:
            cursor.location = op.location
            if op in dispatches:
                _shift(op, dispatches[op], variables)
            for inner in op.regions if isinstance(op, STRUCTURED) else ():
                _shift_within(inner, variables)
            insert(op)


def _shift(collapse: Op, dispatch: seq.DispatchNest, variables: Collection[Variable]) -> None:
    for number, array in enumerate(collapse.operands):
        collapse.operands[number], terms = _split(array, variables)
        if terms:
            dispatch.shifted = (*dispatch.shifted, number)
            dispatch.operands.append(sum(terms[1:], terms[0]).value)


def _split(array: Value, variables: Collection[Variable]) -> tuple[Value, list[Num]]:
    """A view whose start is free of the variables, and the terms of the bytes from there."""
    if not isinstance(op := array.op, seq.View):
        return array, []
    source, terms = _split(op.operands[0], variables)
    index = []
    for axis, entry in enumerate(op.index):
        parts = (Extent((term,)) for term in entry.origin().terms)
        moving = sum((part for part in parts if part.variables() & {*variables}), Extent.of(0))
        index.append(entry - moving)
        if moving.terms:
            stride = seq.Stride.build([source], [I64], axis=axis).result
            terms.append(Num(shape.extent_value(moving)) * Num(stride))
    return view(source, array.shaped.shape, tuple(index)) if terms else array, terms
