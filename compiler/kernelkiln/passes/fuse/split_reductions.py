"""On the CPU, reduce over several axes in two stages, if they cannot be laid end to end.

    %s = hlo.reduce %x {axes = [0, 1]}  // %x is computed from slices or broadcasts
becomes
    %rows = hlo.reduce %x {axes = [1]}
    %s = hlo.reduce %rows {axes = [0]}

Each run of the last axis would else be a tile of its own.

| What is reduced | The first stage |
| --- | --- |
| a whole tensor | takes each row, so that a tile has many, in whichever layout suits them |
| planes, weighted by row or by column | likewise |
| the blocks of an image | goes down their columns, which reads whole rows of the image |
| a small window | takes each of its short lines, and is written out |
"""

from __future__ import annotations

from functools import partial

from kernelkiln.dialects import arith, builtin, hlo, mem
from kernelkiln.ir.core import Op, Value, types_of
from kernelkiln.ir.extent import ONE, identity, without_units
from kernelkiln.ir.rewriter import convert_partially
from kernelkiln.ir.types import Tensor
from kernelkiln.passes.fuse.unroll_reductions import unrolled
from kernelkiln.passes.fusion_facts import is_short

_MOST_FOLLOWED = 200


def split_reductions(module: builtin.Module) -> None:
    for function in module.functions:
        if function.device == "cpu":
            convert_partially(function, {hlo.Reduce: partial(_rewrite, set())})


def first_stage(op: Op) -> tuple[int, ...]:
    """Its axes, or none if the op is better left whole."""
    if not isinstance(op, hlo.Reduce):
        return ()
    shape = op.operands[0].shaped.shape
    axes = [number for number in op.axes if not shape[number].is_unit]
    # A total of 16-bit floats stays in f32 until its end.
    is_plain = all(value.element not in arith.HALVES for value in op.operands)
    is_plain &= not (op.of_softmax or op.of_exponentials or op.of_products)
    if not is_plain or len(axes) < 2:
        return ()
    last, views = axes[-1], _views_behind(op.operands)
    across = [view for view in views if view.axes() & {last - 1, last}]
    if across and last - 1 not in axes and all(_cuts_into_blocks(view, last) for view in across):
        return tuple(axes[:-1])
    if without_units(op.results[0].shaped.shape):
        is_due = is_short(shape[last]) and any(_slides(view, last) for view in views)
        is_last = last == len(shape) - 1 and not is_short(shape[last])
        is_due |= is_last and any(len(view.axes() & {axes[-2], last}) == 1 for view in views)
    else:
        is_large = any(size.static is None for size in shape)
        is_due = is_large and last == len(shape) - 1 and any(map(_has_gaps, _all_behind(views)))
    return (last,) if is_due else ()


def _views_behind(tensors: list[Value]) -> list[hlo.View]:
    behind = list(tensors)
    for value in behind:
        if isinstance(value.op, arith.Elementwise | mem.Gather) and len(behind) < _MOST_FOLLOWED:
            behind += [operand for operand in value.op.operands if operand not in behind]
    return [value.op for value in behind if isinstance(value.op, hlo.View)]


def _all_behind(views: list[hlo.View]) -> list[hlo.View]:
    """With the views that their operands are computed from, as in a stencil of a stencil."""
    return views + _views_behind([view.operands[0] for view in views if view.axes()])


def _has_gaps(view: hlo.View) -> bool:
    source, shape = view.operands[0].shaped.shape, view.result.shaped.shape
    return bool(view.axes()) and (source[1:], view.index[1:]) != (shape[1:], identity(shape)[1:])


def _cuts_into_blocks(view: hlo.View, inner: int) -> bool:
    """Whether this axis and the one before are the two parts of one axis."""
    side = view.result.shaped.shape[inner]
    return any(at.step(inner) == ONE and at.step(inner - 1) == side for at in view.index)


def _slides(view: hlo.View, along: int) -> bool:
    return any(along in at.axes() and len(at.axes()) > 1 for at in view.index)


def _rewrite(loops: set[Op], op: hlo.Reduce) -> list[Value] | None:
    """The stage that goes across lines stays among the `loops`, or it would read too many views."""
    if op in loops:
        return None
    if not (first := first_stage(op)):
        return unrolled(op)
    shape = hlo.without_axes(op.operands[0].shaped.shape, first)
    types = [Tensor(shape, value.element) for value in op.results]
    parts = hlo.Reduce.build(
        op.operands, types, [op.region.clone({})], **op.attrs | {"axes": first}
    )
    rest = tuple(n - sum(own < n for own in first) for n in op.axes if n not in first)
    attrs = op.attrs | {"axes": rest}
    total = hlo.Reduce.build(parts.results, types_of(op.results), op.regions, **attrs)
    if without_units(op.results[0].shaped.shape):
        loops.add(total if first[-1] == op.axes[-1] else parts)
    return total.results
