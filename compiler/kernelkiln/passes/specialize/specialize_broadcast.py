"""Have neighbouring dispatches that differ only in `...` share a pass, if nothing is broadcast.

    seq.dispatch %g, %v, %new_v {...}      // over [lead(g, v)]
    seq.dispatch %w, %new_v, %new_w {...}  // over [lead(g, v, w)]
becomes
    scf.if <lead(g, v) has as many elements as lead(g, v, w)> {
      seq.dispatch %g, %v, %w, %new_v, %new_w {...}
    } else {
      <the two dispatches>
    }

Fusion keeps them apart, since each result has a shape of its own, but most callers pass one shape.
`plan-buffers` has run, so the joint dispatch must be right for every buffer that it has reused.
"""

from __future__ import annotations

import operator
from functools import partial, reduce
from itertools import product

from kernelkiln.dialects import arith, builtin, hlo, scf, seq
from kernelkiln.dialects.num import Num
from kernelkiln.dialects.shape import extent_value
from kernelkiln.ir.core import Value, insert
from kernelkiln.ir.extent import Extent, Lead
from kernelkiln.ir.types import Shaped
from kernelkiln.passes.aliases import memory_of
from kernelkiln.passes.fuse.fusion_groups import MAX_REDUCTIONS
from kernelkiln.passes.joint_dispatch import MOST_ARRAYS, JointDispatch, join_runs, place_of

_COST_OF_A_READ = 50
"""Work that costs more than this for each read that is saved is not worth compiling twice."""


def specialize_broadcast(module: builtin.Module) -> None:
    for function in module.functions:
        if len(_leads_of(function.region.find(seq.Dispatch))) < 2:
            continue
        arguments = function.region.args
        in_place = {
            (output.result, arguments[position])
            for output in function.region.find(seq.Output)
            for position in output.in_place
            if _may_coincide(output.result.shaped, arguments[position].shaped)
        }
        join_runs(function.region, partial(_can_follow, in_place), _join)


def _may_coincide(first: Shaped, second: Shaped) -> bool:
    """Whether a result can be written in place. If not, an overlap gets it a temporary."""
    has_same_rank = len(first.named_shape) == len(second.named_shape)
    return has_same_rank and first.element.size == second.element.size


def _leads_of(ops: list[seq.Dispatch]) -> list[Lead]:
    return list(dict.fromkeys(lead for op in ops if (lead := op.arrays[0].shaped.lead)))


def _can_follow(
    in_place: set[tuple[Value, Value]], run: list[seq.Dispatch], op: seq.Dispatch
) -> bool:
    everyone = [*run, op]
    spaces = [each.arrays[0].shaped for each in everyone]
    return (
        not op.recurs
        and all(space.lead and space.named_shape == spaces[0].named_shape for space in spaces)
        and len({each.reduced for each in everyone} - {()}) <= 1
        and sum(len(each.arrays) for each in everyone) <= MOST_ARRAYS
        and sum(len(each.region.find(hlo.Combining)) for each in everyone) <= MAX_REDUCTIONS
        and all(_meet_only_within_points(in_place, earlier, op) for earlier in run)
    )


def _meet_only_within_points(
    in_place: set[tuple[Value, Value]], earlier: seq.Dispatch, later: seq.Dispatch
) -> bool:
    """Whether no point of one writes an element that another point of the other touches."""
    rank = len(earlier.arrays[0].shaped.shape)
    for (m, first), (n, second) in product(enumerate(earlier.arrays), enumerate(later.arrays)):
        was_written, is_written = m >= earlier.read_count, n >= later.read_count
        old, new = memory_of(first), memory_of(second)
        # `plan-buffers` lets a result overwrite an argument only after all other reads of it.
        if (was_written or is_written) and (old is new or (new, old) in in_place):
            (buffer, index), (other, other_index) = place_of(first), place_of(second)
            if (buffer, other, index) != (old, new, other_index):
                return False
            # Several points read this element, so one could overwrite it before the others do.
            if not was_written and len(seq.varying_axes(first)) < rank:
                return False
    return True


def _join(run: list[seq.Dispatch]) -> None:
    def apart() -> list[Num]:
        for op in run:
            insert(op)
        return []

    leads = _leads_of(run)
    if len(leads) < 2 or not _gains(run):
        apart()
        return
    widest = reduce(operator.or_, leads)

    def together() -> list[Num]:
        joint = JointDispatch()
        for op in run:
            joint.add(op, [place_of(array) for array in op.arrays])
        space = (Extent.of(widest), *run[0].arrays[0].shaped.named_shape)
        joint.build(space, max(op.reduced for op in run))
        return []

    # Broadcasting that adds no elements adds only axes of extent 1, or leaves an array empty.
    count = Num(extent_value(Extent.of(widest)))
    agree = (count.eq(Num(extent_value(Extent.of(lead)))) for lead in leads if lead != widest)
    scf.choose(reduce(operator.and_, agree), together, apart)


def _gains(run: list[seq.Dispatch]) -> bool:
    places = [place_of(array) for op in run for array in op.arrays]
    saved = len(places) - len(set(places))
    cost = sum(arith.cost_of(step) for op in run for step in op.region.ops)
    return saved > 0 and cost <= _COST_OF_A_READ * saved
