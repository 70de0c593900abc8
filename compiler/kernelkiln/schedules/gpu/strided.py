"""Elementwise work on arrays of any strides and rank.

Neighbouring threads take neighbouring elements, so their accesses coalesce however the arrays are
aligned. The longest axis is cut into a few equal parts, and a thread takes the same place in each.
It then finds its coordinates once, and has several loads in flight.
"""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from functools import reduce

from kernelkiln.abi import Access, Group, Span
from kernelkiln.dialects import gpu, ptr, scf, seq
from kernelkiln.dialects.num import Num, ceil_div, i64, larger, select, smaller
from kernelkiln.ir.core import Value
from kernelkiln.ir.types import I32, I64
from kernelkiln.options import Options
from kernelkiln.schedules.gpu import nest
from kernelkiln.schedules.gpu.nest import Axes, Walk
from kernelkiln.schedules.gpu.stretches import Stretch
from kernelkiln.schedules.gpu.vectors import ThreadVector
from kernelkiln.schedules.sweep_plan import Array, SweepPlan

_MOST_PARTS = 4
_LARGEST_GRID = (1 << 31) - 1
_PLACE = Array(-1, Access.POSITION, Span.PARALLEL, Value(I64), False, None)
"""Stands for the coordinate along the axis that is cut."""


def launch(op: seq.DispatchNest, plan: SweepPlan, options: Options, width: int) -> None:
    """`width` is how many elements a thread can afford to hold."""
    parts, threads = min(width, _MOST_PARTS), nest.block_size(options)
    axes = Axes(op, plan, Group.PARALLEL, options.max_supported_rank)
    longest = reduce(larger, axes.sizes)
    length, left_over = longest // parts, longest % parts
    is_cut = _first_of([size.eq(longest) for size in axes.sizes])
    steps = dict.fromkeys(plan.arrays, i64(0)) | {
        array: length * sum((own * cut for own, cut in zip(strides, is_cut, strict=True)), i64(0))
        for array, strides in axes.strides.items()
    }
    # The places that are left over come first, and their threads store only one element.
    walked, skipped = copy(axes), length * (parts - 1)
    walked.sizes = [size - cut * skipped for size, cut in zip(axes.sizes, is_cut, strict=True)]
    walked.strides = axes.strides | {_PLACE: is_cut}
    walk, per_grid = Walk(walked, I64), _LARGEST_GRID // threads * threads
    with (
        axes.outer_loop(nest.first_elements(op, plan)) as (_, data),
        # Even a launch of no blocks loads the kernels, which a later capture may need.
        scf.loop(0, larger(walk.count, 1), per_grid) as first,
        gpu.launch("strided", ceil_div(smaller(walk.count - first, per_grid), threads), threads),
    ):
        position = first + nest.widened(gpu.block_id() * threads + gpu.thread_id())
        with scf.when(position < walk.count):
            _, addresses = walk.find(data | {_PLACE: ptr.null()}, position)
            stretch = Stretch(parts, addresses, steps, i64(parts).to(I32))
            own = ThreadVector(nest.elementwise_scope(op, plan, data), stretch)
            own.read(plan.last.reads, Stretch.load_by_lane)
            own.lanes.run(plan.last.steps)
            is_left_over = ptr.as_integer(addresses[_PLACE]) < left_over
            own.stretch = replace(stretch, count=select(is_left_over, 1, stretch.count))
            own.write(plan.last.writes, Stretch.store_by_lane)


def _first_of(truths: list[Num]) -> list[Num]:
    """An i64 for each: 1 for the first that holds, and else 0."""
    marks: list[Num] = []
    for truth in truths:
        marks.append(truth.to(I64) * (1 - sum(marks, i64(0))))
    return marks
