"""Rows that need several sweeps, as in softmax, and that fit in the registers of a team."""

from __future__ import annotations

from kernelkiln.abi import Group
from kernelkiln.dialects import gpu, scf, seq
from kernelkiln.dialects.num import Num, ceil_div, i64, larger, select
from kernelkiln.ir.types import I32, I64
from kernelkiln.options import Options
from kernelkiln.schedules.gpu import nest
from kernelkiln.schedules.gpu.keeping import Keeping
from kernelkiln.schedules.gpu.nest import Axes, Walk
from kernelkiln.schedules.gpu.slots import Slots
from kernelkiln.schedules.gpu.stretches import all_wide
from kernelkiln.schedules.gpu.teams import COALESCED_VECTORS, RowExchange, power_for
from kernelkiln.schedules.gpu.vectors import (
    Line,
    Vectorization,
    size_of,
)
from kernelkiln.schedules.lanes import Lanes
from kernelkiln.schedules.sweep_plan import SweepPlan
from kernelkiln.targets.gpus import LARGE_TEAMS

_SLOTS, _KEPT_BYTES = 8, 128
"""Of one thread. That is half the registers that it has in the largest block."""
_LARGEST_BODY_IN_LARGE_BLOCKS = 100
"""A larger one may need more than the other half."""


def is_stitched(plan: SweepPlan) -> bool:
    """Whether a row is gone through more than once, and few enough totals come of it."""
    return len(plan.reducing) + bool(plan.last.writes) > 1 and RowExchange.fits(plan)


def _most_threads(op: seq.DispatchNest, plan: SweepPlan, options: Options) -> int:
    """The more there may be, the fewer registers each has. Work in f64 takes twice as many."""
    if options.tile_size or size_of(op) > _LARGEST_BODY_IN_LARGE_BLOCKS:
        return nest.cooperative_block_size(options)
    totals = (total.element for sweep in plan.reducing for total in sweep.results)
    return nest.MAX_THREADS >> any(each.kind in "fc" and each.size > 4 for each in totals)


class Resident:
    def __init__(
        self, op: seq.DispatchNest, plan: SweepPlan, options: Options, is_along_rows: Num
    ) -> None:
        self._op, self._plan, self._keeping = op, plan, Keeping.choose(op, plan)
        most = max(_KEPT_BYTES // self._keeping.bytes, 1)
        self._vectorization = Vectorization.choose(op, plan, options, count=_SLOTS, most=most)
        self._rows = Axes(op, plan, Group.PARALLEL, options.max_supported_rank)
        self._along = Axes(op, plan, Group.REDUCED, 1)
        self._usual_threads = nest.cooperative_block_size(options)
        self._most_threads = _most_threads(op, plan, options)
        self._is_largest = self._most_threads == nest.MAX_THREADS and not options.tile_size
        most_members = i64(self._most_threads)
        if self._is_largest:
            most_members = select(gpu.target_has(LARGE_TEAMS), most_members, most_members // 2)
        self._vectors = ceil_div(self._along.count, self._vectorization.width)
        members = ceil_div(self._vectors, self._vectorization.count)
        self._power = larger(
            power_for(members, self._most_threads), power_for(self._vectors, COALESCED_VECTORS)
        )
        # With a thread for every member of every team, the kernel needs no loop.
        most_rows = self._rows.count.like(nest.MAX_32_BIT_COUNT) >> self._power.to(I64)
        self.applies = (
            is_along_rows
            & self._along.outer_count.eq(1)
            & (members > 0)
            & (members <= most_members)
            & (self._rows.count <= most_rows)
        )

    def launch(self) -> None:
        power, walk, plan = self._power, Walk(self._rows, I32), self._plan
        size = power.like(1) << power
        threads = larger(size, self._usual_threads)
        per_block, count = threads >> power, walk.count.to(I32)
        length, whole_slots = self._along.count.to(I32), (self._vectors.to(I32) - 1) >> power
        # Each phase has parameters of its own, or what comes of them would be kept, and spill.
        phases = [(size + n, whole_slots + n) for n in range(len(plan.sweeps) + 1)]
        with self._rows.outer_loop(nest.first_elements(self._op, plan)) as (_, data):
            is_plain = all_wide(self._vectorization.width, data, self._along, self._rows)
            blocks = ceil_div(walk.count, per_block.to(I64))
            with gpu.launch(
                "resident",
                blocks,
                self._most_threads,
                threads_used=threads,
                keeps_rows=self._is_largest,
            ):
                row = gpu.block_id() * per_block + (gpu.thread_id() >> power)
                # A team past the last row must still synchronise. It redoes row 0, with no store.
                _, start = walk.find(data, select(row < count, row, 0))
                lanes, member = nest.thread_scope(self._op, plan), gpu.thread_id() & (size - 1)
                line = Line(self._along, start, length)
                slots = Slots(lanes, self._vectorization, line, member, phases, is_plain)
                nest.read(lanes, plan.outer_reads, start)
                self._reduce(lanes, slots, RowExchange(size))
                with scf.when(row < count):
                    lanes.run(plan.last.before)
                    with scf.when(member.eq(0)):
                        nest.write(lanes, plan.outer_writes, start)
                    if plan.last.writes:
                        slots.finish(self._keeping.stages[-1], plan.last.writes)

    def _reduce(self, lanes: Lanes, slots: Slots, exchange: RowExchange) -> None:
        slots.load(self._keeping.early_reads)
        for sweep, stage in zip(self._plan.reducing, self._keeping.stages, strict=False):
            lanes.run(sweep.before)
            lanes.bind(sweep.results, exchange.combine(lanes, sweep, slots.reduce(sweep, stage)))
