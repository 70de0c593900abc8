"""Make each dispatch independent of rank: all its axes, `...` included, collapse into two groups.

    seq.dispatch %x, %bias, %y {reduced = [1]} {...}
becomes
    %nest = seq.collapse %x, %bias, %y {reduced = [1]}
    seq.dispatch_nest %nest {spans = ["pr", "r", "pr"]} {...}

The collapse happens at run time and for each dispatch, when the strides are known. So a contiguous
array of any rank is one long axis, and one body serves every rank.
"""

from __future__ import annotations

from kernelkiln.dialects import builtin, seq
from kernelkiln.ir.core import Value
from kernelkiln.ir.rewriter import convert_partially


def specialize_rank(module: builtin.Module) -> None:
    convert_partially(module, {seq.Dispatch: _collapse})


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


def _span(axes: set[int], reduced: tuple[int, ...]) -> str:
    return ("p" if axes.difference(reduced) else "") + ("r" if axes.intersection(reduced) else "")
