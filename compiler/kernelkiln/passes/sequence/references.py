"""Frees the allocations that leave their region by reference, for `plan-buffers`.

    %last = scf.for ... iter_args(%x = %first) {
      %next = seq.alloc_heap
      scf.yield %next
becomes
    %last = scf.for ... iter_args(%x = %first) {
      %next = seq.alloc_heap
      seq.release %x, %next, %first
      scf.yield %next

As in MLIR's ownership-based deallocation, one region answers for an allocation at any time. At its
end it frees those that it neither passes on, nor was lent from outside.
"""

from __future__ import annotations

from kernelkiln.dialects import scf, seq
from kernelkiln.ir.core import Op, Region, Value, building
from kernelkiln.passes.aliases import STRUCTURED, Aliases, arrays_in, base_of
from kernelkiln.passes.effects import host_ops, ops_within

_Candidates = list[tuple[Value, list[Value]]]
"""Each array that a region may answer for, and the arrays for which others answer."""


def escaping(region: Region, aliases: Aliases) -> list[Value]:
    """The region's own allocations that it may pass on."""
    roots = {root for array in arrays_in(region.yielded) for root in aliases.roots(array)}
    return [op.result for op in region.ops if isinstance(op, seq.AllocHeap) and op.result in roots]


def release_references(body: Region, aliases: Aliases) -> None:
    """What the function's own region answers for ends with the call."""
    planned: dict[Region, _Candidates] = {}
    for op in host_ops(body):
        for region in op.regions if isinstance(op, STRUCTURED) else ():
            candidates = planned[region] = [(buffer, []) for buffer in escaping(region, aliases)]
            if region is op.regions[-1] and not isinstance(op, scf.If):
                candidates += _made_within(op, region.args, aliases)
            for inner in region.ops:
                if isinstance(inner, STRUCTURED):
                    candidates += _made_within(inner, inner.results, aliases)
    for region, candidates in planned.items():
        terminator = region.ops.pop()
        passed_on = [base_of(array) for array in arrays_in(terminator.operands)]
        with building(region, terminator.location):
            for array, others in candidates:
                if array not in passed_on:
                    kept = (v for v in passed_on + others if aliases.may_alias(array, v))
                    seq.Release.build([array, *dict.fromkeys(kept)])
        region.ops.append(terminator)


def _made_within(op: Op, values: list[Value], aliases: Aliases) -> _Candidates:
    """Those of the references that may name an allocation from inside the op."""
    if not (arrays := arrays_in(values)):
        return []
    inner = {each.result for each in ops_within(op) if isinstance(each, seq.AllocHeap)}
    own = [array for array in arrays if aliases.roots(array) & inner]
    lent = [base_of(array) for array in arrays_in(op.uses())]
    return [(array, lent + own[:number]) for number, array in enumerate(own)]
