"""On the CPU, take a run of dispatches through a strip of rows at a time, if only near rows mix.

    %t = seq.alloc_heap : memref<?x?xf32, #kk.shape<m, n>>
    seq.dispatch <writes %t>
    seq.dispatch <reads %t, writes %y>
becomes
    scf.for <each strip> {
      %t = seq.alloc_heap : memref<?x?xf32, #kk.shape<$strip, n>>
      seq.dispatch <writes %t>
      seq.dispatch <reads %t, writes its rows of %y>
    }

So what fusion had to store stays in the cache: a scan, the inner one of two reductions, a costly
value under a stencil, or what goes into a narrow product or comes out of one.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from kernelkiln.dialects import builtin, memref, seq, shape
from kernelkiln.ir.core import Op, Region, Value, building
from kernelkiln.ir.rewriter import remove_dead_ops
from kernelkiln.passes.aliases import Aliases, arrays_in, memory_of
from kernelkiln.passes.devices import copy_for_each_device
from kernelkiln.passes.effects import written_by
from kernelkiln.passes.sequence.grow_outputs import copies_a_start
from kernelkiln.passes.sequence.strips.building import build_strips, derived_from
from kernelkiln.passes.sequence.strips.runs import (
    Strips,
    Work,
    arrays_of,
    find_strips,
    has_wide_rows,
    may_be_large,
    may_write,
    rows_taken,
)
from kernelkiln.passes.variables import unused_numbers

_MOVABLE = Work | memref.Load | shape.Bind | shape.Failing


def strip_temporaries(module: builtin.Module) -> None:
    if module.targets.cpus:
        copy_for_each_device(module, lambda function: bool(_Finder(function.region).runs))
    for function in (function for function in module.functions if function.device == "cpu"):
        numbers = unused_numbers(function)
        for run in _Finder(function.region).runs:
            _strip(function.region, run, numbers)
            remove_dead_ops(function.region)


class _Finder:
    def __init__(self, region: Region) -> None:
        self._ops, self._aliases = region.ops, Aliases(region)
        self._places = {op: number for number, op in enumerate(region.ops)}
        self._users: dict[Value, list[Op]] = defaultdict(list)
        self._strides = [op for op in region.ops if isinstance(op, seq.Stride)]
        for op in region.ops:
            for value in dict.fromkeys(op.uses()):
                self._users[value].append(op)
        self.runs: list[Strips] = []
        work = [op for op in region.ops if isinstance(op, Work)]
        taken = {op: rows_taken(op).keys() for op in work}
        # `grow-outputs` may skip such a copy, which is better than any strips.
        self._whole = {op for op in work if copies_a_start(op, region.args)}
        wishes: list[tuple[list[int], list[Value]]] = [
            ([self._places[first], self._places[second]], [])
            for first, second in pairwise(work)
            if taken[first] & taken[second]
        ]
        for op in (op for op in region.ops if isinstance(op, seq.AllocHeap)):
            if may_be_large(op.result) and len(workers := self._workers(op.result)) > 1:
                wishes.append(([self._places[worker] for worker in workers], [op.result]))
        self._spans = {own: (min(places), max(places)) for places, owns in wishes for own in owns}
        # Temporaries go first, since a run that only reads again must not keep them whole.
        for places, temporaries in sorted(wishes, key=lambda own: (min(own[0]), not own[1])):
            self._consider(places, temporaries)

    def _consider(self, places: list[int], temporaries: list[Value]) -> None:
        """These ops join the run before if they overlap, and if that can still go in strips."""
        earlier = self.runs[-1] if self.runs else None
        if earlier and min(places) > self._last_place(earlier):
            earlier = None
        before = self.runs[: len(self.runs) - bool(earlier)]
        tries = [earlier]
        if earlier and not earlier.halos and any(map(has_wide_rows, temporaries)):
            tries.append(None)
        for own in tries:
            span = places + [self._places[op] for op in (own.rows if own else ())]
            if before and min(span) <= self._last_place(before[-1]):
                return
            first, last = min(span), max(span)
            ops, wanted = self._ops[first : last + 1], [*(own.halos if own else ()), *temporaries]
            strips = self._strips(ops, wanted)
            if temporaries and not strips:
                # Another temporary may need a halo too, which no result can have.
                inner = (
                    t for t, (low, high) in self._spans.items() if first <= low <= high <= last
                )
                strips = self._strips(ops, [*wanted, *inner])
            if strips and (temporaries or strips.revisited):
                self.runs = [*before, strips]
                return

    def _last_place(self, run: Strips) -> int:
        return self._places[next(reversed(run.rows))]

    def _workers(self, value: Value) -> set[Op]:
        """The ops with effects that use it, or what is derived from it."""
        workers, derived = set(), [value]
        for own in derived:
            for op in self._users[own]:
                if op.pure and op.results:
                    derived += (result for result in op.results if result not in derived)
                else:
                    workers.add(op)
        return workers

    def _strips(self, span: list[Op], temporaries: list[Value]) -> Strips | None:
        work = [op for op in span if not (op.pure or isinstance(op, seq.AllocHeap))]
        if strips := self._strips_of(work, temporaries):
            return strips
        tied = self._tied(work, temporaries)
        return self._strips_of(tied, temporaries) if tied != work else None

    def _tied(self, work: list[Op], temporaries: list[Value]) -> list[Op]:
        """Without what can go ahead of the strips, such as the making of a small table."""
        tied: list[Op] = []
        touched, written = set(temporaries), set(temporaries)
        for op in work:
            own, changed = (
                {root for array in arrays_in(arrays) for root in self._aliases.roots(array)}
                for arrays in (op.uses(), written_by(op))
            )
            is_free = own.isdisjoint(written) and changed.isdisjoint(touched)
            is_free &= isinstance(op, _MOVABLE) and all(array.op for array in changed)
            if not is_free or op in (work[0], work[-1]):
                tied.append(op)
                touched, written = touched | own, written | changed
        return tied

    def _strips_of(self, work: list[Op], temporaries: list[Value]) -> Strips | None:
        run = [op for op in work if isinstance(op, Work)]
        arrays = [array for op in run for array in arrays_of(op)]
        written = {memory_of(array) for op in run for array in may_write(op)}
        is_own = all(isinstance(buffer.op, seq.AllocHeap | seq.Output) for buffer in written)
        references = filter(self._aliases.is_reference, arrays)
        is_own &= self._whole.isdisjoint(run)
        if run != work or not is_own or any(written & self._aliases.roots(r) for r in references):
            return None
        return find_strips(run, list(dict.fromkeys(temporaries)), self._strides)


def _strip(region: Region, run: Strips, numbers: Iterator[int]) -> None:
    first, *_, last = (region.ops.index(op) for op in run.rows)
    inside = derived_from(run.halos, region.ops[: last + 1])
    loop = Region()
    with building(loop, region.ops[first].location):
        build_strips(run, inside, numbers)
    gone = {*run.rows, *inside, *(own.op for own in run.halos)}
    region.ops = [
        *(op for op in region.ops[:last] if op not in gone),
        *loop.ops,
        *region.ops[last + 1 :],
    ]
