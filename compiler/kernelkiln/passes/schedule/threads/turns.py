"""A nest of loops with independent turns, as a launch with a thread for each turn.

If it reduces, or may fail, each thread leaves a record in scratch memory. A second launch of one
block joins those in a fixed order, so neither a result nor the failure that is reported depends on
the run. That failure is the earliest turn's.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate

from kernelkiln.abi import WORD
from kernelkiln.dialects import builtin, gpu, ptr, scf, seqll, shape
from kernelkiln.dialects.num import Num, ceil_div, i64, larger, select, smaller
from kernelkiln.ir.core import Value, types_of
from kernelkiln.ir.extent import Variable
from kernelkiln.ir.types import I64, U64
from kernelkiln.passes.effects import ops_within
from kernelkiln.passes.loops.reductions import Shares
from kernelkiln.passes.schedule.threads.frame import Frame, Launch, slot_size
from kernelkiln.passes.schedule.threads.thread_code import Thread
from kernelkiln.schedules.gpu import verdicts
from kernelkiln.schedules.gpu.nest import MAX_BLOCKS, Divisor
from kernelkiln.schedules.gpu.serial import THREADS

_MOST_RECORDING_BLOCKS = 1024
"""Also the size of a grid for which the host does not know the number of turns."""
_JOINING_THREADS = 256
_NO_TURN = 2**63 - 1


@dataclass(frozen=True)
class Nest:
    loops: list[scf.For]
    """Each is the last op of the one before. Their bounds come from outside them all."""
    shares: Shares


def launch_turns(nest: Nest, bindings: Mapping[Variable, Value], frame: Frame) -> None:
    """The results of the outermost loop go to their slots."""
    _Turns(nest, bindings, frame).launch()


class _Turns:
    def __init__(self, nest: Nest, bindings: Mapping[Variable, Value], frame: Frame) -> None:
        self._outer, self._shares = nest.loops[0], nest.shares
        self._bindings, self._frame = bindings, frame
        self._checks = [op for op in ops_within(self._outer) if isinstance(op, shape.Failing)]
        is_recorded = self._checks or self._outer.results
        is_known = [all(map(frame.is_on_host, loop.operands[:3])) for loop in nest.loops]
        self._loops = nest.loops if all(is_known) else nest.loops[:1]
        self._count: Num | None = None
        self._divisors: list[Divisor] = []
        self._blocks = i64(_MOST_RECORDING_BLOCKS)
        if is_known[0]:
            counts = [_count(loop, lambda v: frame.for_launch(v)[0]) for loop in self._loops]
            self._count = reduce(seqll.ComputeRange.call, counts)
            self._divisors = [Divisor(count, I64) for count in counts[1:]]
            most = _MOST_RECORDING_BLOCKS if is_recorded else MAX_BLOCKS
            wanted = ceil_div(smaller(self._count, most * THREADS), THREADS)
            self._blocks = larger(wanted, 1) if is_recorded else wanted
        self._threads = self._blocks * THREADS
        self._records = _Records(self._outer, self._checks, self._threads) if is_recorded else None

    def launch(self) -> None:
        launch = Launch(self._frame)
        with launch.building("turns", self._blocks, THREADS, self._outer.location):
            self._work(launch)
        if self._records:
            launch = Launch(self._frame)
            with launch.building("join", 1, _JOINING_THREADS, self._outer.location):
                self._join(launch, self._records)
            self._records.free()

    def _work(self, launch: Launch) -> None:
        own = gpu.block_id().to(I64) * THREADS + gpu.thread_id().to(I64)
        records, positions = self._records, list[Num]()

        def fail(check: shape.Failing, words: Sequence[Num]) -> None:
            assert records
            records.store_failure(own, positions[0], [launch.verdict_of(check), *words])

        def turn(position: Num, carried: list[Num]) -> list[Num]:
            positions.append(position)
            thread.define(self._outer.region.args[1:], carried)
            for loop, number in zip(self._loops, self._numbers(position), strict=True):
                start, _, step = map(thread.scalar, loop.operands[:3])
                thread.define(loop.region.args[:1], [start + number * step])
                thread.run(loop.region.body if loop is self._loops[-1] else loop.region.body[:-1])
            return thread.flat(self._outer.region.yielded)

        thread = Thread(launch, fail)
        thread.bind(self._bindings)
        count = _count(self._outer, thread.scalar) if self._count is None else self._count
        first = self._shares.starts(thread.flat(self._outer.operands[3:]))
        totals = scf.fold(own, count, self._threads, first, turn)
        if records:
            records.store(own, [i64(_NO_TURN), own, *totals])

    def _numbers(self, position: Num) -> list[Num]:
        """Of each loop's turn. Neighbouring threads differ in the innermost."""
        numbers = [position]
        for divisor in reversed(self._divisors):
            numbers[:1] = divisor.divide(numbers[0])
        return numbers

    def _join(self, launch: Launch, records: _Records) -> None:
        def join(number: Num, ours: list[Num]) -> list[Num]:
            theirs = records.load(number)
            is_earlier = theirs[0] < ours[0]
            failure = [select(is_earlier, b, a) for a, b in zip(ours[:2], theirs[:2], strict=True)]
            return failure + self._shares.join(ours[2:], theirs[2:])

        own, step = gpu.thread_id().to(I64), _JOINING_THREADS
        with scf.when(own < self._threads):
            records.store(own, scf.fold(own + step, self._threads, step, records.load(own), join))
        gpu.barrier()
        with scf.when(own.eq(0)):
            left = smaller(self._threads, step)
            turn, number, *totals = scf.fold(1, left, 1, records.load(own), join)
            if self._checks:
                with scf.when(turn.ne(_NO_TURN), rare=True):
                    is_awaited = any(map(verdicts.is_exception, self._checks))
                    verdicts.record(
                        launch.own_verdict(is_awaited=is_awaited), records.failure(number)
                    )
                    builtin.Leave.build()
            first = [launch.parts(value)[0] for value in self._outer.operands[3:]]
            results = self._shares.join(first, totals)
            for value, result in zip(self._outer.results, results, strict=True):
                launch.store(value, [result])


class _Records:
    """For each thread: its failing turn, its own number, its totals, and its verdict's words."""

    def __init__(self, loop: scf.For, checks: Sequence[shape.Failing], threads: Num) -> None:
        self._types = [I64, I64, *types_of(loop.results)]
        *self._offsets, self._failure = accumulate(map(slot_size, self._types), initial=0)
        self._failure_words = max((len(check.operands) or 1 for check in checks), default=0)
        self._bytes = self._failure + WORD * self._failure_words
        self._memory = seqll.Alloc.call(threads * self._bytes)
        self._first = ptr.cast(self._memory, gpu.GLOBAL)

    def free(self) -> None:
        seqll.Dealloc.run(self._memory)

    def load(self, number: Num) -> list[Num]:
        record = self._first + number * self._bytes
        fields = zip(self._types, self._offsets, strict=True)
        return [ptr.load(type_, record + offset, align=WORD) for type_, offset in fields]

    def store(self, number: Num, fields: Sequence[Num]) -> None:
        record = self._first + number * self._bytes
        for field, offset in zip(fields, self._offsets, strict=False):
            ptr.store(field, record + offset, align=WORD)

    def store_failure(self, number: Num, turn: Num, words: Sequence[Num]) -> None:
        self.store(number, [turn, number])
        verdicts.record(self._first + number * self._bytes + self._failure, words)

    def failure(self, number: Num) -> list[Num]:
        words = self._first + number * self._bytes + self._failure
        return [ptr.word_at(I64, words, position) for position in range(self._failure_words)]


def _count(loop: scf.For, number: Callable[[Value], Num]) -> Num:
    start, stop, step = map(number, loop.operands[:3])
    whole_steps = (stop - start - 1).bitcast(U64) // step.bitcast(U64)
    return select(start < stop, smaller(whole_steps, _NO_TURN // 2).bitcast(I64) + 1, 0)
