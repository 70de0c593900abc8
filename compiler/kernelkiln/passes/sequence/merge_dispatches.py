"""Join neighbouring dispatches that fill different parts of one buffer, as `np.stack` gives.

    seq.dispatch %x, %c, <%y at [$0, 0]> {...}
    seq.dispatch %x, %s, <%y at [$0, 1]> {...}
becomes
    seq.dispatch %x, %c, %s, <%y at [$0, 0]>, <%y at [$0, 1]> {...}

What both read is then read once, and interleaved results are stored in whole cache lines.
"""

from __future__ import annotations

from itertools import product

from kernelkiln.dialects import builtin, seq
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import Shape, never_meet
from kernelkiln.ir.rewriter import remove_dead_ops
from kernelkiln.passes.aliases import memory_of
from kernelkiln.passes.fusion_facts import LONGEST_UNROLLED
from kernelkiln.passes.joint_dispatch import MOST_ARRAYS, JointDispatch, join_runs, place_of


def merge_dispatches(module: builtin.Module) -> None:
    for function in module.functions:
        join_runs(function.region, _can_follow, _join)
    remove_dead_ops(module.region)


def _join(run: list[seq.Dispatch]) -> None:
    joint = JointDispatch()
    for op in run:
        joint.add(op, [place_of(array) for array in op.arrays])
    joint.build(run[0].arrays[0].shaped.shape, reduced=())


def _can_follow(run: list[seq.Dispatch], op: seq.Dispatch) -> bool:
    if op.reduced or not run:
        return not op.reduced
    space, everyone = op.arrays[0].shaped.shape, [*run, op]
    if space != run[0].arrays[0].shaped.shape or len(run) >= LONGEST_UNROLLED:
        return False
    if sum(len(each.arrays) for each in everyone) > MOST_ARRAYS:
        return False
    read = {memory_of(array) for each in everyone for array in each.arrays[: each.read_count]}
    earlier = [array for each in run for array in each.arrays[each.read_count :]]
    own = op.arrays[op.read_count :]
    shared = [(a, b) for a, b in product(earlier, own) if memory_of(a) is memory_of(b)]
    return (
        bool(shared)
        and read.isdisjoint(map(memory_of, earlier + own))
        and all(_are_apart(a, b, space) for a, b in shared)
    )


def _are_apart(first: Value, second: Value, space: Shape) -> bool:
    (buffer, here), (other, there) = place_of(first), place_of(second)
    return buffer is other and any(
        never_meet(a, b, space) for a, b in zip(here, there, strict=True)
    )
