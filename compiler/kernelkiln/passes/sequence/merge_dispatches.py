"""Join neighbouring dispatches over one space, if no point of one meets another's other points.

    seq.dispatch %x, <%y at [%t, $0]> {...}
    seq.dispatch %x, <%y at [%t, $0]>, %state {...}
becomes
    seq.dispatch %x, <%y at [%t, $0]>, %state {...}

Fusion stops at each assignment to an array, and at each part of a stack. Joined, they read and
compute once what they share, and interleaved results are stored in whole cache lines.
"""

from __future__ import annotations

from collections import Counter
from functools import partial
from itertools import product

from kernelkiln.dialects import arith, builtin, seq
from kernelkiln.ir.core import Region, Value
from kernelkiln.ir.extent import Shape, identity, never_meet
from kernelkiln.ir.rewriter import remove_dead_ops
from kernelkiln.passes.aliases import arrays_in, memory_of
from kernelkiln.passes.effects import host_ops
from kernelkiln.passes.fusion_facts import LONGEST_UNROLLED
from kernelkiln.passes.joint_dispatch import MOST_ARRAYS, JointDispatch, Place, join_runs
from kernelkiln.passes.sequence.overlaps import in_base

_COSTLIEST = 400
"""Of a run that fills no common buffer. More would gain nothing, and be short of registers."""


def merge_dispatches(module: builtin.Module) -> None:
    for function in module.functions:
        join_runs(function.region, _can_follow, partial(_join, _count_uses(function.region)))
    remove_dead_ops(module.region)


def _count_uses(region: Region) -> Counter[Value]:
    """Of each buffer's memory, by all but its views."""
    users = (op for op in host_ops(region) if not isinstance(op, seq.View))
    return Counter(memory_of(array) for op in users for array in arrays_in(op.operands))


def _join(uses: Counter[Value], run: list[seq.Dispatch]) -> None:
    joint = JointDispatch()
    for op in run:
        joint.add(op, list(map(_place, op.arrays)))
    own = Counter(memory_of(array) for op in run for array in op.arrays)
    joint.forget(
        buffer
        for buffer in own
        if isinstance(buffer.op, seq.AllocHeap) and own[buffer] == uses[buffer]
    )
    joint.build(run[0].arrays[0].shaped.shape, reduced=())


def _can_follow(run: list[seq.Dispatch], op: seq.Dispatch) -> bool:
    if op.reduced or not run:
        return not op.reduced
    space, everyone = op.arrays[0].shaped.shape, [*run, op]
    if space != run[0].arrays[0].shaped.shape or len(run) >= LONGEST_UNROLLED:
        return False
    arrays = [array for each in everyone for array in each.arrays]
    # Joined, each place is read at most once and written at most once.
    if min(len(arrays), 2 * len(set(map(_place, arrays)))) > MOST_ARRAYS:
        return False
    earlier = [access for each in run for access in _accesses(each)]
    shared = [
        (a, b, a_writes + b_writes)
        for (a, a_writes), (b, b_writes) in product(earlier, _accesses(op))
        if memory_of(a) is memory_of(b)
    ]
    if not all(_are_pointwise(a, b, space) for a, b, writers in shared if writers):
        return False
    cost = sum(arith.cost_of(step) for each in everyone for step in each.region.body)
    return any(writers == 2 or cost <= _COSTLIEST for _, _, writers in shared)


def _accesses(op: seq.Dispatch) -> list[tuple[Value, bool]]:
    return [(array, number >= op.read_count) for number, array in enumerate(op.arrays)]


def _place(array: Value) -> Place:
    return in_base(array, identity(array.shaped.shape))


def _are_pointwise(first: Value, second: Value, space: Shape) -> bool:
    """Whether each point has the same element of both to itself, or they have none in common."""
    (buffer, here), (other, there) = _place(first), _place(second)
    if buffer is not other or isinstance(buffer.op, seq.Addresses):
        return False
    if here == there:
        return len(seq.varying_axes(first)) == len(space) and _is_one_to_one(here, buffer, space)
    return any(never_meet(a, b, space) for a, b in zip(here, there, strict=True))


def _is_one_to_one(index: Shape, buffer: Value, space: Shape) -> bool:
    """A broadcast `...` would give several points one element."""
    lead = space[0] if space and space[0].lead else None
    return lead is None or buffer.shaped.shape[0] == lead
