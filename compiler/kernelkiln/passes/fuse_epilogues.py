"""Join a matrix product to the elementwise dispatch that follows it and alone reads it.

    %t = seq.alloc_heap
    seq.matmul %a, %b, %t {}
    seq.dispatch %t, %bias, %y {...}
becomes
    seq.matmul %a, %b, %y {
      seq.dispatch %y, %bias, %y {...}
    }

The product then needs no buffer of its own, and the CPU runs the dispatch on each strip of it while
that is still in the first cache.
"""

from __future__ import annotations

from collections import defaultdict

from kernelkiln.dialects import builtin, matmul, seq
from kernelkiln.ir.core import Op, Region, Value, building, insert
from kernelkiln.ir.extent import ZERO, identity
from kernelkiln.ir.rewriter import remove_dead_ops
from kernelkiln.passes.buffers import base_of, with_units
from kernelkiln.passes.fusion_facts import without_units


def fuse_epilogues(module: builtin.Module) -> None:
    if module.region.find(matmul.OfBuffers):
        for function in module.functions:
            _fuse(function.region)
        remove_dead_ops(module.region)


def _fuse(region: Region) -> None:
    users: dict[Value, set[Op]] = defaultdict(set)
    for op in region.ops:
        for inner in () if op.isolated else op.regions:
            _fuse(inner)
        for value in () if isinstance(op, seq.View) else op.uses():
            users[base_of(value)].add(op)
    temporaries = {op.result for op in region.ops if isinstance(op, seq.AllocHeap)}
    ops, region.ops = region.ops, []
    last_work: Op | None = None
    for op in ops:
        if isinstance(last_work, matmul.OfBuffers) and isinstance(op, seq.Dispatch):
            product = last_work.operands[2]
            is_private = product in temporaries and users[product] == {last_work, op}
            if is_private and (home := _home_for_product(last_work, op)):
                _join(region, last_work, op, home)
                last_work = None
                continue
        region.ops.append(op)
        if not (op.pure or isinstance(op, seq.AllocHeap)):
            last_work = op


def _home_for_product(multiply: matmul.OfBuffers, dispatch: seq.Dispatch) -> Value | None:
    """A written array that can hold the product meanwhile, if the dispatch suits as an epilogue."""
    *factors, product = multiply.operands
    shape, space = product.shaped.shape, dispatch.arrays[0].shaped.shape
    if dispatch.reduced or "position" in dispatch.access or space != without_units(shape):
        return None
    axes = iter(identity(space))
    in_order = tuple(ZERO if extent.is_unit else next(axes) for extent in shape)
    reads, writes = dispatch.arrays[: dispatch.read_count], dispatch.arrays[dispatch.read_count :]
    for array in reads:
        view = array.op
        is_plain = isinstance(view, seq.View) and (view.operands, view.index) == (
            [product],
            in_order,
        )
        if base_of(array) is product and not is_plain:
            return None
    needed = set(map(base_of, factors + reads))
    if any(base_of(w) in needed or len(seq.varying_axes(w)) < len(space) for w in writes):
        return None
    return next((array for array in writes if array.element is product.element), None)


def _join(region: Region, multiply: matmul.OfBuffers, dispatch: seq.Dispatch, home: Value) -> None:
    product = multiply.operands[2]
    region.ops[:] = [op for op in region.ops if op not in (multiply, product.op)]
    dispatch.operands = [home if base_of(v) is product else v for v in dispatch.operands]
    multiply.region.ops.insert(0, dispatch)
    with building(region, multiply.location):
        multiply.operands[2] = with_units(home, product.shaped.shape)
        insert(multiply)
