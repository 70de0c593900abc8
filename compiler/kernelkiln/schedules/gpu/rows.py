"""Rows that need several sweeps, as in softmax, and that fit in the registers of a team.

Each element is loaded once and each step is computed once, however many sweeps need it.
"""

from __future__ import annotations

from kernelkiln.abi import Group
from kernelkiln.dialects import gpu, scf, seq
from kernelkiln.dialects.num import Num, ceil_div, select
from kernelkiln.ir.types import I32, I64
from kernelkiln.options import Options
from kernelkiln.schedules.gpu import nest
from kernelkiln.schedules.gpu.nest import Axes, Walk
from kernelkiln.schedules.gpu.teams import Exchange, Teams, power_for
from kernelkiln.schedules.gpu.vectors import Line, ThreadVector, Vectorization, reduce_vectors
from kernelkiln.schedules.lanes import Lanes, flatten
from kernelkiln.schedules.sweep_plan import Sweep, SweepPlan

_VECTORS_PER_THREAD = 4


def is_stitched(plan: SweepPlan) -> bool:
    """Whether a row is gone through more than once."""
    return len(plan.reducing) + bool(plan.last.writes) > 1


class Resident:
    def __init__(
        self, op: seq.DispatchNest, plan: SweepPlan, options: Options, is_along_rows: Num
    ) -> None:
        self._op, self._plan = op, plan
        self._vectorization = Vectorization.choose(op, plan, options, _VECTORS_PER_THREAD)
        self._rows = Axes(op, plan, Group.PARALLEL, options.max_supported_rank)
        self._along = Axes(op, plan, Group.REDUCED, 1)
        threads = nest.cooperative_block_size(options)
        members = ceil_div(self._along.count, self._vectorization.elements)
        power = power_for(members, threads)
        self._teams = Teams(threads, power, power.like(0))
        # With a thread for every member of every team, the kernel needs no loop.
        most_rows = self._rows.count.like(nest.MAX_32_BIT_COUNT) >> power.to(I64)
        self.applies = (
            is_along_rows
            & self._along.outer_count.eq(1)
            & (members > 0)
            & (members <= threads)
            & (self._rows.count <= most_rows)
        )

    def launch(self) -> None:
        teams, walk = self._teams, Walk(self._rows, I32)
        count, blocks = walk.count.to(I32), ceil_div(walk.count, teams.per_block.to(I64))
        length = self._along.count.to(I32)
        with (
            self._rows.outer_loop(nest.first_elements(self._op, self._plan)) as (_, data),
            gpu.launch("resident", blocks, teams.threads),
        ):
            team, member = teams.team_and_member()
            row = gpu.block_id() * teams.per_block + team
            # A team past the last row must still synchronise. It redoes row 0, but stores nothing.
            _, start = walk.find(data, select(row < count, row, 0))
            self._run(Line(self._along, start, length), member, is_real=row < count)

    def _run(self, line: Line, member: Num, *, is_real: Num) -> None:
        plan, width = self._plan, self._vectorization.width
        lanes, exchange = nest.thread_scope(self._op, plan), Exchange(self._teams, plan)
        nest.read(lanes, plan.outer_reads, line.start)
        firsts = [(member + self._teams.size * n) * width for n in range(self._vectorization.count)]
        vectors = [ThreadVector(lanes, width, line, first) for first in firsts]
        for sweep in plan.reducing:
            lanes.run(sweep.before)
            for vector in vectors:
                _read_new(vector, sweep)
            for vector in vectors:
                _run_new(vector.lanes, sweep)
            own = lanes.combine(
                sweep, lanes.identities(sweep), reduce_vectors(lanes, sweep, vectors)
            )
            lanes.bind(sweep.results, exchange.combine(lanes, sweep, flatten(own)))
        with scf.when(is_real):
            lanes.run(plan.last.before)
            with scf.when(member.eq(0)):
                nest.write(lanes, plan.outer_writes, line.start)
            # One vector at a time, so that what only this sweep reads needs few registers.
            for vector in vectors if plan.last.writes else ():
                _read_new(vector, plan.last)
                _run_new(vector.lanes, plan.last)
                vector.write(plan.last.writes)


def _read_new(vector: ThreadVector, sweep: Sweep) -> None:
    vector.read(array for array in sweep.reads if array.value not in vector.lanes.known)


def _run_new(lanes: Lanes, sweep: Sweep) -> None:
    lanes.run(op for op in sweep.steps if op.results[0] not in lanes.known)
