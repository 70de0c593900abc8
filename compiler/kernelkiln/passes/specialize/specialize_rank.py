"""Make each dispatch independent of rank: all its axes, `...` included, collapse into two groups.

    seq.dispatch %x, %bias, %y {reduced = [1]} {...}
becomes
    %nest = seq.collapse %x, %bias, %y {reduced = [1]}
    seq.dispatch_nest %nest {spans = ["pr", "r", "pr"]} {...}

The collapse happens at run time and for each dispatch, when the strides are known. So a contiguous
array of any rank is one long axis, and one body serves every rank. The batch axes of a matrix
product collapse in the same way.
"""

from __future__ import annotations

from kernelkiln.dialects import attention, builtin, contraction, matmul, prologue, seq
from kernelkiln.dialects.shape import extent_value
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import ZERO, Shape, identity
from kernelkiln.ir.rewriter import convert_partially
from kernelkiln.ir.types import I64
from kernelkiln.passes.aliases import base_of
from kernelkiln.passes.buffers import view, with_units

_OF_NEST = "reduced", "whole_bytes", "access"


def specialize_rank(module: builtin.Module) -> None:
    convert_partially(
        module,
        {
            seq.Dispatch: _collapse,
            matmul.OfBuffers: _collapse_batch,
            contraction.OfBuffers: _collapse_rows,
            prologue.OfBuffers: _collapse_around_tiles,
            attention.OfBuffers: _collapse_heads,
        },
    )


def _collapse(op: seq.Dispatch) -> list[Value]:
    of_nest = {name: op.attrs[name] for name in _OF_NEST if name in op.attrs}
    nest = seq.Collapse.build(op.arrays, [seq.NEST], **of_nest).result
    spans = tuple(_span(seq.varying_axes(array), op.reduced) for array in op.arrays)
    seq.DispatchNest.build(
        [nest, *op.scalars],
        (),
        op.regions,
        access=op.access,
        spans=spans,
        has_rows=bool(op.reduced),
        **{name: own for name, own in op.attrs.items() if name not in _OF_NEST},
    )
    return []


def _collapse_batch(op: matmul.OfBuffers) -> list[Value]:
    a, _, product = op.operands
    matrices, access = list(op.operands), ["read", "read", "write"]
    for step in op.region.find(seq.Dispatch):
        shape = product.shaped.shape if step.feeds is None else step.arrays[0].shaped.shape
        matrices += [
            with_units(own, shape) if own.shaped.shape != shape else own for own in step.arrays
        ]
        access += step.access
    sizes = (*product.shaped.shape[-2:], a.shaped.shape[-1])
    operands = _over_batch(matrices, access, sizes)
    matmul.OfNest.build(operands, (), op.regions, **op.attrs)
    return []


def _collapse_around_tiles(op: prologue.OfBuffers) -> list[Value]:
    (a, tile, product), (first, *epilogues) = op.operands, op.region.find(seq.Dispatch)
    matrices, access = [a, a, product], ["read", "read", "write"]
    for epilogue in epilogues:
        matrices += [with_units(array, product.shaped.shape) for array in epilogue.arrays]
        access += epilogue.access
    matrices += [with_units(array, tile.shaped.shape) for array in first.arrays]
    block = tile.shaped.shape[-1 if op.along_depth else -2]
    sizes = (*product.shaped.shape[-2:], a.shaped.shape[-1], block)
    operands = _over_batch(matrices, [*access, *first.access], sizes)
    prologue.OfNest.build(operands, (), op.regions, type=product.element.name, **op.attrs)
    return []


def _collapse_heads(op: attention.OfBuffers) -> list[Value]:
    queries, _, _, result, tile, *ranges = op.operands
    softmax, *epilogues = op.region.find(seq.Dispatch)
    matrices, access = op.operands[:4], ["read", "read", "read", "write"]
    for dispatch, like in [*((own, result) for own in epilogues), (softmax, tile)]:
        matrices += [with_units(array, like.shaped.shape) for array in dispatch.arrays]
        access += dispatch.access
    sizes = (*tile.shaped.shape[-2:], queries.shaped.shape[-1], result.shaped.shape[-1])
    attention.OfNest.build(
        _over_batch(matrices + ranges, access + ["read"] * len(ranges), sizes),
        (),
        op.regions,
        type=result.element.name,
        scores_at=tuple(n for n, array in enumerate(softmax.arrays) if base_of(array) is tile),
        has_ranges=bool(ranges),
    )
    return []


def _over_batch(matrices: list[Value], access: list[str], sizes: Shape) -> list[Value]:
    """A nest over the third one's batch axes, then the sizes, then the strides of other axes."""
    batch = matrices[2].shaped.shape[:-2]
    inner = [range(len(batch), len(matrix.shaped.shape)) for matrix in matrices]
    pairs = list(zip(matrices, inner, strict=True))
    corners = [view(own, batch, (*identity(batch), *[ZERO] * len(axes))) for own, axes in pairs]
    nest = seq.Collapse.build(corners, [seq.NEST], reduced=(), access=tuple(access))
    strides = (_stride(own, number) for own, axes in pairs for number in axes)
    return [nest.result, *map(extent_value, sizes), *strides]


def _collapse_rows(op: contraction.OfBuffers) -> list[Value]:
    (left, right, sums), epilogue = op.operands, op.epilogue
    *_, columns = shape = sums.shaped.shape
    outer, groups = shape[:-1], len(right.shaped.shape) - 1
    at, rows = identity(outer), len(outer) - groups
    arrays = [with_units(array, shape) for array in epilogue.arrays]
    corners = [
        view(left, outer, at + (ZERO,) * (len(left.shaped.shape) - len(outer))),
        view(right, outer, (*at[rows:], ZERO)),
        *(view(array, outer, (*at, ZERO)) for array in arrays),
    ]
    access, reduced = ("read", "position", *epilogue.access), tuple(range(rows, len(outer)))
    nest = seq.Collapse.build(corners, [seq.NEST], reduced=reduced, access=access).result
    last = len(left.shaped.shape) - 1
    depth = range(len(outer), last + (not op.format.get("depthwise")))
    strides = [_stride(left, number) for number in (*depth, last)]
    strides += [_stride(right, groups), *(_stride(array, len(outer)) for array in arrays)]
    contraction.OfNest.build(
        [nest, *strides],
        (),
        op.regions,
        format=op.format,
        depth=tuple(left.shaped.shape[number].static for number in depth),
        columns=columns.static,
        sums_at=[base_of(array) for array in epilogue.arrays].index(sums),
    )
    return []


def _stride(array: Value, number: int) -> Value:
    return seq.Stride.build([array], [I64], axis=number).result


def _span(axes: set[int], reduced: tuple[int, ...]) -> str:
    return ("p" if axes.difference(reduced) else "") + ("r" if axes.intersection(reduced) else "")
