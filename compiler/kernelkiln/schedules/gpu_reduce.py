"""Reductions and stitched rows on a GPU, for any strides.

A *team* of threads takes each row, and runs all its sweeps in one launch. When the rows are too few
to fill the device, each is cut into chunks with a team apiece, and every sweep is a launch of its
own. It leaves partial results in memory, which the teams of later launches combine.
"""

from __future__ import annotations

from dataclasses import dataclass

from kernelkiln.abi import WORD, Group
from kernelkiln.dialects import gpu, ptr, scf, seq, seqll
from kernelkiln.dialects.num import Num, ceil_div, i64, larger, select, smaller
from kernelkiln.ir.types import I32, I64
from kernelkiln.options import Options
from kernelkiln.schedules import gpu_nest
from kernelkiln.schedules.accumulate import accumulate
from kernelkiln.schedules.lanes import Lanes, Spread, flatten
from kernelkiln.schedules.plan import Array, Plan, Sweep

ELEMENTS_PER_THREAD = 8
TEAMS_TO_FILL_A_DEVICE = 1024
_SMALLEST_WAVE, _LARGEST_WAVE = 32, 64


@dataclass(frozen=True)
class _Task:
    """One team's share: a chunk of a row. A team past the end has nothing to do but synchronise."""

    is_real: Num
    row: Num
    chunk: Num
    member: Num
    addresses: dict[Array, Num]
    bounds: tuple[Num, Num, Num]


def schedule(op: seq.DispatchNest, options: Options) -> None:
    _Schedule(op, options).launch()


class _Schedule:
    def __init__(self, op: seq.DispatchNest, options: Options) -> None:
        self._op, self._plan = op, Plan.for_rows(op, cache=False)
        self._threads = gpu_nest.block_size(options)
        limit = options.max_supported_rank
        self._rows = gpu_nest.Axes(op, self._plan, Group.PARALLEL, limit)
        self._along = gpu_nest.Axes(op, self._plan, Group.REDUCED, limit)
        self._team = i64(1)
        for size in (1 << power for power in range(1, self._threads.bit_length())):
            is_needed = self._along.count > size // 2 * ELEMENTS_PER_THREAD
            self._team = select(is_needed, size, self._team)
        room = i64(TEAMS_TO_FILL_A_DEVICE) // larger(self._rows.count, 1)
        worthwhile = self._along.count // (4 * self._threads * ELEMENTS_PER_THREAD)
        self._pieces = larger(smaller(room, worthwhile), 1)
        self._chunks = self._pieces * self._along.outer_count
        self._is_split = self._chunks > 1
        self._slots = [result for sweep in self._plan.reducing for result in sweep.results]

    def launch(self) -> None:
        last = len(self._plan.reducing)
        cells = select(self._is_split, self._rows.count * self._chunks, 0)
        partials = seqll.Alloc.call(seqll.ComputeRange.call(cells, WORD * len(self._slots)))
        self._partials = ptr.cast(partials, gpu.GLOBAL)
        tasks = self._rows.count * self._pieces
        teams = i64(self._threads) // self._team
        blocks = gpu_nest.blocks_for(tasks, teams)
        with (
            self._rows.outer_loop(gpu_nest.first_elements(self._op, self._plan)) as (_, of_rows),
            scf.loop(select(self._is_split, 0, last), last + 1) as phase,
            self._along.outer_loop(of_rows) as (slab, data),
            gpu.launch("rows", blocks, self._threads),
            scf.loop(gpu.block_id().to(I64) * teams, tasks, blocks * teams) as first_task,
        ):
            self._run(self._task(first_task, tasks, slab, data), phase)
        seqll.Dealloc.run(partials)

    def _task(self, first: Num, tasks: Num, slab: Num, data: dict[Array, Num]) -> _Task:
        thread = gpu.thread_id()
        number = first + (thread // self._team.to(I32)).to(I64)
        member = thread.to(I64) & (self._team - 1)
        is_real = number < tasks
        row = gpu_nest.divide(select(is_real, number, 0), self._pieces)
        piece = number - row * self._pieces
        length = ceil_div(self._along.count, self._pieces)
        stop = select(is_real, smaller((piece + 1) * length, self._along.count), 0)
        bounds = piece * length + member, stop, self._team
        chunk = slab * self._pieces + piece
        return _Task(is_real, row, chunk, member, self._rows.at(data, row), bounds)

    def _run(self, task: _Task, phase: Num) -> None:
        plan, lanes = self._plan, gpu_nest.thread_scope(self._op, self._plan)
        gpu_nest.read(lanes, plan.outer_reads, task.addresses)
        for number, sweep in enumerate(plan.reducing):
            lanes.run(sweep.before)
            lanes.bind(sweep.results, self._reduce(lanes, sweep, task, phase - number))
        with scf.when(phase.eq(len(plan.reducing))):
            lanes.run(plan.last.before)
            with scf.when(task.is_real & task.member.eq(0) & task.chunk.eq(0)):
                gpu_nest.write(lanes, plan.outer_writes, task.addresses)
            if plan.last.writes:
                with scf.loop(*task.bounds) as position:
                    addresses = self._compute(lanes, plan.last, task, position)
                    gpu_nest.write(lanes, plan.last.writes, addresses)

    def _reduce(self, lanes: Lanes, sweep: Sweep, task: _Task, launches_since: Num) -> list[Num]:
        def elements(position: Num) -> list[Spread]:
            scope = lanes.inner()
            self._compute(scope, sweep, task, position)
            return [scope[operand] for operand in sweep.operands]

        def partial(chunk: Num) -> list[Spread]:
            cells = zip(sweep.results, self._cells(sweep, task.row, chunk), strict=True)
            return [[ptr.load(result.element, cell, align=WORD)] for result, cell in cells]

        start, stop, step = task.bounds
        own = start, select(launches_since < 0, 0, stop), step
        earlier = task.member, self._chunks, self._team
        totals = scf.choose(
            self._is_split & (launches_since > 0),
            lambda: flatten(accumulate(lanes, sweep, earlier, partial)),
            lambda: flatten(accumulate(lanes, sweep, own, elements)),
        )
        totals = combine_in_team(lanes, sweep, totals, self._team.to(I32), self._threads)
        with scf.when(self._is_split & launches_since.eq(0) & task.is_real & task.member.eq(0)):
            for total, cell in zip(totals, self._cells(sweep, task.row, task.chunk), strict=True):
                ptr.store(total, cell, align=WORD)
        return totals

    def _compute(self, lanes: Lanes, sweep: Sweep, task: _Task, position: Num) -> dict[Array, Num]:
        addresses = self._along.at(task.addresses, position)
        gpu_nest.read(lanes, sweep.reads, addresses)
        lanes.run(sweep.steps)
        return addresses

    def _cells(self, sweep: Sweep, row: Num, chunk: Num) -> list[Num]:
        first = self._partials + (row * self._chunks + chunk) * (WORD * len(self._slots))
        return [first + WORD * self._slots.index(result) for result in sweep.results]


def combine_in_team(
    lanes: Lanes, sweep: Sweep, totals: list[Num], team: Num, threads: int
) -> list[Num]:
    """Give every thread of a team its total. The whole block must get here.

    Partners combine their values in the same order, so all threads end with the same bits.
    """
    thread, wave = gpu.thread_id(), gpu.wave_size()

    def combined(first: list[Num], second: list[Num]) -> list[Num]:
        return flatten(lanes.combine(sweep, lanes.regroup(first), lanes.regroup(second)))

    def with_partner(power: Num, own: list[Num]) -> list[Num]:
        distance = thread.like(1) << power

        def exchange() -> list[Num]:
            pairs = [(total, gpu.shuffle_xor(total, distance)) for total in own]
            is_first = (thread & distance).eq(0)
            return combined(
                [select(is_first, mine, theirs) for mine, theirs in pairs],
                [select(is_first, theirs, mine) for mine, theirs in pairs],
            )

        return scf.choose(distance < smaller(team, wave), exchange, lambda: own)

    totals = scf.fold(thread.like(0), _LARGEST_WAVE.bit_length() - 1, 1, totals, with_partner)
    memory = gpu.shared(WORD * len(totals) * (threads // _SMALLEST_WAVE))

    def cells(of_wave: Num) -> list[Num]:
        first = memory + of_wave.to(I64) * (WORD * len(totals))
        return [first + WORD * position for position in range(len(totals))]

    def across_waves() -> list[Num]:
        with scf.when((thread % wave).eq(0)):
            for total, cell in zip(totals, cells(thread // wave), strict=True):
                ptr.store(total, cell, align=WORD)
        gpu.barrier()

        def add_wave(number: Num, so_far: list[Num]) -> list[Num]:
            pairs = zip(totals, cells(number), strict=True)
            return combined(so_far, [ptr.load(t.type, cell, align=WORD) for t, cell in pairs])

        first = (thread & -team) // wave
        whole = scf.fold(first, first + team // wave, 1, flatten(lanes.identities(sweep)), add_wave)
        gpu.barrier()
        return whole

    return scf.choose(team > wave, across_waves, lambda: totals)
