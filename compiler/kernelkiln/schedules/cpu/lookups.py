"""Runs `mem.lookup` and `mem.note` on vectors.

Indices are tested in their own type, and their offsets added up in 32 bits. An iteration in which
a test fails runs the op's region for one lane after another.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce

from kernelkiln.dialects import arith, mem, ptr, scf, vector
from kernelkiln.dialects.num import Num, as_num, i64, select, splat
from kernelkiln.ir.core import Op, Value
from kernelkiln.ir.types import BOOL, F32, F64, I32, I64, PTR, U64, Scalar, integer
from kernelkiln.schedules import indices
from kernelkiln.schedules.cpu import quotients, runs, tables
from kernelkiln.schedules.indices import Indices, Ramp
from kernelkiln.schedules.lanes import Lanes, LaneValue, Spread, flatten

_LONG_CONVERSIONS = (F32, I64), (F64, I64), (I64, F32), (I64, F64)
_DIVISIONS = "arith.quotient", "arith.rem"
_LONGEST_STEP = 1 << 21
"""Between the bases of neighbouring lanes. All the lanes' steps then fit beside the offsets."""


class ByRow(list[Num]):
    """The vectors of rows abreast, with what each copy's would be if it ran alone."""

    def __init__(self, parts: Iterable[Num], rows: Sequence[LaneValue]) -> None:
        super().__init__(parts)
        self.rows = rows


class CpuLanes(Lanes):
    def _run(self, op: Op) -> Sequence[LaneValue]:
        if isinstance(op, mem.Lookup):
            return self._look_up(op)
        if isinstance(op, mem.Note):
            parts = zip(*(self[operand] for operand in op.operands[:3]), strict=True)
            is_bad = [(index < first) | (index > last) for index, first, last in parts]
            with scf.when(_anywhere(self, is_bad), rare=True):
                ptr.store(i64(1), ptr.cast(self.scalar(op.operands[3]), PTR))
            return [self.known[op.operands[0]]]
        if op.name == "arith.convert" and "convert" not in self.features and self.width > 1:
            source, kinds = self.known[op.operands[0]], (op.operands[0].element, op.result.element)
            is_data = isinstance(source, list) and not isinstance(source, Indices)
            if is_data and kinds in _LONG_CONVERSIONS:
                return [self._converted_by_32_bits(self.spread(source), op.result.element)]
        return super()._run(op)

    def _in_each(self, op: Op, operands: Sequence[LaneValue], **attrs: object) -> Spread:
        lane_by_lane = partial(super()._in_each, op, operands, **attrs)
        if op.name not in _DIVISIONS or self.width == 1 or not _is_slow_division(op):
            return lane_by_lane()
        pairs = list(zip(*map(self.spread, operands), strict=True))

        def as_floats() -> Spread:
            is_rest = op.name == "arith.rem"
            found = [(a, b, quotients.quotient(a, b)) for a, b in pairs]
            return [a - whole * b if is_rest else whole for a, b, whole in found]

        if op.result.element.bits < I64.bits:
            return as_floats()
        is_large = _anywhere(self, [quotients.is_too_large(*pair) for pair in pairs])
        return scf.choose(is_large, lane_by_lane, as_floats)

    def _converted_by_32_bits(self, source: Spread, element: Scalar) -> Spread:
        """The level converts 64-bit lanes one by one, and most numbers need only 32."""
        is_long = [
            ((part + (1 << 31)).to(U64) >> 32).ne(0)
            if part.element is I64
            else ~(abs(part) < 2.0**31)
            for part in source
        ]
        return scf.choose(
            _anywhere(self, is_long),
            lambda: [part.to(element) for part in source],
            lambda: [part.to(I32).to(element) for part in source],
            rare=True,
        )

    def scalar(self, value: Value) -> Num:
        lane = self.known[value]
        assert isinstance(lane, Num)
        return lane

    def _look_up(self, op: mem.Lookup) -> Sequence[LaneValue]:
        scopes = self._scopes_of_rows(op) if isinstance(self.known[op.base], ByRow) else [self]
        if not all(scope._can_look_up(op) for scope in scopes):
            return self.call(op.region)
        lookups = [_Lookup(scope, op) for scope in scopes]

        def in_all(way: Callable[[_Lookup], list[Num]]) -> list[Num]:
            each = [scope.regroup(way(own)) for scope, own in zip(scopes, lookups, strict=True)]
            return flatten(map(flatten, zip(*each, strict=True)))

        if not all(own.may_be_adjacent for own in lookups):
            return self.regroup(in_all(_Lookup.anyhow))
        is_apart = reduce(operator.or_, (own.is_apart() for own in lookups))
        ways = (partial(in_all, way) for way in (_Lookup.anyhow, _Lookup.adjacent))
        return self.regroup(scf.choose(is_apart, *ways, rare=True))

    def _scopes_of_rows(self, op: mem.Lookup) -> list[CpuLanes]:
        scopes = [self.inner(copies=1) for _ in range(self.copies)]
        for value in op.uses():
            if isinstance(lane := self.known[value], list):
                rows = lane.rows if isinstance(lane, ByRow) else [[part] for part in lane]
                for scope, own in zip(scopes, rows, strict=True):
                    scope.known[value] = own
        return scopes

    def _can_look_up(self, op: mem.Lookup) -> bool:
        varies = any(isinstance(self.known[value], list) for value in op.uses())
        has_ramp = isinstance(indices.summary_of(self.known[op.base]), Ramp)
        return varies and has_ramp and self.width > 1


def _is_slow_division(op: Op) -> bool:
    """LLVM shifts for a power of two, and multiplies for any other constant in narrow lanes."""
    divisor = arith.constant_of(op.operands[1])
    return divisor is None or (op.result.element.bits == I64.bits and int(divisor).bit_count() > 1)


def _anywhere(lanes: Lanes, truths: Spread) -> Num:
    some = reduce(operator.or_, truths)
    some = some if lanes.in_use is None else some & lanes.in_use
    return vector.any_lane(some) if lanes.width > 1 else some


class _Lookup:
    """Each way gives all the vectors of one result, then those of the next."""

    def __init__(self, lanes: CpuLanes, op: mem.Lookup) -> None:
        base, known = indices.summary_of(lanes.known[op.base]), lanes.known
        assert isinstance(base, Ramp)
        self._lanes, self._op, self._base, self._scalar = lanes, op, base, lanes.scalar
        self._element, self._moves = op.results[0].element, isinstance(known[op.base], list)
        self._axes = [each for each in op.axes if isinstance(known[each.index], list)]
        self.may_be_adjacent = not self._axes and max(op.runs) == 1
        first, self._is_unusual = base.first, ~(self._scalar(op.is_usable) & base.holds)
        self._indices: dict[mem.LookupAxis, Spread] = {}
        for each in op.axes:
            is_beyond, *self._indices[each] = self._tested(each)
            self._is_unusual |= is_beyond
            if each not in self._axes:
                first += self._scalar(each.index).to(I64) * self._scalar(each.stride)
        self._starts = [ptr.cast(first + self._scalar(own), PTR) for own in op.displacements]

    def is_apart(self) -> Num:
        return self._is_unusual | self._base.step.ne(self._element.size)

    def adjacent(self) -> list[Num]:
        """The lanes lie along a row of the table."""
        base = self._lanes.known[self._op.base]
        assert isinstance(base, Indices)
        limits = [base.used] * self._lanes.copies
        return flatten(self._lanes.load(self._element, start, limits) for start in self._starts)

    def anyhow(self) -> list[Num]:
        is_far = (self._base.step > _LONGEST_STEP) | (self._base.step < -_LONGEST_STEP)
        picked = partial(self._picked, self._starts)
        return scf.choose(self._is_unusual | is_far, self._lane_by_lane, picked, rare=True)

    def _tested(self, axis: mem.LookupAxis) -> list[Num]:
        """Whether an index is out of range, and then their vectors, wrapped round if need be."""
        lanes, unsigned = self._lanes, integer(axis.index.element.bits, signed=False)
        last, index = self._scalar(axis.last).to(unsigned), lanes.known[axis.index]
        if isinstance(index, Num):
            return [index.to(unsigned) > last]

        def is_beyond(parts: Spread) -> Num:
            """A negative index is a large unsigned one."""
            limit = splat(last, lanes.width)
            return _anywhere(lanes, [part.to(unsigned) > limit for part in parts])

        def wrapped() -> list[Num]:
            pairs = zip(index, lanes[axis.wrap], strict=True)
            parts = [part + select(part < 0, wrap, 0) for part, wrap in pairs]
            return [is_beyond(parts), *parts]

        if arith.constant_of(axis.wrap) == 0:
            return [is_beyond(index), *index]
        return scf.choose(
            is_beyond(index), wrapped, lambda: [as_num(False, BOOL), *index], rare=True
        )

    def _picked(self, starts: list[Num]) -> list[Num]:
        width = tables.lanes_of_register(self._lanes, self._element, self._op.entries)
        if width and self._axes and not self._moves:
            return self._from_registers(starts, width)
        copies = [
            flatten(
                runs.load([start + offset for offset in offsets], self._element, length)
                for start, length in zip(starts, self._op.runs, strict=True)
            )
            for offsets in map(_scalars, self._offsets())
        ]
        return [part for parts in zip(*copies, strict=True) for part in parts]

    def _from_registers(self, starts: list[Num], width: int) -> list[Num]:
        """Each start has `entries` elements after it, and its run."""
        (axis,), element = self._axes, self._element
        loaded = [
            tables.load(start + place * element.size, element, self._op.entries, width)
            for start, length in zip(starts, self._op.runs, strict=True)
            for place in range(length)
        ]
        return [tables.picked(own, index) for own in loaded for index in self._indices[axis]]

    def _offsets(self) -> Spread:
        lanes = self._lanes
        terms = [
            [part.to(I32) * splat(stride.to(I32), lanes.width) for part in self._indices[each]]
            for each in self._axes
            for stride in [self._scalar(each.stride)]
        ]
        if self._moves:
            steps = Ramp(i64(0), self._base.step, self._base.holds)
            terms.append(steps.vectors(I32, lanes.width, lanes.copies))
        return [self._in_use(reduce(operator.add, parts)) for parts in zip(*terms, strict=True)]

    def _in_use(self, whole: Num) -> Num:
        """With the first lane in place of any that lie beyond the arrays."""
        if self._lanes.in_use is None:
            return whole
        return select(self._lanes.in_use, whole, splat(vector.extract(whole, 0), self._lanes.width))

    def _lane_by_lane(self) -> list[Num]:
        lanes, op = self._lanes, self._op
        count = lanes.width * lanes.copies

        def room(element: Scalar) -> Num:
            return ptr.stack(count * element.size)

        # Even an index that is the same in all lanes goes through memory. Else LLVM would hoist the
        # region's arithmetic out of this branch, and so into the usual path.
        sources = {own for each in op.axes for own in _with_source(each.index)}
        spilled = {
            value: room(value.element)
            for value in op.region.free_values()
            if value in sources or isinstance(lanes.known[value], list)
        }
        for (value, memory), parts in zip(
            spilled.items(), indices.rebuilt([lanes.known[own] for own in spilled]), strict=True
        ):
            for copy, part in enumerate(lanes.spread(parts)):
                ptr.store(self._in_use(part), memory + copy * lanes.width * value.element.size)
        found = [room(self._element) for _ in op.results]
        with scf.loop(0, count) as lane:
            scope = lanes.inner(1, 1)
            for value, memory in spilled.items():
                scope.known[value] = ptr.load(value.element, memory + lane * value.element.size)
            for number, memory in zip(scope.call(op.region), found, strict=True):
                ptr.store(scope.spread(number)[0], memory + lane * self._element.size)
        return flatten(lanes.load(self._element, own, [None] * lanes.copies) for own in found)


def _with_source(index: Value) -> list[Value]:
    return [index, *(index.op.operands[:1] if index.op else ())]


def _scalars(offsets: Num) -> list[Num]:
    """Two lanes leave the vector at a time."""
    if vector.lane_count(offsets) == 2:
        return [lane.to(I64) for lane in vector.elements(offsets)]
    pairs = vector.elements(vector.bitcast(offsets, I64))
    return [half for pair in pairs for half in (pair.to(I32).to(I64), pair >> I32.bits)]
