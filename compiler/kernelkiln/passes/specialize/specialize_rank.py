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

from kernelkiln.dialects import builtin, matmul, seq
from kernelkiln.dialects.shape import extent_value
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import ZERO, identity
from kernelkiln.ir.rewriter import convert_partially
from kernelkiln.ir.types import I64
from kernelkiln.passes.buffers import view, with_units


def specialize_rank(module: builtin.Module) -> None:
    convert_partially(module, {seq.Dispatch: _collapse, matmul.OfBuffers: _collapse_batch})


def _collapse(op: seq.Dispatch) -> list[Value]:
    nest = seq.Collapse.build(op.arrays, [seq.NEST], reduced=op.reduced, access=op.access).result
    spans = tuple(_span(seq.varying_axes(array), op.reduced) for array in op.arrays)
    seq.DispatchNest.build(
        [nest, *op.scalars],
        (),
        op.regions,
        access=op.access,
        spans=spans,
        has_rows=bool(op.reduced),
        **({"serial": True} if op.serial else {}),
    )
    return []


def _collapse_batch(op: matmul.OfBuffers) -> list[Value]:
    a, _, product = op.operands
    batch = product.shaped.shape[:-2]
    matrices, access = list(op.operands), ["read", "read", "write"]
    for epilogue in op.region.find(seq.Dispatch):
        matrices += [with_units(array, product.shaped.shape) for array in epilogue.arrays]
        access += epilogue.access
    corners = [view(matrix, batch, (*identity(batch), ZERO, ZERO)) for matrix in matrices]
    nest = seq.Collapse.build(corners, [seq.NEST], reduced=(), access=tuple(access))
    sizes = map(extent_value, (*product.shaped.shape[-2:], a.shaped.shape[-1]))
    strides = (
        seq.Stride.build([matrix], [I64], axis=len(batch) + number).result
        for matrix in matrices
        for number in range(2)
    )
    matmul.OfNest.build(
        [nest.result, *sizes, *strides], (), op.regions, type=product.element.name, **op.attrs
    )
    return []


def _span(axes: set[int], reduced: tuple[int, ...]) -> str:
    return ("p" if axes.difference(reduced) else "") + ("r" if axes.intersection(reduced) else "")
