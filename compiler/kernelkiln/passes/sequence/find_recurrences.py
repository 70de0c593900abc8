"""Make one dispatch of a loop whose turns are elementwise, so that its state stays in registers.

    scf.for %t = 1 to %n {
      seq.dispatch <%y at [$0, %t - 1]>, <%x at [$0, %t]>, <%y at [$0, %t]> {...}
    }
becomes
    seq.dispatch <%y at [$0, 0]>, <%x at [$0, $1 + 1]>, <%y at [$0, $1 + 1]> {reduced = [1]} {
    ^bb0(%first, %element):
      %before = fuse.previous %first
      %now = ...
      fuse.carry %before, %now
      fuse.yield %now
    }

Filters and simulations of many systems at once are of this kind. The loop's own checks, and the
scalars that it gives, stay behind in a loop that runs first.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from kernelkiln.dialects import arith, builtin, fuse, scf, seq, shape
from kernelkiln.dialects.num import Num, larger
from kernelkiln.ir.core import Op, Value, building, insert
from kernelkiln.ir.extent import ZERO, Extent, Variable, axis, call
from kernelkiln.ir.rewriter import convert_partially, remove_dead_ops
from kernelkiln.ir.types import I64, MemRef
from kernelkiln.passes.aliases import Aliases, arrays_in, memory_of
from kernelkiln.passes.devices import copy_for_each_device
from kernelkiln.passes.effects import host_ops
from kernelkiln.passes.joint_dispatch import JointDispatch, Place
from kernelkiln.passes.sequence.strips.building import named
from kernelkiln.passes.sequence.turns import Turn, read_turn
from kernelkiln.passes.variables import extent_of, unused_numbers

_MOST_TURNS_OF_A_LAUNCH = 100_000


def find_recurrences(module: builtin.Module) -> None:
    copy_for_each_device(module, _has_recurrence)
    for function in (function for function in module.functions if function.device):
        aliases, numbers = Aliases(function.region), unused_numbers(function)
        replace = partial(_replace, aliases, numbers, function.device)
        convert_partially(function, {scf.For: replace})
        remove_dead_ops(function.region)


def _has_recurrence(function: builtin.Func) -> bool:
    loops = [op for op in host_ops(function.region) if isinstance(op, scf.For)]
    aliases, numbers = Aliases(function.region), unused_numbers(function)
    return any(_turn_of(loop, aliases, _start_of(loop, numbers)) for loop in loops)


def _start_of(loop: scf.For, numbers: Iterator[int]) -> Extent:
    known = extent_of(loop.operands[0])
    return Extent.of(Variable(next(numbers), may_be_negative=True)) if known is None else known


def _turn_of(loop: scf.For, aliases: Aliases, start: Extent) -> Turn | None:
    """Each vector of points would compute a turn's scalars again, so those must not be the work."""
    if not (turn := read_turn(loop, start, aliases)):
        return None
    on_arrays = sum(arith.cost_of(op) for each in turn.statements for op in each.op.region.body)
    return turn if sum(map(arith.cost_of, _moving_steps(turn))) <= 2 * on_arrays + 4 else None


def _suits_gpu(turn: Turn) -> bool:
    """Its scalar code cannot index `...`. Ctrl-C may not end a launch, so that must be short."""
    if any(memory_of(own).shaped.lead for own in arrays_in(turn.loop.uses())):
        return False
    walks = any(turn.moves(place) for each in turn.statements for place in each.places)
    first, stop = map(arith.constant_of, turn.loop.operands[:2])
    if first is None or stop is None:
        return walks
    return walks or stop - first <= _MOST_TURNS_OF_A_LAUNCH


def _moving_steps(turn: Turn) -> Iterator[Op]:
    moving = {*turn.loop.region.args, *(own for own, at in turn.loads.items() if turn.moves(at))}
    for op in turn.scalar_steps:
        if not moving.isdisjoint(op.uses()):
            moving.update(op.results)
            yield op


def _replace(
    aliases: Aliases, numbers: Iterator[int], device: str, loop: scf.For
) -> list[Value] | None:
    start = _start_of(loop, numbers)
    if not (turn := _turn_of(loop, aliases, start)) or (device == "gpu" and not _suits_gpu(turn)):
        return None
    results = _leave_scalar_code(loop)
    first, stop = loop.operands[:2]
    if extent_of(first) is None:
        shape.Bind.build([first], to=start)
    if (end := extent_of(stop)) is not None:
        count = call("max", end - start, ZERO)
    else:
        count = named(larger(Num(stop), Num(first)) - Num(first), numbers)
    _Recurrence(turn, count).run()
    return results


def _leave_scalar_code(loop: scf.For) -> list[Value]:
    if not (loop.results or loop.region.find(shape.Failing)):
        return []
    rest = insert(loop.clone({}))
    rest.region.ops = [op for op in rest.region.ops if not isinstance(op, seq.Dispatch)]
    remove_dead_ops(rest.region)
    rest.region.ops = [op for op in rest.region.ops if not isinstance(op, seq.AllocHeap)]
    return rest.results


class _Recurrence(JointDispatch):
    def __init__(self, turn: Turn, count: Extent) -> None:
        super().__init__()
        self._turn, self._count = turn, count
        self._hoisted: dict[Value, Value] = {}
        self._of_turn: dict[Value, Value] = {}
        """What stands in the body for each of the loop's scalars."""
        self._earlier: dict[tuple[Place, int], Value] = {}
        """What was written at a place, so many turns ago."""

    def run(self) -> None:
        turn = self._turn
        for op in turn.scalar_steps:
            self._of_turn |= {own: self._scalar(own) for own in op.uses()}
            with building(self._body):
                insert(op.clone(self._of_turn))
        for each in turn.statements:
            self.add(each.op, each.places)
        self._carry()
        self.build((*turn.points, self._count), reduced=(len(turn.points),))

    def _carry(self) -> None:
        turn, now = self._turn, self._writes
        states = {place: self._before(place, 1) for place in turn.stored if not turn.moves(place)}
        scalars = [(self._scalar(own), self._scalar(new)) for own, new in turn.carried.items()]
        with building(self._body):
            for pair in scalars:
                fuse.Carry.build(pair, [pair[0].type])
            last = {
                before: fuse.Carry.build(
                    [before, self._earlier.get((place, lag - 1), now[place])], [before.type]
                ).result
                for (place, lag), before in self._earlier.items()
            }
        self._writes = {
            own: last[states[own]] if own in states else now[own] for own in turn.stored
        }

    def _element(self, place: Place) -> Value:
        turn = self._turn
        if place in turn.lags:
            return self._before(*turn.lags[place])
        if place in turn.stored and not turn.moves(place):
            return self._before(place, 1)
        return self._read(place)

    def _read(self, place: Place) -> Value:
        return super()._element((self._ahead(place[0]), place[1]))

    def _before(self, place: Place, lag: int) -> Value:
        for own in (own for own in range(1, lag + 1) if (place, own) not in self._earlier):
            first = self._read(self._turn.in_turn(place, Extent.of(-own)))
            self._earlier[place, own] = self._previous(first)
        return self._earlier[place, lag]

    def _previous(self, first: Value) -> Value:
        with building(self._body):
            return fuse.Previous.build([first], [first.type]).result

    def _scalar(self, value: Value) -> Value:
        if value not in self._of_turn:
            self._of_turn[value] = self._new_scalar(value)
        return self._of_turn[value]

    def _new_scalar(self, value: Value) -> Value:
        turn, (counter, *carried) = self._turn, self._turn.loop.region.args
        if value in turn.loads:
            return self._read(turn.loads[value])
        if value in carried:
            return self._previous(self._scalar(turn.loop.operands[3 + carried.index(value)]))
        if value is counter:
            positions = seq.Positions.build((), [MemRef((self._count,), I64)]).result
            done = self._read((positions, (axis(len(turn.points)),)))
            start = self._scalar(turn.loop.operands[0])
            with building(self._body):
                return (Num(start) + Num(done)).value
        if value.op and isinstance(value.op, arith.Constant):
            with building(self._body):
                return insert(value.op.clone({})).result
        return super()._scalar(self._ahead(value))

    def _ahead(self, value: Value) -> Value:
        """An invariant of the loop, built in front of it."""
        if value.op and self._turn.is_inside(value) and value not in self._hoisted:
            for operand in value.op.operands:
                self._ahead(operand)
            insert(value.op.clone(self._hoisted))
        return self._hoisted.get(value, value)
