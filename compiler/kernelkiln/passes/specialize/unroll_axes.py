"""Have each point of a dispatch do the whole of a short axis, if that lets it share work.

    seq.dispatch %x, %length, %y {...}  // over [n, 3]; %length does not vary along the 3
becomes
    seq.dispatch %x0, %x1, %x2, %length, %y0, %y1, %y2 {...}  // over [n]

What does not vary along the axis is then read and computed once, and the lanes lie along a long
axis. Where all arrays vary along it, it usually merges with its neighbour at run time instead.
"""

from __future__ import annotations

from kernelkiln.dialects import builtin, hlo, matmul, seq
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import Extent, axis
from kernelkiln.ir.rewriter import convert_partially, remove_dead_ops
from kernelkiln.passes.fuse.fusion_groups import MAX_REDUCTIONS
from kernelkiln.passes.fusion_facts import is_short
from kernelkiln.passes.joint_dispatch import MOST_ARRAYS, JointDispatch, place_of

MOST_OPS = 4000


def unroll_axes(module: builtin.Module) -> None:
    # An epilogue runs on strips of its product, so it must keep the product's axes.
    owners = (op for op in module.region.walk() if isinstance(op, matmul.OfBuffers | seq.Tiled))
    kept = {op for each in owners for op in each.region.ops}
    convert_partially(module, {seq.Dispatch: lambda op: None if op in kept else _unroll_one(op)})
    remove_dead_ops(module.region)


def _unroll_one(op: seq.Dispatch) -> list[Value] | None:
    space = op.arrays[0].shaped.shape
    for number in reversed(range(len(space))):
        if is_short(space[number]) and number not in op.reduced and _gains(op, number):
            _unroll(op, number)
            return []
    return None


def _gains(op: seq.Dispatch, number: int) -> bool:
    spans = [seq.varying_axes(array) for array in op.arrays]
    if op.serial or any(number not in axes for axes in spans[op.read_count :]):
        return False
    count = op.arrays[0].shaped.shape[number].static or 0
    neighbour = number - 1 if number else 1
    is_shared = any(neighbour in axes and number not in axes for axes in spans)
    return (
        (is_shared or _has_narrow_columns(op, number))
        and sum(count if number in axes else 1 for axes in spans) <= MOST_ARRAYS
        and count * len(op.region.find(hlo.Combining)) <= MAX_REDUCTIONS
        and count * _varying_ops(op, [number in axes for axes in spans]) <= MOST_OPS
    )


def _has_narrow_columns(op: seq.Dispatch, number: int) -> bool:
    """Whether it reduces all else, and this axis is an array's last: too few lanes either way."""
    is_alone = len(op.reduced) == len(op.arrays[0].shaped.shape) - 1
    ends = (place_of(array)[1] for array in op.arrays[: op.read_count])
    return is_alone and any(len(index) > 1 and index[-1] == axis(number) for index in ends)


def _varying_ops(op: seq.Dispatch, varies: list[bool]) -> int:
    varying = {
        value for value, does in zip(op.region.args, varies[: op.read_count], strict=False) if does
    }
    count = 0
    for each in op.region.body:
        if not varying.isdisjoint(each.uses()):
            varying.update(each.results)
            count += 1 + sum(len(list(region.walk())) for region in each.regions)
    return count


def _unroll(op: seq.Dispatch, number: int) -> None:
    old, joint = op.arrays[0].shaped.shape, JointDispatch()
    axes, places = [axis(n) for n in range(len(old) - 1)], list(map(place_of, op.arrays))
    for position in range(old[number].static or 0):
        point = (*axes[:number], Extent.of(position), *axes[number:])
        joint.add(op, [(buffer, tuple(e.at(point) for e in index)) for buffer, index in places])
    joint.build(old[:number] + old[number + 1 :], tuple(n - (n > number) for n in op.reduced))
