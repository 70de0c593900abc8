"""Reuse dead buffers, free the others early, and find the outputs that may overwrite an input.

    %a = seq.alloc_heap
    seq.dispatch <writes %a>
    seq.dispatch <reads %a>
    %b = seq.alloc_heap
    seq.dispatch <writes %b>
becomes
    %a = seq.alloc_heap
    seq.dispatch <writes %a>
    seq.dispatch <reads %a>
    seq.dispatch <writes %a>
    seq.dealloc %a
"""

from __future__ import annotations

from collections import Counter, defaultdict

from kernelkiln.dialects import builtin, matmul, scf, seq, shape
from kernelkiln.ir.core import Op, Region, Value, building
from kernelkiln.ir.rewriter import substitute
from kernelkiln.ir.types import MemRef, Type
from kernelkiln.passes.buffers import Accesses, base_of

_IN_PLACE_BITS = 63
"""The runtime gets the set of arguments as one signed word."""


def plan_buffers(module: builtin.Module) -> None:
    for function in module.functions:
        _allow_in_place(function.region)
        _reuse_and_free(function.region)


def _reuse_and_free(region: Region) -> None:
    last_user: dict[Value, Op] = {base_of(value): op for op in region.ops for value in op.uses()}
    still_wanted = Counter(op.result.type for op in region.ops if isinstance(op, seq.AllocHeap))
    spare: dict[Type, list[Value]] = defaultdict(list)
    reused: dict[Value, Value] = {}
    ending: dict[Op, list[Value]] = defaultdict(list)
    ops, region.ops = region.ops, []
    for op in ops:
        if isinstance(op, seq.AllocHeap):
            buffer = op.result
            still_wanted[buffer.type] -= 1
            ending[last_user.get(buffer, op)].append(buffer)
            if spare[buffer.type]:
                reused[buffer] = spare[buffer.type].pop()
        if not (op.results and op.results[0] in reused):
            substitute(op, reused)
            region.ops.append(op)
        for inner in () if op.isolated else op.regions:
            _reuse_and_free(inner)
        for dead in (reused.get(buffer, buffer) for buffer in ending.pop(op, ())):
            if len(spare[dead.type]) < still_wanted[dead.type]:
                spare[dead.type].append(dead)
            else:
                with building(region, op.location):
                    seq.Dealloc.build([dead])


def _allow_in_place(region: Region) -> None:
    """Let an output overwrite an argument, but only after the last op that can fail."""
    accesses = Accesses(region.body)
    risks = [order for order, op in enumerate(region.body) if _may_fail(op)]
    at_risk = Accesses(region.body[: risks[-1] + 1] if risks else [])
    for output in region.find(seq.Output):
        if at_risk.touches(output.result):
            continue
        safe = tuple(
            position
            for position, argument in enumerate(region.args[:_IN_PLACE_BITS])
            if isinstance(argument.type, MemRef) and accesses.may_overwrite(output.result, argument)
        )
        if safe:
            output.in_place = safe


def _may_fail(op: Op) -> bool:
    """Whether it may end the call: by a check, for lack of memory, or by Ctrl-C in a loop."""
    if isinstance(op, shape.Failing | seq.AllocHeap | matmul.OfBuffers | scf.For | scf.While):
        return True
    return not op.isolated and any(_may_fail(inner) for own in op.regions for inner in own.ops)
