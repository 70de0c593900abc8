"""Keep an array that each turn of a loop replaces in one buffer, as a carried tensor is kept.

    scf.for ... iter_args(%state = %first) {
      %next = seq.alloc_heap
      scf.yield %next
    }
becomes
    scf.for ... {
      %next = seq.alloc_heap
      seq.dispatch <copies %next to %first>
    }

Dispatches can then be joined and taken in strips. The copy joins them, or `swap-buffers` drops it.
"""

from __future__ import annotations

from collections import Counter

from kernelkiln.dialects import builtin, scf, seq
from kernelkiln.ir.core import Region, Value, building
from kernelkiln.ir.extent import identity
from kernelkiln.ir.rewriter import remove_dead_ops, substitute
from kernelkiln.passes.aliases import Aliases, arrays_in, carried_in, memory_of
from kernelkiln.passes.buffers import copy
from kernelkiln.passes.effects import host_ops
from kernelkiln.passes.sequence.overlaps import in_base


def settle_references(module: builtin.Module) -> None:
    for function in module.functions:
        region = function.region
        for loop in [op for op in region.ops if isinstance(op, scf.For) and arrays_in(op.results)]:
            if _can_settle(region, loop):
                _settle(region, loop)
                remove_dead_ops(region)


def _whole_buffer(array: Value, region: Region) -> Value | None:
    """The allocation in this region that it is all of."""
    buffer, index = in_base(array, identity(array.shaped.shape))
    is_whole = buffer.type == array.type and index == identity(array.shaped.shape)
    is_own = isinstance(buffer.op, seq.AllocHeap) and buffer.op in region.ops
    return buffer if is_whole and is_own else None


def _can_settle(region: Region, loop: scf.For) -> bool:
    """All its arrays or none: each must start in a buffer that nothing else names from then on."""
    firsts = [_whole_buffer(own, region) for own in arrays_in(loop.operands)]
    nexts = [_whole_buffer(own, loop.region) for own in arrays_in(loop.region.yielded)]
    if None in firsts + nexts or max(Counter(firsts + nexts).values()) > 1:
        return False
    aliases, later = Aliases(region), region.ops[region.ops.index(loop) + 1 :]
    inside = loop.region.free_values()
    others = [*inside, *(value for op in later for value in op.uses())]
    named = (own for own in arrays_in(others) if memory_of(own) not in loop.results)
    return not any(aliases.roots(own).intersection(firsts) for own in named)


def _settle(region: Region, loop: scf.For) -> None:
    body, firsts = loop.region, carried_in(loop, loop.operands)
    states, (*_, terminator) = carried_in(loop, body.args), body.ops
    slots = [number for number, own in enumerate(firsts) if arrays_in([own])]
    body.ops.pop()
    with building(body, loop.location):
        for number in slots:
            copy(terminator.operands[number], firsts[number])
    body.ops.append(terminator)
    homes = {own[number]: firsts[number] for own in (states, loop.results) for number in slots}
    for op in host_ops(region):
        substitute(op, homes)
    for own in loop.operands, body.args, terminator.operands, loop.results:
        _drop_slots(own, slots, len(firsts))


def _drop_slots(values: list[Value], slots: list[int], carried: int) -> None:
    """The carried values come last, after any bounds or counter."""
    start = len(values) - carried
    for number in reversed(slots):
        del values[start + number]
