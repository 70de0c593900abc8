"""On the CPU, add a matrix product to an array in place, or subtract it, with no temporary.

    %t = seq.alloc_heap
    seq.matmul %a, %b, %t {}
    seq.dispatch %t, %c, %c {<c - t>}
    seq.dealloc %t
becomes
    seq.matmul %a, %b, %c {} {adds = -1}

The factors may be other windows of the same array, as in a blocked factorisation.
"""

from __future__ import annotations

from collections import defaultdict

from kernelkiln.dialects import builtin, matmul, seq
from kernelkiln.ir.core import Op, Region, Value, building, insert
from kernelkiln.ir.extent import axis, identity, without_units
from kernelkiln.ir.rewriter import remove_dead_ops
from kernelkiln.passes.aliases import Aliases, base_of
from kernelkiln.passes.buffers import view, with_units
from kernelkiln.passes.sequence.fuse_epilogues import order_of_axes
from kernelkiln.passes.sequence.overlaps import are_apart, in_base


def accumulate_products(module: builtin.Module) -> None:
    for function in module.functions:
        if function.device == "cpu" and function.region.find(matmul.OfBuffers):
            _visit(function.region, Aliases(function.region))
            remove_dead_ops(function.region)


def _visit(region: Region, aliases: Aliases) -> None:
    users: dict[Value, dict[Op, None]] = defaultdict(dict)
    for op in region.ops:
        for inner in () if op.isolated else op.regions:
            _visit(inner, aliases)
        for value in () if isinstance(op, seq.View) else op.uses():
            users[base_of(value)][op] = None
    for temporary in [op.result for op in region.ops if isinstance(op, seq.AllocHeap)]:
        order, left = list(users[temporary]), users[temporary]
        for multiply, dispatch, later in zip(order, order[1:], order[2:], strict=False):
            if not (isinstance(multiply, matmul.OfBuffers) and isinstance(dispatch, seq.Dispatch)):
                continue
            between = region.ops[region.ops.index(multiply) + 1 : region.ops.index(dispatch)]
            is_next = all(op.pure or isinstance(op, seq.Dealloc) for op in between)
            is_dead = isinstance(later, seq.Dealloc) or _fills(later, temporary)
            is_private = is_next and is_dead and _fills(multiply, temporary)
            if is_private and (sign := _sign(multiply, dispatch, aliases)):
                _join(region, multiply, dispatch, sign)
                del left[multiply], left[dispatch]
        if len(left) < len(order) and len(left) == 1:
            region.ops[:] = [op for op in region.ops if op not in (temporary.op, *left)]


def _fills(op: Op, buffer: Value) -> bool:
    """A buffer may serve one product after another."""
    return isinstance(op, matmul.OfBuffers) and op.operands[2] is buffer


def _sign(multiply: matmul.OfBuffers, dispatch: seq.Dispatch, aliases: Aliases) -> int:
    """That the product has in the dispatch's sum, or 0 if it cannot be added in place."""
    *factors, product = multiply.operands
    body = dispatch.region
    is_plain = dispatch.access == ("read", "read", "write") and not dispatch.reduced
    if multiply.region.body or not is_plain or len(body.body) != 1 or len(body.args) != 2:
        return 0
    step, home = body.body[0], dispatch.arrays[2]
    if step.name not in ("arith.add", "arith.sub") or body.yielded != step.results:
        return 0
    old, term = (dispatch.arrays[body.args.index(value)] for value in step.operands)
    if step.name == "arith.add" and base_of(old) is product:
        old, term = term, old
    everywhere = identity(home.shaped.shape)
    suits = (
        base_of(term) is product is not base_of(old)
        and in_base(old, everywhere) == in_base(home, everywhere)
        and len(seq.varying_axes(home)) == len(everywhere)
        and order_of_axes(product, dispatch) is not None
        and all(not aliases.may_alias(home, own) or are_apart(home, own) for own in factors)
    )
    return 0 if not suits else 1 if step.name == "arith.add" else -1


def _join(region: Region, multiply: matmul.OfBuffers, dispatch: seq.Dispatch, sign: int) -> None:
    product, joined = multiply.operands[2], Region()
    index = tuple(map(axis, order_of_axes(product, dispatch) or ()))
    with building(joined, multiply.location):
        home = view(dispatch.arrays[2], without_units(product.shaped.shape), index)
        multiply.operands[2], multiply.adds = with_units(home, product.shaped.shape), sign
        insert(multiply)
    # Factors may have been freed on the way to the dispatch.
    start, end = region.ops.index(multiply), region.ops.index(dispatch)
    between = region.ops[start + 1 : end]
    views, frees = ([op for op in between if op.pure == is_pure] for is_pure in (True, False))
    region.ops[start : end + 1] = [*views, *joined.ops, *frees]
