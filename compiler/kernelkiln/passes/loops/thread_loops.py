"""Share the outermost independent loop of each nest among threads.

    %sum = scf.for %i = 0 to %n iter_args(%s = %first) {...} {reorders = true}
becomes
    %sum = scf.parallel %c0, %n, <the cost of a turn>, %first {
    ^bb0(%low, %high):
      scf.yield <scf.for %i = %low to %high iter_args(%s = 0) {...}>
    } {<add>}

The runtime hands chunks out as threads become free, so the turns of a triangle may differ in cost.
"""

from __future__ import annotations

from kernelkiln.dialects import arith, builtin, matmul, memref, scf, seq, shape
from kernelkiln.dialects.num import Num, larger, nums, select, smaller, values
from kernelkiln.ir.core import Op, Region, Value, building, insert
from kernelkiln.ir.types import I64
from kernelkiln.passes.gathers import operands_of
from kernelkiln.passes.loops.analysis.carried import classify
from kernelkiln.passes.loops.analysis.facts import GREATEST, Unknown
from kernelkiln.passes.loops.analysis.integers import Integers, first_at
from kernelkiln.passes.loops.analysis.nests import is_loop, is_scalar_code, looping_programs, within
from kernelkiln.passes.loops.analysis.polynomials import Polynomial, number
from kernelkiln.passes.loops.folding import take_results
from kernelkiln.passes.loops.guards import Entry, count_of_turns
from kernelkiln.passes.loops.reductions import Shares
from kernelkiln.passes.loops.remarks import note
from kernelkiln.passes.sequence.strips.building import SHARED_STRIPS

_USUAL_TURNS = 16
"""Of an inner loop whose length depends on data."""
_VECTOR_GAIN = 4
_HEAVY_TURN = 100
_ENOUGH_TURNS = 16
_LITTLE_WORK = 20_000
_WIDEST = 64
"""Chunks of an innermost loop are multiples of this, so that they fill vectors and cache lines."""


def thread_loops(module: builtin.Module) -> None:
    for function in looping_programs(module):
        if function.device == "cpu":
            _Threader(module, function).visit(function.region)


def _is_candidate(op: Op) -> bool:
    return isinstance(op, scf.For) and (op.independent or op.reorders) and not op.stays_scalar


def _upper_bounds(value: Value) -> list[Value]:
    """It, and both sides if it is a minimum, as the end of a block is."""
    sides = operands_of("math.minimum", value)
    if picked := operands_of("arith.select", value):
        sides = picked[1:] if operands_of("arith.lt", picked[0]) == picked[1:] else []
    return [value, *sides]


class _Threader:
    def __init__(self, module: builtin.Module, function: builtin.Func) -> None:
        self._module, self._integers = module, Integers(function.region)

    def visit(self, region: Region) -> None:
        ops, region.ops = region.ops, []
        with building(region) as cursor:
            for op in ops:
                cursor.location = op.location
                if isinstance(op, scf.For) and _is_candidate(op):
                    if not (reason := self._reason_against(op)):
                        self._share(op)
                        continue
                    note(self._module, op, "no threads", reason)
                insert(op)
                for inner in () if op.isolated else op.regions:
                    self.visit(inner)

    def _reason_against(self, loop: scf.For) -> str:
        if loop.fails_in_order:
            return "a check may fail after earlier turns have changed an argument"
        if loop.over_strips:
            return ""
        integers, cost = self._integers, self._cost(loop.region, [loop])
        turns = integers[loop.operands[1]] - integers[loop.operands[0]]
        # A long array statement is left to its dispatch.
        if loop.is_array_statement or integers.interval(turns * cost)[1] < _LITTLE_WORK:
            return "it is too short"
        has_others = not is_scalar_code(loop) or any(map(_is_candidate, within(loop)))
        if has_others and integers.interval(turns)[1] < _ENOUGH_TURNS:
            return "it has too few turns"
        is_light = (
            is_scalar_code(loop)
            and not any(map(is_loop, within(loop)))
            and cost.constant < _HEAVY_TURN
        )
        if is_light and (integers.depths[loop] > 1 or turns.highest >= first_at(1)):
            return "it is a light inner loop"
        return ""

    def _cost(self, region: Region, loops: list[scf.For]) -> Polynomial:
        """Of one pass through it, in terms of what is fixed in the first of the loops around it."""
        total = number(0)
        for op in region.body:
            if isinstance(op, scf.For):
                total += self._turns(op, loops) * self._cost(op.region, [*loops, op])
            elif isinstance(op, seq.Dispatch | matmul.OfBuffers):
                each = len(op.operands) + sum(map(arith.cost_of, op.region.ops))
                total += self._points(op, loops[0]) * (1 + each // _VECTOR_GAIN)
            elif op.regions:
                is_tested = any(
                    isinstance(e, seq.Dispatch | matmul.OfBuffers) for e in op.regions[-1].ops
                )
                usual = op.regions[1:] if op.attrs.get("rare") or is_tested else op.regions
                inside = sum((self._cost(inner, loops) for inner in usual), number(1))
                total += inside * (_USUAL_TURNS if is_loop(op) else 1)
            else:
                total += arith.cost_of(op) + isinstance(op, memref.Access)
        is_in_lanes = region is loops[-1].region and (loops[-1].independent or loops[-1].reorders)
        if is_in_lanes and total.static is not None:
            return number(1 + total.constant // _VECTOR_GAIN)
        return total

    def _points(self, op: Op, loop: scf.For) -> Polynomial:
        space = op.operands[0].shaped.shape
        if isinstance(op, matmul.OfBuffers):
            space += op.operands[1].shaped.shape[-1:]
        moving = {each.variable for each in within(loop) if isinstance(each, shape.Bind)}
        points = number(1)
        for extent in space:
            if extent.variables() & moving or extent.lead:
                points *= _USUAL_TURNS
            else:
                unknown = Unknown(extent, 0, GREATEST, self._integers.contexts[loop])
                points *= self._integers.of_extent(extent) or self._integers.fresh(0, unknown)
        return points

    def _turns(self, loop: scf.For, around: list[scf.For]) -> Polynomial:
        """At their most."""
        integers = self._integers
        if loop.operands[0].type is not I64:
            return number(_USUAL_TURNS)
        for stop in _upper_bounds(loop.operands[1]):
            turns = integers[stop] - integers[loop.operands[0]]
            for outer in reversed(around):
                counter = integers[outer.region.args[0]].highest
                end = outer.operands[(turns.slope(counter).static or 0) >= 0]
                turns = turns.substitute({counter: integers[end]})
            if turns.highest < first_at(integers.depths[around[0]] + 1):
                return turns
        return number(_USUAL_TURNS)

    def _share(self, loop: scf.For) -> None:
        note(self._module, loop, "threads", "")
        for inner in within(loop):
            if _is_candidate(inner):
                note(self._module, inner, "no threads", "the loop around it has them")
        estimate = Entry(self._integers, loop).number(self._cost(loop.region, [loop]))
        cost = smaller(larger(estimate, _LITTLE_WORK * 10 if loop.over_strips else 1), 1 << 40)
        carried = classify(loop, regroups_floats=True)
        assert isinstance(carried, list)
        shares = Shares(loop, carried)
        start, stop, step, *first = nums(loop.operands)
        count = count_of_turns(start, stop, step)
        if not (is_scalar_code(loop) or loop.has_light_turns):
            # Few turns stay on this thread, so that their dispatches have the pool.
            cost = select(count < (SHARED_STRIPS if loop.over_strips else _ENOUGH_TURNS), 1, cost)

        def chunk(low: Num, high: Num) -> list[Num]:
            end = select(high < count, start + high * step, stop)
            loop.operands = values([start + low * step, end, step, *shares.starts(first)])
            return nums(insert(loop).results)

        multiple = _WIDEST if is_scalar_code(loop) and not any(map(is_loop, within(loop))) else 1
        results, loop.results = loop.results, [Value(each.type, loop) for each in loop.results]
        joined = scf.parallel(
            start.like(0), count, cost, first, chunk, shares.join, multiple=multiple
        )
        take_results(joined, results)
