"""Reductions and stitched rows on a GPU, for any strides and any length.

A team of threads streams through each row, once for each sweep, all in one launch. When the rows
are too few to fill the device, the reduction is split, as in split-k: each row is cut into chunks
with a team apiece, and every sweep is a launch of its own. It leaves partial results in memory,
which the teams of later launches combine. If those are many, or the host has to loop over some
reduced axes, one more launch first combines each row's partial results into one.
No atomics are used, so the order is the same in every run.
"""

from __future__ import annotations

from dataclasses import dataclass

from kernelkiln.abi import WORD, Access, Group, Span
from kernelkiln.dialects import gpu, ptr, scf, seq, seqll
from kernelkiln.dialects.num import Num, ceil_div, i64, larger, select, smaller
from kernelkiln.ir.types import I64
from kernelkiln.options import Options
from kernelkiln.schedules.accumulate import accumulate
from kernelkiln.schedules.gpu import nest
from kernelkiln.schedules.gpu.merged_sweeps import with_merged_sweeps
from kernelkiln.schedules.gpu.nest import Addresses, Axes, Divisor, Walk, widened
from kernelkiln.schedules.gpu.rows import Resident, is_stitched
from kernelkiln.schedules.gpu.teams import COALESCED_VECTORS, Exchange, Teams, power_for
from kernelkiln.schedules.gpu.vectors import Line, ThreadVector, Vectorization, reduce_vectors
from kernelkiln.schedules.lanes import Lanes, Spread, flatten
from kernelkiln.schedules.sweep_plan import Sweep, SweepPlan

_BUSY_THREADS = 1 << 17
"""With fewer, a large GPU's memory stands idle, and long rows are cut into chunks."""
_SPLIT_THREADS = 1 << 19
"""How many threads a split reduction aims for."""
_FEW_TRIPS, _TRIPS_WORTH_A_LAUNCH, _MAX_TRIPS = 4, 16, 1024
"""Trip counts of one thread's loop. The maximum keeps a sum about as accurate as a pairwise one."""
_MAX_PARTIALS = 64
"""The most partial results for one thread to combine, unless `_MAX_TRIPS` calls for more."""
_COALESCED_COLUMNS = 32


@dataclass(frozen=True)
class _Launch:
    """A launch of the sweep `phase`, at position `outer` of the host's loop over reduced axes."""

    phase: Num
    stored: Num
    """How many sweeps have all their partial results in memory."""
    outer: Num
    teams: Teams
    chunks: Num


@dataclass(frozen=True)
class _Task:
    """One team's share: a chunk of a row. A team past the end has nothing to do but synchronise."""

    row: Num
    chunk: Num
    member: Num
    is_leader: Num
    addresses: Addresses
    bounds: tuple[Num, Num, Num]


def schedule(op: seq.DispatchNest, options: Options) -> None:
    plan, merged = SweepPlan.for_rows(op, cache=False), with_merged_sweeps(op)
    streamed = _Streamed(merged, SweepPlan.for_rows(merged, cache=False), options)
    fast = Resident(op, plan, options, ~streamed.is_down_columns) if is_stitched(plan) else None
    nest.launch_either(fast, streamed.launch)


class _Streamed:
    """In each trip of its loop, a thread takes a few adjacent vectors of one line of the row."""

    def __init__(self, op: seq.DispatchNest, plan: SweepPlan, options: Options) -> None:
        self._op, self._plan = op, plan
        self._vectorization = Vectorization.choose(op, plan, options, count=2)
        self._threads = nest.cooperative_block_size(options)
        self._rows = Axes(op, plan, Group.PARALLEL, options.max_supported_rank)
        self._along = Axes(op, plan, Group.REDUCED, options.max_supported_rank)
        self._slots = [result for sweep in plan.reducing for result in sweep.results]
        self.is_down_columns = (self._rows.count > 1) & (
            _inner_strides(self._rows) < _inner_strides(self._along)
        )

    def launch(self) -> None:
        rows, along, last = self._rows, self._along, len(self._plan.reducing)
        self._row_walk, self._row_count = Walk(rows, I64), Divisor(rows.count, I64)
        self._trips = Walk(along, I64, [ceil_div(along.sizes[0], self._vectorization.elements)])
        teams = self._teams()
        chunks = self._chunks_per_launch(teams.size.to(I64))
        self._chunks = chunks * along.outer_count
        self._is_split = self._chunks > 1
        # Even an empty allocation is a node of a graph, and a wait on a device without pools.
        (partials,) = scf.choose(self._is_split, self._allocate, lambda: [ptr.null()])
        self._partials = ptr.cast(partials, gpu.GLOBAL)
        # Without a merge, each team of a later sweep would combine all the partial results.
        is_revisited = last > 1 or bool(self._plan.last.writes)
        merges = (along.outer_count > 1) | (chunks > teams.size.to(I64) * _FEW_TRIPS) & is_revisited
        self._settled_chunks = select(merges, 1, self._chunks)
        with (
            rows.outer_loop(nest.first_elements(self._op, self._plan)) as (_, of_rows),
            scf.loop(select(self._is_split, 0, last), last + 1) as phase,
            along.outer_loop(of_rows, (merges & (phase < last)).to(I64)) as (outer, data),
        ):
            # These launches only combine partial results, for which one team a row will do.
            is_merge = outer.eq(along.outer_count)
            finishes = self._is_split & phase.eq(last) & (not self._plan.last.writes)
            combines = is_merge | finishes
            power = select(combines, power_for(self._chunks, self._threads), teams.power)
            launch = _Launch(
                phase,
                select(self._is_split, phase + is_merge.to(I64), 0),
                select(is_merge, 0, outer),
                Teams(self._threads, power, select(combines, 0, teams.spacing)),
                select(combines, (is_merge | outer.eq(0)).to(I64), chunks),
            )
            self._launch(launch, data)
        seqll.Dealloc.run(partials)

    def _allocate(self) -> list[Num]:
        cells = self._rows.count * self._chunks
        return [seqll.Alloc.call(seqll.ComputeRange.call(cells, WORD * len(self._slots)))]

    def _teams(self) -> Teams:
        """Large enough for coalesced accesses, and small enough that each member has work."""
        trips, whole_block = self._trips.count, self._threads.bit_length() - 1
        power = power_for(ceil_div(trips, _FEW_TRIPS), self._threads)
        along_rows = larger(power, power_for(trips, COALESCED_VECTORS))
        columns = power_for(self._rows.sizes[0], _COALESCED_COLUMNS)
        power = select(self.is_down_columns, smaller(power, whole_block - columns), along_rows)
        return Teams(self._threads, power, select(self.is_down_columns, whole_block - power, 0))

    def _chunks_per_launch(self, team: Num) -> Num:
        """How many chunks to cut a row into, within the axes that a launch covers."""
        trips, threads = ceil_div(self._trips.count, team), larger(self._rows.count * team, 1)
        wanted = smaller(i64(_SPLIT_THREADS) // threads, trips // _FEW_TRIPS)
        is_worthwhile = (threads < _BUSY_THREADS) & (trips >= _TRIPS_WORTH_A_LAUNCH)
        chunks = select(is_worthwhile, smaller(wanted, team * _MAX_PARTIALS), 1)
        return larger(chunks, ceil_div(trips, _MAX_TRIPS))

    def _launch(self, launch: _Launch, data: Addresses) -> None:
        size, per_block = launch.teams.size.to(I64), launch.teams.per_block.to(I64)
        tasks = self._rows.count * launch.chunks
        length = ceil_div(self._trips.count, larger(launch.chunks, 1) * size) * size
        first_chunk = launch.outer * launch.chunks
        # The host loops over what exceeds one grid: a loop in the kernel takes many registers.
        per_grid = i64(nest.MAX_32_BIT_COUNT) // size
        with scf.loop(0, tasks, per_grid) as first:
            blocks = ceil_div(smaller(tasks - first, per_grid), per_block)
            with gpu.launch("streamed", blocks, self._threads):
                team, member = launch.teams.team_and_member()
                number = first + widened(gpu.block_id() * launch.teams.per_block + team)
                is_real = number < tasks
                chunk, row = self._row_count.divide(select(is_real, number, 0))
                stop = select(is_real, smaller((chunk + 1) * length, self._trips.count), 0)
                _, addresses = self._row_walk.find(data, row)
                bounds = chunk * length + widened(member), stop, size
                is_leader = is_real & member.eq(0)
                task = _Task(row, first_chunk + chunk, member, is_leader, addresses, bounds)
                self._run(launch, task)

    def _run(self, launch: _Launch, task: _Task) -> None:
        plan, lanes = self._plan, nest.thread_scope(self._op, self._plan)
        exchange = Exchange(launch.teams, plan)
        nest.read(lanes, plan.outer_reads, task.addresses)
        for number, sweep in enumerate(plan.reducing):
            lanes.run(sweep.before)
            totals = exchange.combine(lanes, sweep, self._share(lanes, number, launch, task))
            with scf.when(self._is_split & launch.phase.eq(number) & task.is_leader):
                for total, cell in zip(totals, self._cells(sweep, task, task.chunk), strict=True):
                    ptr.store(total, cell, align=WORD)
            lanes.bind(sweep.results, totals)
        with scf.when(launch.phase.eq(len(plan.reducing))):
            lanes.run(plan.last.before)
            with scf.when(task.is_leader & task.chunk.eq(0)):
                nest.write(lanes, plan.outer_writes, task.addresses)
            if plan.last.writes:
                with scf.loop(*task.bounds) as trip:
                    for vector in self._compute(lanes, plan.last, task, trip):
                        vector.write(plan.last.writes)

    def _share(self, lanes: Lanes, number: int, launch: _Launch, task: _Task) -> list[Num]:
        """This thread's part of a sweep's totals: of elements, or of earlier partial results."""
        sweep = self._plan.sweeps[number]

        def elements(trip: Num) -> list[Spread]:
            return reduce_vectors(lanes, sweep, self._compute(lanes, sweep, task, trip))

        def partial(chunk: Num) -> list[Spread]:
            cells = zip(sweep.results, self._cells(sweep, task, chunk), strict=True)
            return [[ptr.load(result.element, cell, align=WORD)] for result, cell in cells]

        start, stop, step = task.bounds
        chunks = select(launch.phase > number, self._settled_chunks, self._chunks)
        earlier = widened(task.member), chunks, step
        own = start, select(launch.phase < number, 0, stop), step
        return scf.choose(
            launch.stored > number,
            lambda: flatten(accumulate(lanes, sweep, earlier, partial)),
            lambda: flatten(accumulate(lanes, sweep, own, elements)),
        )

    def _compute(self, lanes: Lanes, sweep: Sweep, task: _Task, trip: Num) -> list[ThreadVector]:
        width, elements = self._vectorization.width, self._vectorization.elements
        (number,), addresses = self._trips.find(task.addresses, trip)
        line = Line.segment(self._along, addresses, number, elements)
        vectors = [ThreadVector(lanes, *line.clipped(n, width)) for n in range(elements // width)]
        for vector in vectors:
            vector.read(sweep.reads)
        for vector in vectors:
            vector.lanes.run(sweep.steps)
        return vectors

    def _cells(self, sweep: Sweep, task: _Task, chunk: Num) -> list[Num]:
        first = self._partials + (task.row * self._chunks + chunk) * (WORD * len(self._slots))
        return [first + WORD * self._slots.index(result) for result in sweep.results]


def _inner_strides(axes: Axes) -> Num:
    """How far a step along the innermost axis goes, in all the arrays that span both groups."""
    steps = [
        abs(strides[0])
        for array, strides in axes.strides.items()
        if array.span == Span.PARALLEL | Span.REDUCED and array.access is not Access.POSITION
    ]
    return sum(steps, i64(0))
