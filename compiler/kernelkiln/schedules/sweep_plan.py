"""Splits the body of a dispatch into sweeps: the passes that a row needs, one after another.

Softmax has three. The first finds the maximum, the second adds up the exponentials, and the last
divides and stores. An elementwise body is just a last sweep.
"""

from __future__ import annotations

import operator
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, field
from functools import reduce

from kernelkiln.abi import Access, Span
from kernelkiln.dialects import arith, fuse, seq
from kernelkiln.ir.core import Op, Value
from kernelkiln.ir.types import Scalar

WORTH_CACHING = 8
"""The cost above which a sweep keeps a value for a later one, which would else compute it again."""


@dataclass(frozen=True)
class Array:
    number: int
    access: Access
    span: Span
    value: Value
    """The element that is read from it, or written to it."""
    rises: bool
    """It holds positions, which grow along every reduced axis."""
    last_axis: Hashable
    """Equal for views of one buffer that agree along its last axis, and None for no view."""

    @property
    def element(self) -> Scalar:
        return self.value.element


@dataclass
class Sweep:
    before: list[Op] = field(default_factory=list)
    """What can be computed once for the row, now that the earlier sweeps are done."""
    reads: list[Array] = field(default_factory=list)
    restored: list[Value] = field(default_factory=list)
    """What it loads from scratch memory, where an earlier sweep has `saved` it."""
    steps: list[Op] = field(default_factory=list)
    saved: list[Value] = field(default_factory=list)
    reductions: list[fuse.Reduce] = field(default_factory=list)
    writes: list[Array] = field(default_factory=list)
    of_row: list[Value] = field(default_factory=list)
    """What its steps use that is the same throughout a row, but may differ between rows."""
    needs: set[int] = field(default_factory=set)
    """The sweeps that must run before it, for the values that it restores."""

    @property
    def operands(self) -> list[Value]:
        return [operand for op in self.reductions for operand in op.operands]

    @property
    def results(self) -> list[Value]:
        return [result for op in self.reductions for result in op.results]

    @property
    def scans(self) -> list[fuse.Scan | fuse.Previous]:
        """With any, it must take each element of a row once, and in order."""
        return [op for op in self.steps if isinstance(op, fuse.Scan | fuse.Previous)]

    @property
    def carries(self) -> list[fuse.Carry]:
        return [op for op in self.steps if isinstance(op, fuse.Carry)]

    @property
    def state_bytes(self) -> int:
        return sum(result.element.size for result in self.results)

    @property
    def cost(self) -> int:
        moves = len(self.reads) + len(self.writes)
        return moves + sum(map(arith.cost_of, [*self.steps, *self.reductions]))

    @property
    def has_positions(self) -> bool:
        return any(array.access is Access.POSITION for array in self.reads)

    @property
    def adds_floats(self) -> bool:
        """Whether rounding errors grow with the length of the row."""
        return any(
            op.name in ("arith.add", "arith.fma") and op.result.element.kind == "f"
            for reduction in self.reductions
            for op in reduction.region.walk()
        )


class SweepPlan:
    def __init__(self, op: seq.DispatchNest, outer: Collection[int], *, cache: bool) -> None:
        """`outer` numbers the arrays that do not vary in the inner loop."""
        body = op.region
        elements = body.args[: op.read_count] + body.yielded
        self.arrays = [
            Array(number, access, _span(letters), value, rises(op, number), last_axis(op, number))
            for number, (access, letters, value) in enumerate(
                zip(op.accesses, op.spans, elements, strict=True)
            )
        ]
        reads, writes = self.arrays[: op.read_count], self.arrays[op.read_count :]
        widest = reduce(operator.or_, (array.span for array in self.arrays))
        self.streams = [array for array in self.arrays if array.span == widest]
        """The arrays that vary along the most axes. The others are reused, and stay in cache."""
        self.scalars = body.args[op.read_count :]
        self.outer_reads = [array for array in reads if array.number in outer]
        self.outer_writes = [array for array in writes if array.number in outer]
        self.has_rows = op.has_rows
        self.cached: list[Value] = []
        self.has_long_rows = False
        """The runtime may leave rows whole that are too long to count in 16 bits."""
        self.sweeps = [Sweep()]
        self._inner_reads = [array for array in reads if array.number not in outer]
        self._of_row = {array.value for array in self.outer_reads if array.span}
        self._inner_ops = self._sort_into_sweeps(body.body)
        self.last.writes = [array for array in writes if array.number not in outer]
        self._computed_in: dict[Value, int] = {}
        for number in range(len(self.sweeps)):
            self._gather_steps(number, cache)

    @staticmethod
    def for_layout(op: seq.DispatchNest, layout: seq.Layout) -> SweepPlan:
        return (
            SweepPlan.for_rows(op, cache=True)
            if op.has_rows
            else SweepPlan(op, layout.uniform, cache=False)
        )

    @staticmethod
    def for_rows(op: seq.DispatchNest, *, cache: bool) -> SweepPlan:
        return SweepPlan(op, [n for n, span in enumerate(op.spans) if "r" not in span], cache=cache)

    @property
    def reducing(self) -> list[Sweep]:
        return self.sweeps[:-1]

    @property
    def last(self) -> Sweep:
        """It makes every store, so an output may share its elements with an input."""
        return self.sweeps[-1]

    @property
    def busiest(self) -> Sweep:
        """The costliest sweep that works from the cache, or else the only one over the row."""
        later = [sweep for sweep in self.sweeps[1:] if sweep.reductions or sweep.writes]
        return max(later, key=lambda sweep: sweep.cost, default=self.sweeps[0])

    @property
    def cost(self) -> int:
        return sum(sweep.cost for sweep in self.sweeps)

    @property
    def cache_bytes(self) -> int:
        return sum(value.element.size for value in self.cached)

    @property
    def carried(self) -> list[Value]:
        """The running totals of each sweep's scans, which pass from one piece to the next."""
        return [result for sweep in self.sweeps for op in sweep.scans for result in op.results]

    def _sort_into_sweeps(self, ops: list[Op]) -> dict[Op, int]:
        """Put each reduction and each per-row op in its sweep.

        Gives the per-element ops, each with the cost of the longest chain that ends in it, and of
        the loads that it needs beyond two.
        """
        ready: dict[Value, int] = {}
        costs = {array.value: 0 for array in self._inner_reads}
        loads = {array.value: 1 << array.number for array in self._inner_reads}
        inner: dict[Op, int] = {}
        for op in ops:
            uses = op.uses()
            number = max((ready.get(value, 0) for value in uses), default=0)
            if isinstance(op, fuse.Reduce):
                self.sweeps[number].reductions.append(op)
                number += 1
                self.sweeps += [Sweep()] * (number == len(self.sweeps))
            elif isinstance(op, fuse.Scan | fuse.Previous) or any(value in costs for value in uses):
                own = arith.cost_of(op) + WORTH_CACHING * isinstance(op, fuse.Scan)
                chain = own + max(costs.get(value, 0) for value in uses)
                needed = reduce(operator.or_, (loads.get(value, 0) for value in uses))
                inner[op] = chain + 2 * max(needed.bit_count() - 2, 0)
                costs.update(dict.fromkeys(op.results, chain))
                loads.update(dict.fromkeys(op.results, needed))
            else:
                self.sweeps[number].before.append(op)
            if op not in inner and (isinstance(op, fuse.Reduce) or self._of_row.intersection(uses)):
                self._of_row.update(op.results)
            ready.update(dict.fromkeys(op.results, number))
        return inner

    def _gather_steps(self, number: int, cache: bool) -> None:
        sweep = self.sweeps[number]
        # A dict, not a set: the order of `of_row` shows in the generated code.
        needed = dict.fromkeys([*sweep.operands, *(array.value for array in sweep.writes)])
        for op, cost in reversed(self._inner_ops.items()):
            wanted = [result for result in op.results if result in needed]
            if wanted and cache and cost > WORTH_CACHING and wanted[0] in self._computed_in:
                self._restore(sweep, wanted)
            elif wanted or isinstance(op, fuse.Carry):
                sweep.steps.append(op)
                needed |= dict.fromkeys(op.uses())
        sweep.steps.reverse()
        sweep.reads = [array for array in self._inner_reads if array.value in needed]
        sweep.of_row = [value for value in needed if value in self._of_row]
        self._computed_in |= {result: number for op in sweep.steps for result in op.results}

    def _restore(self, sweep: Sweep, values: Iterable[Value]) -> None:
        for value in values:
            source = self._computed_in[value]
            sweep.restored.append(value)
            sweep.needs |= {source, *self.sweeps[source].needs}
            if value not in self.cached:
                self.cached.append(value)
                self.sweeps[source].saved.append(value)


def rises(op: seq.DispatchNest, number: int) -> bool:
    view, nest = op.arrays[number].op, op.nest.op
    if not (isinstance(view, seq.View) and isinstance(nest, seq.Collapse)):
        return False
    # A broadcast `...` would repeat its positions.
    if view.operands[0].shaped.lead not in (None, view.result.shaped.lead):
        return False
    steps = ({entry.step(axis).static for entry in view.index} - {0} for axis in nest.reduced)
    return isinstance(view.operands[0].op, seq.Positions) and all(along == {1} for along in steps)


def last_axis(op: seq.DispatchNest, number: int) -> Hashable:
    view = op.arrays[number].op
    return (view.operands[0], view.index[-1]) if isinstance(view, seq.View) and view.index else None


def _span(letters: str) -> Span:
    return Span(("p" in letters) * Span.PARALLEL | ("r" in letters) * Span.REDUCED)
