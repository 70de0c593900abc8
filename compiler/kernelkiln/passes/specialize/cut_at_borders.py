"""On the CPU, cut a dispatch where its rolls and pads change course, so that they become views.

    seq.dispatch <addresses of %x>, <positions>, %y { mem.gather {has_borders = true} ... }
becomes
    scf.while <each stretch of the axis along which the gather's index is linear> {
      seq.dispatch <%x at $origin + $slope * $0>, <that stretch of %y> { ... }
    }

This is index-set splitting. The host finds the stretches, so one kernel serves them all, and it
computes no index. As with any view, the runtime can then pack and transpose.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from kernelkiln.dialects import builtin, fuse, hlo, mem, scf, seq, shape
from kernelkiln.dialects.num import Num, ceil_div, i64, larger, select, smaller
from kernelkiln.ir.core import Op, Value, insert
from kernelkiln.ir.extent import Extent, Shape, Variable, axis, identity
from kernelkiln.ir.rewriter import convert_partially, remove_dead_ops
from kernelkiln.ir.types import BOOL, I64, MemRef
from kernelkiln.passes.buffers import view
from kernelkiln.passes.gathers import Body, Place, plain_dispatches
from kernelkiln.passes.joint_dispatch import without_unused_reads
from kernelkiln.passes.sequence.overlaps import in_base
from kernelkiln.passes.variables import unused_numbers

_FOR_EVER = 1 << 62


def cut_at_borders(module: builtin.Module) -> None:
    for function in (function for function in module.functions if function.device == "cpu"):
        due, numbers = plain_dispatches(function), unused_numbers(function)
        convert_partially(function, {seq.Dispatch: partial(_cut, due, numbers)})
    remove_dead_ops(module.region)


def _cut(due: set[seq.Dispatch], numbers: Iterator[int], op: seq.Dispatch) -> list[Value] | None:
    if op not in due or not any(gather.has_borders for gather in op.region.find(mem.Gather)):
        return None
    cutter = _Cutter(op, numbers)
    if not cutter.axes:
        return None
    cutter.build(cutter.axes, {})
    return []


@dataclass(frozen=True)
class _Line:
    """A value from some position on: `first + k * slope`, for each k below `reach`."""

    first: Num
    slope: Num | int
    reach: Num


class _Cutter:
    def __init__(self, op: seq.Dispatch, numbers: Iterator[int]) -> None:
        self._op, self._body, self._numbers = op, Body(op), numbers
        self._space = op.arrays[0].shaped.shape
        self._positions: dict[Value, Extent] = {}
        self._along: dict[Value, set[int]] = {own: set() for own in self._body.scalars}
        """The axes on which each value depends, if it depends on no data."""
        for own, array in self._body.arrays.items():
            base, index = in_base(array, identity(self._space))
            if isinstance(base.op, seq.Positions) and len(index) == 1 and not base.shaped.lead:
                self._positions[own], self._along[own] = index[0], index[0].axes()
        for step in op.region.body:
            is_pointwise = not isinstance(step, mem.Gather | hlo.Combining | fuse.Previous)
            if is_pointwise and self._along.keys() >= {*step.uses()}:
                along = set().union(*(self._along[value] for value in step.uses()))
                self._along |= dict.fromkeys(step.results, along)
        gathers = (step for step in op.region.body if isinstance(step, mem.Gather))
        places = (self._body.place_of(gather) for gather in gathers if gather.has_borders)
        self._places = [place for place in places if place and self._can_follow(place)]
        self._wanted = [value for place in self._places for value in _inputs(place)]
        self.axes = sorted(set().union(*(self._along[value] for value in self._wanted)))

    def _can_follow(self, place: Place) -> bool:
        return all(
            (along := self._along.get(value)) is not None
            and len(along) <= 1
            and along.isdisjoint(self._op.reduced)
            for value in _inputs(place)
        )

    def build(self, axes: list[int], stretches: dict[int, tuple[Extent, Extent, _Lines]]) -> None:
        """Each stretch has its start, its length, and the lines along it."""
        if not axes:
            return self._dispatch(stretches)
        number, size = axes[0], Num(shape.extent_value(self._space[axes[0]]))

        def turn(carried: list[Num]) -> list[Num]:
            lines = _Lines(self._op, self._positions, self._along, number, carried[0])
            wanted = (value for value in self._wanted if self._along[value] == {number})
            length = reduce(smaller, (lines[value].reach for value in wanted), size - carried[0])
            own = self._named(carried[0]), self._named(length), lines
            self.build(axes[1:], stretches | {number: own})
            return [carried[0] + length]

        scf.repeat([i64(0)], lambda carried: carried[0] < size, turn)
        return None

    def _named(self, number: Num | int, *, may_be_negative: bool = False) -> Extent:
        if isinstance(number, int):
            return Extent.of(number)
        shape.bind(variable := Variable(next(self._numbers), may_be_negative), number.value)
        return Extent.of(variable)

    def _dispatch(self, stretches: dict[int, tuple[Extent, Extent, _Lines]]) -> None:
        def line(value: Value) -> _Line:
            return stretches[min(self._along[value] or stretches)][2][value]

        space = tuple(stretches[n][1] if n in stretches else e for n, e in enumerate(self._space))
        here = tuple(
            axis(n) + (stretches[n][0] if n in stretches else 0) for n in range(len(space))
        )
        copies = {own: view(*_at(own, space, here)) for own in self._op.arrays}
        op = self._op.clone(copies)
        replaced: dict[Value, Value] = {}
        for place in self._places:
            index = [entry.at(here) for entry in place.index]
            for term in place.terms:
                own, named = line(term.steps), partial(self._named, may_be_negative=True)
                index[term.axis] += named(own.first)
                for number in self._along[term.steps]:
                    index[term.axis] += named(own.slope) * axis(number)
            truths = [line(test).first for test in place.tests]
            array = view(_or_zeros(place.table, truths), space, tuple(index))
            replaced[copies[place.op.result]] = _added_read(op, array)
            for test, truth in zip(place.tests, truths, strict=True):
                op.operands.append(truth.value)
                op.region.args.append(Value(BOOL))
                replaced[copies[test]] = op.region.args[-1]
        for step in op.region.walk():
            step.operands = [replaced.get(value, value) for value in step.operands]
        remove_dead_ops(op.region)
        without_unused_reads(insert(op))


def _inputs(place: Place) -> list[Value]:
    return [*(term.steps for term in place.terms), *place.tests]


def _at(array: Value, space: Shape, index: Shape) -> tuple[Value, Shape, Shape]:
    base, own = in_base(array, index)
    return base, space, own


def _or_zeros(table: Value, truths: list[Num]) -> Value:
    if not truths:
        return table
    zero = np.zeros((), table.element.dtype)
    nothing = seq.Constant.build((), [MemRef((), table.element)], value=zero).result
    both = (lambda: [Num(table)]), (lambda: [Num(view(nothing, table.shaped.shape, ()))])
    return scf.choose(reduce(operator.and_, truths), *both)[0].value


def _added_read(op: seq.Dispatch, array: Value) -> Value:
    place, element = op.read_count, Value(array.element)
    op.operands.insert(place, array)
    op.region.args.insert(place, element)
    op.access = (*op.access[:place], "read", *op.access[place:])
    return element


class _Lines:
    """Runs the body's arithmetic of indices on the host, from one position along one axis."""

    def __init__(
        self,
        op: seq.Dispatch,
        positions: dict[Value, Extent],
        along: dict[Value, set[int]],
        number: int,
        start: Num,
    ) -> None:
        scalars = Body(op).scalars.items()
        self._lines = {own: _Line(Num(value), 0, i64(_FOR_EVER)) for own, value in scalars}
        for own, entry in positions.items():
            if entry.axes() <= {number}:
                origin, step = (
                    Num(shape.extent_value(e)) for e in (entry.origin(), entry.step(number))
                )
                slope = entry.step(number).static
                self._lines[own] = _Line(
                    origin + step * start, step if slope is None else slope, i64(_FOR_EVER)
                )
        for step_ in op.region.body:
            if step_.results and along.get(step_.results[0], {-1}) <= {number}:
                self._run(step_)

    def __getitem__(self, value: Value) -> _Line:
        return self._lines[value]

    def _run(self, op: Op) -> None:
        operands = [self._lines[value] for value in op.uses()]
        firsts = insert(op.clone({value: self._lines[value].first.value for value in op.uses()}))
        slope, reach = _course(op, operands)
        self._lines |= {
            old: _Line(Num(new), slope, reach)
            for old, new in zip(op.results, firsts.results, strict=True)
        }


def _course(op: Op, operands: list[_Line]) -> tuple[Num | int, Num]:
    """The slope and the reach of what an op gives."""
    reach = reduce(smaller, (line.reach for line in operands), i64(_FOR_EVER))
    if op.name == "arith.select":
        test, a, b = operands
        is_same = isinstance(a.slope, int) and a.slope == b.slope
        slope = a.slope if is_same else select(test.first, i64(a.slope), b.slope)
        return slope, smaller(test.reach, select(test.first, a.reach, b.reach))
    if all(line.slope == 0 for line in operands):
        return 0, reach
    a, b = operands[0], operands[-1]
    match op.name if a.first.element is I64 else "":
        case "arith.add":
            return a.slope + b.slope, reach
        case "arith.sub":
            return a.slope - b.slope, reach
        case "arith.neg":
            return -a.slope, reach
        case "arith.lt" | "arith.ge":
            return 0, smaller(reach, _until_sign_turns(a, b))
        case "arith.gt" | "arith.le":
            return 0, smaller(reach, _until_sign_turns(b, a))
    return 0, i64(1)


def _until_sign_turns(a: _Line, b: _Line) -> Num:
    """For how many steps `a < b` stays as it is."""
    gap, slope = a.first - b.first, i64(a.slope - b.slope)
    speed = larger(abs(slope), 1)
    rising, falling = (gap < 0) & (slope > 0), (gap >= 0) & (slope < 0)
    return select(rising, ceil_div(-gap, speed), select(falling, gap // speed + 1, _FOR_EVER))
