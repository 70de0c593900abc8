"""On the CPU, join the gathers that read around one place which data picks, and keep it narrow.

    %a = mem.gather <%i is in range>, %table, <%i, as i64 and from the start> * %stride
    %b = mem.gather <likewise, of %i + 1>
becomes
    %a, %b = mem.lookup %table, <usable>, %i, <the last %i with room for both>, ..., %stride, <0> {
      <the two gathers>
    } {runs = [2]}

The channels of a table's row are joined in the same way, and need one address between them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from kernelkiln.dialects import arith, builtin, fuse, mem, scf, seq
from kernelkiln.dialects.num import Num, as_num, i64, larger, select, smaller
from kernelkiln.dialects.shape import extent_value
from kernelkiln.ir.core import Op, Region, Value, building, insert, types_of
from kernelkiln.ir.extent import ZERO
from kernelkiln.ir.rewriter import convert_partially, merge_duplicates, remove_dead_ops
from kernelkiln.ir.types import BOOL, I64, Scalar
from kernelkiln.passes.gathers import Body, Place, operands_of, plain_dispatches
from kernelkiln.passes.joint_dispatch import without_unused_reads
from kernelkiln.schedules.cpu.runs import can_move

_FARTHEST_NEIGHBOUR, _MOST_ENTRIES = 16, 64
_MOST_LOOKUPS = 64
"""In one body. Each takes room on the stack."""
_MOST_BYTES = 1 << 30
"""From the base. The offsets of a vector's lanes are added in 32 bits."""


def find_lookups(module: builtin.Module) -> None:
    for function in (function for function in module.functions if function.device == "cpu"):
        convert_partially(function, {seq.Dispatch: partial(_join, plain_dispatches(function))})
    remove_dead_ops(module.region)


def _join(due: set[seq.Dispatch], op: seq.Dispatch) -> list[Value] | None:
    if op not in due or not (groups := _groups(op)):
        return None
    due.remove(op)
    _Joiner(op, groups).run()
    without_unused_reads(insert(op))
    return []


@dataclass(frozen=True)
class _Axis:
    index: Value
    """In its own type, without the constant that may be added to it."""
    number: int
    """Among the table's axes."""
    stride: Value
    bound: Value | None


@dataclass(frozen=True)
class _Shift:
    by: int
    """The constant that is added to an index."""
    notes: tuple[mem.Note, ...]
    """Those on the way from the index. Only the lookup's region needs them."""
    is_noted_before: bool
    length: Value | None = None
    """What is added to a negative index."""


@dataclass(frozen=True)
class _Member:
    op: mem.Gather
    table: Value
    axes: tuple[_Axis, ...]
    origin: tuple[int, ...]
    """The constants in its base's index."""
    shifts: tuple[_Shift, ...]
    spans_last_axis: bool
    """Its last index is the position along the table's last axis."""

    @property
    def place(self) -> tuple[int, ...]:
        return self.moved(shift.by for shift in self.shifts)

    def moved(self, shifts: Iterable[int]) -> tuple[int, ...]:
        moved = {axis.number: shift for axis, shift in zip(self.axes, shifts, strict=True)}
        return tuple(at + moved.get(number, 0) for number, at in enumerate(self.origin))


def _groups(op: seq.Dispatch) -> list[list[_Member]]:
    body = Body(op)
    data = {own for own, array in body.arrays.items() if seq.access_to(array) == "read"}
    found: dict[Hashable, list[_Member]] = defaultdict(list)
    for step in op.region.body:
        is_lookup = isinstance(step, mem.Gather) and step.operands[2] in data
        place = body.place_of(step) if is_lookup and isinstance(step, mem.Gather) else None
        if place and (member := _member(body, place)):
            moving = (entry - at for entry, at in zip(place.index, member.origin, strict=True))
            group = found[place.table, member.axes, *moving]
            group += [member] * all(member.place != other.place for other in group)
        if isinstance(step, mem.Gather | fuse.Previous) or not data.isdisjoint(step.uses()):
            data.update(step.results)
    return list(found.values())[:_MOST_LOOKUPS]


def _member(body: Body, place: Place) -> _Member | None:
    """If all that it tests is whether its indices are in range."""
    tests, axes, shifts = place.tests, [], []
    for term in place.terms:
        bounds = {test: _bound(body, test, term.steps) for test in tests}
        tests = [t for t in tests if not (bounds[t] or _is_from_zero(t, term.steps))]
        bound, *others = dict.fromkeys(filter(None, bounds.values())) or [None]
        if others:
            return None
        steps, length = _unwrapped(term.steps)
        index, shift = _peeled(steps)
        if length and (length in body.scalars or arith.constant_of(length) is not None):
            shift = replace(shift, length=length)
        axes.append(_Axis(index, term.axis, term.stride, bound))
        shifts.append(shift)
    origin = tuple(dict(entry.terms).get((), 0) for entry in place.index)
    spans = axes[-1].number == len(origin) - 1 and place.index[-1] == ZERO
    member = _Member(place.op, place.table, tuple(axes), origin, tuple(shifts), spans)
    return None if tests else member


def _bound(body: Body, test: Value, steps: Value) -> Value | None:
    match operands_of("arith.lt", test):
        case [own, bound] if own is steps:
            return bound if bound in body.scalars or arith.constant_of(bound) is not None else None
    return None


def _is_from_zero(test: Value, steps: Value) -> bool:
    both = operands_of("arith.ge", test)
    return bool(both) and both[0] is steps and arith.constant_of(both[1]) == 0


def _is_step_of(name: str, result: Value, value: Value) -> bool:
    """Whether it is that op of the value and of an argument or a constant."""
    both = operands_of(name, result)
    return bool(both) and both[0] is value and not (both[1].op and both[1].op.operands)


def _unwrapped(steps: Value) -> tuple[Value, Value | None]:
    """The index from which they come, and what is added to it if it is negative."""
    match operands_of("arith.select", steps):
        case [test, wrapped, own] if _is_step_of("arith.add", wrapped, own):
            both = operands_of("arith.lt", test)
            if both and both[0] is own and arith.constant_of(both[1]) == 0:
                return own, operands_of("arith.add", wrapped)[1]
    return steps, None


def _peeled(steps: Value) -> tuple[Value, _Shift]:
    """A value and a constant whose sum, in the value's type, is `steps`."""
    match operands_of("arith.convert", steps):
        case [narrow] if narrow.element.kind in "iu":
            steps = narrow
    steps, outer = _unnoted(steps)
    for name, sign in ("arith.add", 1), ("arith.sub", -1):
        match operands_of(name, steps):
            case [own, other] if (number := arith.constant_of(other)) is not None:
                if abs(int(number)) <= _FARTHEST_NEIGHBOUR:
                    own, inner = _unnoted(own)
                    return own, _Shift(sign * int(number), outer + inner, bool(inner))
    return steps, _Shift(0, outer, False)


def _unnoted(index: Value) -> tuple[Value, tuple[mem.Note, ...]]:
    notes: tuple[mem.Note, ...] = ()
    while isinstance(index.op, mem.Note):
        notes, index = (*notes, index.op), index.op.operands[0]
    return index, notes


def _span(shifts: Iterable[_Shift]) -> tuple[int, int]:
    """The least and the greatest constant with which an index must be in range."""
    numbers = [n for shift in shifts for n in (shift.by, 0)[: 1 + shift.is_noted_before]]
    return min(numbers), max(numbers)


class _Joiner:
    """It builds on the host as well as in the body."""

    def __init__(self, op: seq.Dispatch, groups: list[list[_Member]]) -> None:
        self._op, self._groups = op, groups
        self._on_host = Body(op).scalars

    def run(self) -> None:
        body = self._op.region
        replaced: dict[Value, Value] = {}
        limits = {group[0].op: (group, self._limits(group)) for group in self._groups}
        steps, body.ops = body.ops, []
        order = {step: number for number, step in enumerate(steps)}
        for step in steps:
            if step in limits:
                with building(body, step.location):
                    replaced |= _lookup(*limits[step], order)
            body.ops.append(step)
        for step in body.walk():
            step.operands = [replaced.get(value, value) for value in step.operands]
        remove_dead_ops(body)  # First, or a note in a region would be merged with its dead twin.
        merge_duplicates(body)

    def _limits(self, group: list[_Member]) -> _Limits:
        table, element = group[0].table, group[0].op.result.element
        shape, axes = table.shaped.shape, group[0].axes
        named = range(bool(table.shaped.lead), len(shape))
        strides = {n: Num(seq.Stride.build([table], [I64], axis=n).result) for n in named}
        is_usable, lasts, wraps, entries = as_num(True, BOOL), [], [], 0
        for axis, shifts in zip(
            axes, zip(*(own.shifts for own in group), strict=True), strict=True
        ):
            lowest, highest = _span(shifts)
            reach = highest - lowest
            last = i64(_MOST_BYTES // len(axes)) // larger(abs(self._host(axis.stride)), 1)
            last = smaller(last, min(np.iinfo(axis.index.element.dtype).max, _MOST_BYTES))
            last = smaller(last, Num(extent_value(shape[axis.number])) - 1)
            last = smaller(last, self._host(axis.bound) - 1) if axis.bound else last
            for note in dict.fromkeys(note for shift in shifts for note in shift.notes):
                is_usable &= self._host(note.operands[1]) <= 0
                last = smaller(last, self._host(note.operands[2]))
            last -= reach
            is_usable &= last >= 0
            lasts.append(self._passed(last))
            wraps.append(self._wrap(axis.index.element, shifts))
            if len(axes) == 1 and all(own.spans_last_axis for own in group):
                entries = (shape[-1].static or 0) - reach
        entries = entries if entries <= _MOST_ENTRIES else 0
        lengths = _run_lengths(sorted(own.place for own in group), can_move(element))
        if max(lengths) > 1 or entries > 1:
            is_usable &= strides[len(shape) - 1].eq(element.size)
        passed = {number: self._passed(stride) for number, stride in strides.items()}
        return _Limits(self._passed(is_usable), lasts, wraps, passed, lengths, max(entries, 0))

    def _wrap(self, element: Scalar, shifts: Sequence[_Shift]) -> Value | None:
        """What may be added to a negative index in its own type, such as a -1 that pads a list."""
        length = shifts[0].length
        if not length or element.kind != "i" or any(s.by or s.length is not length for s in shifts):
            return None
        size = self._host(length)
        is_safe = size <= np.iinfo(element.dtype).max
        for note in dict.fromkeys(note for shift in shifts for note in shift.notes):
            is_safe &= self._host(note.operands[1]) <= -size
        return self._passed(select(is_safe, size, 0).to(element))

    def _host(self, value: Value) -> Num:
        number = arith.constant_of(value)
        return Num(self._on_host[value]).to(I64) if number is None else i64(int(number))

    def _passed(self, number: Num) -> Value:
        self._op.operands.append(number.value)
        self._op.region.args.append(argument := Value(number.type))
        return argument


@dataclass(frozen=True)
class _Limits:
    """The values are scalars of the body. See `mem.Lookup`."""

    is_usable: Value
    lasts: list[Value]
    wraps: list[Value | None]
    strides: dict[int, Value]
    runs: tuple[int, ...]
    entries: int

    def distance(self, start: tuple[int, ...], end: tuple[int, ...]) -> Num:
        terms = (
            Num(own) * (end[n] - start[n]) for n, own in self.strides.items() if end[n] != start[n]
        )
        return sum(terms, i64(0))


def _run_lengths(places: list[tuple[int, ...]], may_join: bool) -> tuple[int, ...]:
    lengths = [1]
    for (*row, column), place in pairwise(places):
        if may_join and place == (*row, column + 1):
            lengths[-1] += 1
        else:
            lengths.append(1)
    return tuple(lengths)


def _lookup(group: list[_Member], limits: _Limits, order: dict[Op, int]) -> dict[Value, Value]:
    """Gives what stands for each gather's result."""
    first, base = group[0], group[0].op.operands[1]
    lowest = [_span(shifts)[0] for shifts in zip(*(own.shifts for own in group), strict=True)]
    corner, members = first.moved(lowest), sorted(group, key=lambda own: own.place)
    operands = [base, limits.is_usable]
    for axis, shift, last, wrap in zip(first.axes, lowest, limits.lasts, limits.wraps, strict=True):
        index = Num(axis.index)
        index = index + shift if shift > 0 else index - -shift if shift else index
        operands += [index.value, last, wrap or index.like(0).value, axis.stride]
    starts = [sum(limits.runs[:number]) for number in range(len(limits.runs))]
    operands += [limits.distance(corner, members[start].place).value for start in starts]
    region = Region()
    with building(region):
        copies: dict[Value, Value] = {}
        for step in sorted(_cone(members), key=order.__getitem__):
            insert(step.clone(copies))
        found = []
        for own in members:
            valid, _, offset = (copies.get(value, value) for value in own.op.operands)
            address = Num(base) + limits.distance(first.origin, own.origin)
            found += mem.Gather.build([valid, address.value, offset], [own.op.result.type]).results
        scf.Yield.build(found)
    op = mem.Lookup.build(
        operands, types_of(found), [region], runs=limits.runs, entries=limits.entries
    )
    notes = (note for own in members for shift in own.shifts for note in shift.notes)
    replaced = {note.result: _unnoted(note.result)[0] for note in notes}
    return replaced | {own.op.result: new for own, new in zip(members, op.results, strict=True)}


def _cone(members: list[_Member]) -> set[Op]:
    """The ops between the indices and the gathers."""
    ends, cone = {axis.index for axis in members[0].axes}, set()
    pending = [own.op.operands[number] for own in members for number in (0, 2)]
    while pending:
        if (value := pending.pop()) not in ends and value.op and value.op not in cone:
            cone.add(value.op)
            pending += value.op.operands
    return cone
