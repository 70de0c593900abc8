"""Stitched rows, such as softmax, that fit in the registers of a team.

Each element is loaded once and each step is computed once, however many sweeps need it.
"""

from __future__ import annotations

from kernelkiln.abi import Group
from kernelkiln.dialects import gpu, scf, seq
from kernelkiln.dialects.num import Num, ceil_div, select
from kernelkiln.ir.types import I32, I64
from kernelkiln.options import Options
from kernelkiln.schedules.gpu import nest
from kernelkiln.schedules.gpu import packs as gpu_packs
from kernelkiln.schedules.gpu.nest import Axes, Walk
from kernelkiln.schedules.gpu.packs import Line, Pack, Packing
from kernelkiln.schedules.gpu.teams import Exchange, Teams, power_for
from kernelkiln.schedules.lanes import Lanes, flatten
from kernelkiln.schedules.plan import Plan, Sweep

_PACKS = 4


def is_stitched(plan: Plan) -> bool:
    """Whether a row is gone through more than once."""
    return len(plan.reducing) + bool(plan.last.writes) > 1


class Resident:
    def __init__(
        self, op: seq.DispatchNest, plan: Plan, options: Options, is_along_rows: Num
    ) -> None:
        self._op, self._plan = op, plan
        self._packing = Packing.choose(op, plan, options, _PACKS)
        self._rows = Axes(op, plan, Group.PARALLEL, options.max_supported_rank)
        self._along = Axes(op, plan, Group.REDUCED, 1)
        threads = nest.cooperative_block_size(options)
        members = ceil_div(self._along.count, self._packing.elements)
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
            team, member = teams.place()
            row = gpu.block_id() * teams.per_block + team
            # A team past the last row must still synchronise. It goes through the first.
            _, start = walk.find(data, select(row < count, row, 0))
            self._run(Line(self._along, start, length), member, is_real=row < count)

    def _run(self, line: Line, member: Num, *, is_real: Num) -> None:
        plan, width = self._plan, self._packing.width
        lanes, exchange = nest.thread_scope(self._op, plan), Exchange(self._teams, plan)
        nest.read(lanes, plan.outer_reads, line.start)
        firsts = [(member + self._teams.size * n) * width for n in range(self._packing.count)]
        packs = [Pack(lanes, width, line, first) for first in firsts]
        for sweep in plan.reducing:
            lanes.run(sweep.before)
            for pack in packs:
                _read_new(pack, sweep)
            for pack in packs:
                _run_new(pack.lanes, sweep)
            own = lanes.combine(
                sweep, lanes.identities(sweep), gpu_packs.total(lanes, sweep, packs)
            )
            lanes.bind(sweep.results, exchange.combine(lanes, sweep, flatten(own)))
        with scf.when(is_real):
            lanes.run(plan.last.before)
            with scf.when(member.eq(0)):
                nest.write(lanes, plan.outer_writes, line.start)
            # Pack by pack, so that what only this sweep reads needs few registers.
            for pack in packs if plan.last.writes else ():
                _read_new(pack, plan.last)
                _run_new(pack.lanes, plan.last)
                pack.write(plan.last.writes)


def _read_new(pack: Pack, sweep: Sweep) -> None:
    pack.read(array for array in sweep.reads if array.value not in pack.lanes.known)


def _run_new(lanes: Lanes, sweep: Sweep) -> None:
    lanes.run(op for op in sweep.steps if op.results[0] not in lanes.known)
