"""Reads a loop's turn as elementwise statements over one space, for `find-recurrences`.

That space gets a last axis for the turns, so an index no longer mentions the loop's counter.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

from kernelkiln.dialects import arith, memref, scf, seq, shape
from kernelkiln.ir.core import Op, Value
from kernelkiln.ir.extent import (
    Atom,
    Call,
    Extent,
    Shape,
    axis,
    identity,
    never_meet,
    static_count,
)
from kernelkiln.ir.types import I64
from kernelkiln.passes.aliases import Aliases, arrays_in, memory_of
from kernelkiln.passes.effects import ops_within, written_by
from kernelkiln.passes.fusion_facts import LONGEST_UNROLLED, MOST_STACKED, is_short
from kernelkiln.passes.joint_dispatch import MOST_ARRAYS, Place
from kernelkiln.passes.sequence.overlaps import in_base
from kernelkiln.passes.variables import extent_of, mentioned_by

_LONGEST_LAG = 8
_MOST_OPS = 4000
_MOST_TURNS = Extent.of(1 << 64)
_ON_EXTENTS: dict[str, Callable[[Extent, Extent], Extent]] = {
    "arith.add": Extent.__add__,
    "arith.sub": Extent.__sub__,
    "arith.mul": Extent.__mul__,
}


class _Unfit(Exception):
    """The loop stays as it is."""


def _require(condition: object) -> None:
    if not condition:
        raise _Unfit


@dataclass(frozen=True)
class Statement:
    op: seq.Dispatch
    places: list[Place]

    @property
    def reads(self) -> list[Place]:
        return self.places[: self.op.read_count]

    @property
    def writes(self) -> list[Place]:
        return self.places[self.op.read_count :]


class Turn:
    def __init__(self, loop: scf.For, start: Extent, *, by_channels: bool) -> None:
        """`by_channels` makes a statement of each position along a dispatch's short axes."""
        self.loop, self._start = loop, start
        self._inside = set(ops_within(loop)[1:])
        binds = (op for op in loop.region.ops if isinstance(op, shape.Bind))
        self._binds = {op.variable: op.operands[0] for op in binds}
        self._written = {memory_of(array) for array in written_by(loop)}
        dispatches = [op for op in loop.region.ops if isinstance(op, seq.Dispatch)]
        self._is_fixed = is_short if by_channels else lambda extent: False
        (self.points, *others) = {
            tuple(own for own in op.arrays[0].shaped.shape if not self._is_fixed(own))
            for op in dispatches
        }
        # So few points are better off as scalars.
        _require(not others and (static_count(self.points) or MOST_ARRAYS) > LONGEST_UNROLLED)
        _require(not any(self._binds.keys() & own.variables() for own in self.points))
        self.statements = [each for op in dispatches for each in self._statements(op)]
        _require(sum(len(each.op.region.ops) for each in self.statements) <= _MOST_OPS)
        self.loads: dict[Value, Place] = {}
        """The scalars that it takes from arrays."""
        self.scalar_steps = self._scalar_steps(dispatches)
        """What computes the other scalars that the statements use, in order."""
        written = dict.fromkeys(place for each in self.statements for place in each.writes)
        self.stored = [place for place in written if not self.is_private(place)]
        self.lags: dict[Place, tuple[Place, int]] = {}
        """For what reads an earlier turn's result: where that is written, and how much earlier."""
        self._follow(list(written))

    def is_private(self, place: Place) -> bool:
        """Each turn allocates its buffer."""
        return isinstance(place[0].op, seq.AllocHeap) and place[0].op in self._inside

    def is_inside(self, value: Value) -> bool:
        return value.op in self._inside

    def moves(self, place: Place) -> bool:
        return any(len(self.points) in entry.axes() for entry in place[1])

    def in_turn(self, place: Place, turn: Extent) -> Place:
        point = [*map(axis, range(len(self.points))), turn]
        return place[0], tuple(entry.at(point) for entry in place[1])

    def _statements(self, op: seq.Dispatch) -> Iterator[Statement]:
        space, axes = op.arrays[0].shaped.shape, iter(identity(self.points))
        positions = [
            list(map(Extent.of, range(own.static or 0))) if self._is_fixed(own) else [next(axes)]
            for own in space
        ]
        _require((static_count(tuple(filter(self._is_fixed, space))) or 0) <= MOST_STACKED)
        for point in product(*positions):
            yield Statement(op, [self._place(array, point) for array in op.arrays])

    def _place(self, array: Value, index: Shape) -> Place:
        buffer, entries = in_base(array, index)
        _require(isinstance(buffer.op, seq.AllocHeap) or self._is_invariant(buffer))
        return buffer, tuple(map(self._with_turn, entries))

    def _with_turn(self, entry: Extent) -> Extent:
        bound = self._binds.keys() & entry.variables()
        values: dict[Atom, Extent] = {own: self._formula(self._binds[own]) for own in bound}
        entry = entry.substitute(values.get)
        in_calls = (Extent.of(atom).axes() for atom in entry.atoms() if isinstance(atom, Call))
        _require(not any(in_calls) and not entry.step(len(self.points)).axes())
        return entry

    def _formula(self, number: Value) -> Extent:
        if number is self.loop.region.args[0]:
            return self._start + axis(len(self.points))
        if (known := extent_of(number)) is not None:
            return self._with_turn(known)
        if not (number.op and number.op.name in _ON_EXTENTS and number.type is I64):
            raise _Unfit
        return _ON_EXTENTS[number.op.name](*map(self._formula, number.op.operands))

    def _is_invariant(self, value: Value) -> bool:
        """It can be had ahead of the loop, even of one with no turns."""
        if not (value.op and self.is_inside(value)):
            return value not in self.loop.region.args
        op = value.op
        is_plain = op.pure and not op.regions and not isinstance(op, arith.Elementwise)
        is_plain &= self._binds.keys().isdisjoint(mentioned_by(op))
        return is_plain and all(map(self._is_invariant, op.operands))

    def _scalar_steps(self, dispatches: list[seq.Dispatch]) -> list[Op]:
        pending = list(dict.fromkeys(scalar for op in dispatches for scalar in op.scalars))
        carried = dict(zip(self.loop.region.args[1:], self.loop.region.yielded, strict=True))
        needed = set(pending)
        for value in pending:
            op, sources = value.op, [carried[value]] if value in carried else []
            if isinstance(op, memref.Load) and self.is_inside(value):
                self.loads[value] = self._place(op.array, tuple(map(self._formula, op.indices)))
            elif op and not self._is_invariant(value):
                _require(_is_arithmetic(op))
                sources = op.uses()
            pending += (own for own in dict.fromkeys(sources) if own not in needed)
            needed.update(sources)
        self.carried = {own: following for own, following in carried.items() if own in needed}
        """The scalars that pass from turn to turn, each with its next value."""
        ops = self.loop.region.body
        return [op for op in ops if _is_arithmetic(op) and not needed.isdisjoint(op.results)]

    def _follow(self, written: list[Place]) -> None:
        """Each access must meet a write only at its own point, in its own turn or a later one."""
        lead, so_far = self.points[0].lead, set[Place]()
        for place in written:
            _require(not lead or place[0].shaped.lead == lead)
            _require(not self.moves(place) or any(map(self._tells_turns_apart, place[1])))
            _require(all(own == place or self._are_apart(own, place) for own in written))
        for each in self.statements:
            for place in each.reads:
                _require(place in so_far or not self.is_private(place))
                if memory_of(place[0]) in self._written and place not in written:
                    self._find_lag(place, written)
            so_far.update(each.writes)
        reads = {place for each in self.statements for place in each.reads}
        places = {own for own in reads if not self.is_private(own)} | {*self.loads.values()}
        _require(len(places) + 2 * len(self.stored) <= 2 * MOST_ARRAYS)
        _require(self.lags or any(own in reads and not self.moves(own) for own in self.stored))

    def _tells_turns_apart(self, entry: Extent) -> bool:
        turn = len(self.points)
        return entry.axes() == {turn} and bool(entry.step(turn).static)

    def _find_lag(self, read: Place, written: list[Place]) -> None:
        now = axis(len(self.points))
        for place in (own for own in written if not self._are_apart(own, read)):
            lags = range(1, _LONGEST_LAG + 1)
            lag = next((lag for lag in lags if self.in_turn(place, now - lag) == read), 0)
            _require(lag and read not in self.lags)
            self.lags[read] = place, lag

    def _are_apart(self, first: Place, second: Place) -> bool:
        if first[0] is not second[0]:
            return memory_of(first[0]) is not memory_of(second[0])
        space = (*self.points, _MOST_TURNS)
        return any(never_meet(*pair, space) for pair in zip(first[1], second[1], strict=True))


def read_turn(loop: scf.For, start: Extent, aliases: Aliases) -> Turn | None:
    """None unless it is a recurrence: no point of it meets another, but each has a state."""
    if not _is_plain(loop, aliases):
        return None
    for by_channels in (False, True):
        try:
            return Turn(loop, start, by_channels=by_channels)
        except _Unfit:
            continue
    return None


def _is_arithmetic(op: Op) -> bool:
    kinds = arith.Elementwise | arith.Constant | arith.Has | scf.If | scf.Yield
    return all(isinstance(each, kinds) and not arrays_in(each.uses()) for each in ops_within(op))


def _is_plain(loop: scf.For, aliases: Aliases) -> bool:
    """Apart from its elementwise dispatches, it must have no use for what those write."""
    counter, body = loop.region.args[0], loop.region.body
    if loop.attrs or counter.type is not I64 or arith.constant_of(loop.operands[2]) != 1:
        return False
    if arrays_in(loop.results) or any(map(aliases.is_reference, arrays_in(loop.uses()))):
        return False
    written = {memory_of(array) for array in written_by(loop)}
    changes_argument = any(buffer.op is None for buffer in written)

    def is_allowed(op: Op) -> bool:
        if isinstance(op, seq.Dispatch):
            return not (op.serial or op.reduced)
        if isinstance(op, shape.Failing):
            return not (changes_argument or arrays_in(op.operands))
        if isinstance(op, memref.Load):
            return memory_of(op.array) not in written
        is_plain = isinstance(op, seq.AllocHeap | shape.Bind) or (op.pure and not op.regions)
        return is_plain or _is_arithmetic(op)

    return any(isinstance(op, seq.Dispatch) for op in body) and all(map(is_allowed, body))
