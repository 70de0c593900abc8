"""Teams: the threads of a block that reduce one row together."""

from __future__ import annotations

from dataclasses import dataclass

from kernelkiln.dialects import gpu, ptr, scf
from kernelkiln.dialects.num import Num, select
from kernelkiln.ir.types import I32
from kernelkiln.schedules.gpu import nest
from kernelkiln.schedules.lanes import Lanes, flatten
from kernelkiln.schedules.sweep_plan import Sweep, SweepPlan


@dataclass(frozen=True)
class Teams:
    """How the host divides a block. A team has 2^`power` members, 2^`spacing` threads apart.

    To reduce along rows, adjacent threads are in one team. To reduce down columns, they are in
    adjacent teams. Either way a wave's accesses are coalesced.
    """

    threads: int
    power: Num
    spacing: Num

    @property
    def size(self) -> Num:
        return self.power.like(1) << self.power

    @property
    def per_block(self) -> Num:
        return self.power.like(self.threads) >> self.power

    def team_and_member(self) -> tuple[Num, Num]:
        """In a kernel: the number of this thread's team in the block, and its own in the team."""
        thread = gpu.thread_id()
        team = select(self.spacing.eq(0), thread >> self.power, thread & (self.per_block - 1))
        return team, (thread >> self.spacing) & (self.size - 1)


def power_for(count: Num, limit: int) -> Num:
    """The least p such that 2^p reaches `count`, or else `limit`, which is a power of two."""
    powers = [(count > 1 << power).to(I32) for power in range(limit.bit_length() - 1)]
    return sum(powers[1:], powers[0])


class Exchange:
    """An all-reduce within each team: by shuffles in a wave, and by shared memory across waves."""

    def __init__(self, teams: Teams, plan: SweepPlan) -> None:
        self._teams = teams
        sizes = [[result.element.size for result in sweep.results] for sweep in plan.reducing]
        self._cell = max((size for each in sizes for size in each), default=1)
        self._plane = self._cell * teams.threads
        self._planes = min(max(map(len, sizes), default=0), gpu.MAX_SHARED // self._plane)
        if self._planes:
            self._memory = gpu.shared(self._planes * self._plane)

    def combine(self, lanes: Lanes, sweep: Sweep, totals: list[Num]) -> list[Num]:
        """Give every member its team's total. The whole block must get here.

        Partners combine their values in the same order, so all members end with the same bits.
        """
        thread, teams = gpu.thread_id(), self._teams

        def with_partner(power: Num, own: list[Num]) -> list[Num]:
            distance = thread.like(1) << power
            theirs = scf.choose(
                distance < gpu.wave_size(),
                lambda: [gpu.shuffle_xor(total, distance) for total in own],
                lambda: self._through_memory(own, thread, thread ^ distance),
            )
            is_first = (thread & distance).eq(0)
            first = [[select(is_first, a, b)] for a, b in zip(own, theirs, strict=True)]
            second = [[select(is_first, b, a)] for a, b in zip(own, theirs, strict=True)]
            return flatten(lanes.combine(sweep, first, second))

        return scf.fold(teams.spacing, teams.spacing + teams.power, 1, totals, with_partner)

    def _through_memory(self, own: list[Num], thread: Num, partner: Num) -> list[Num]:
        mine, theirs = (self._memory + nest.widened(n * self._cell) for n in (thread, partner))
        received = []
        for start in range(0, len(own), self._planes):
            batch = list(enumerate(own[start : start + self._planes]))
            for plane, value in batch:
                ptr.store(value, mine + plane * self._plane, align=self._cell)
            gpu.barrier()
            for plane, value in batch:
                cell = theirs + plane * self._plane
                received.append(ptr.load(value.type, cell, align=self._cell))
            gpu.barrier()
        return received
