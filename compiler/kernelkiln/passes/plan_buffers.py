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

from kernelkiln.dialects import builtin, seq
from kernelkiln.ir.core import Op, Region, Value, building
from kernelkiln.ir.types import Type

_IN_PLACE_BITS = 63
"""The runtime gets the set of arguments as one signed word."""


def plan_buffers(module: builtin.Module) -> None:
    for function in module.functions:
        _allow_in_place(function.region)
        _reuse_and_free(function.region)


def _base(value: Value) -> Value:
    while isinstance(value.op, seq.View):
        value = value.op.operands[0]
    return value


def _reuse_and_free(region: Region) -> None:
    last_user: dict[Value, Op] = {_base(value): op for op in region.ops for value in op.operands}
    still_wanted = Counter(op.result.type for op in region.ops if isinstance(op, seq.AllocHeap))
    spare: dict[Type, list[Value]] = defaultdict(list)
    reused: dict[Value, Value] = {}
    ending: dict[Op, list[Value]] = defaultdict(list)
    ops, region.ops = region.ops, []
    for op in ops:
        op.operands = [reused.get(value, value) for value in op.operands]
        if isinstance(op, seq.AllocHeap):
            buffer = op.result
            still_wanted[buffer.type] -= 1
            ending[last_user.get(buffer, op)].append(buffer)
            if spare[buffer.type]:
                reused[buffer] = spare[buffer.type].pop()
                continue
        region.ops.append(op)
        for dead in (reused.get(buffer, buffer) for buffer in ending.pop(op, ())):
            if len(spare[dead.type]) < still_wanted[dead.type]:
                spare[dead.type].append(dead)
            else:
                with building(region, op.location):
                    seq.Dealloc.build([dead])


def _allow_in_place(region: Region) -> None:
    """A kernel stores an element only after its last load of it, and at no other point."""
    readers: dict[Value, list[tuple[int, seq.View]]] = defaultdict(list)
    dispatches = [op for op in region.ops if isinstance(op, seq.Dispatch)]
    for order, dispatch in enumerate(dispatches):
        for array in dispatch.arrays[: dispatch.read_count]:
            if isinstance(array.op, seq.View):
                readers[_base(array)].append((order, array.op))
    for order, dispatch in enumerate(dispatches):
        for array in dispatch.arrays[dispatch.read_count :]:
            view, output = array.op, _base(array).op
            if not (isinstance(view, seq.View) and isinstance(output, seq.Output)):
                continue
            is_visited_once = len(view.axes()) == len(array.shaped.shape)
            safe = tuple(
                position
                for position, argument in enumerate(region.args[:_IN_PLACE_BITS])
                if readers[argument]
                and all(
                    when < order or (when == order and is_visited_once and r.index == view.index)
                    for when, r in readers[argument]
                )
            )
            if safe:
                output.in_place = safe
