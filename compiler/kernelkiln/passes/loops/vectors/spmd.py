"""Runs one turn of a scalar loop in each lane, under a mask of the lanes that are on this path.

A check does not fail here. If it would in some lane, all work stops and a flag says so: the caller
then has the scalar loop redo these turns. So every piece of code gives that flag, then its values.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from kernelkiln.dialects import arith, mem, memref, ptr, scf, seq, vector
from kernelkiln.dialects.num import Num, apply, as_num, i64, nums, select, values
from kernelkiln.ir.core import Op, Region, Value, cursor, insert
from kernelkiln.ir.types import BOOL, Type, Vector
from kernelkiln.passes.effects import host_ops
from kernelkiln.passes.loops.analysis.integers import may_trap
from kernelkiln.passes.loops.analysis.nests import is_loop, within
from kernelkiln.passes.loops.vectors.accesses import Lanes, Memory, Ramp, spread
from kernelkiln.passes.loops.vectors.shapes import Pattern, Shapes
from kernelkiln.targets.cpus import CpuLevel

_WORTH_A_BRANCH = 40
"""Code that costs more is skipped when no lane needs it."""

Mask = Num | None
"""None if all the lanes are on."""


class Spmd:
    def __init__(
        self, shapes: Shapes, level: CpuLevel, width: int, widened: Mapping[Value, Value]
    ) -> None:
        """`widened` has an array with a last axis of `width` for each that a turn makes."""
        self._widened = widened
        self._shapes, self._width, self._memory = shapes, width, Memory(level, width)
        self._known: dict[Value, Lanes] = {}
        self._has_all_turns = False

    def turn(self, counter: Ramp, carried: Sequence[Num], mask: Mask) -> list[Num]:
        """At least one lane must be on."""
        self._has_all_turns, loop = mask is None, self._shapes.loop
        types = [each.type for each in carried]
        return self._region(loop.region, [counter, *carried], mask, types)

    def _get(self, value: Value) -> Lanes:
        return self._known.get(value, Num(value))

    def _vector(self, value: Value) -> Num:
        return spread(self._get(value), self._width)

    def _as(self, value: Value, type_: Type) -> Num:
        known = self._get(value)
        return known if isinstance(known, Num) and known.type == type_ else self._vector(value)

    def _types(self, originals: Sequence[Value]) -> list[Type]:
        is_uniform = self._shapes.is_uniform
        return [v.type if is_uniform(v) else Vector(self._width, v.element) for v in originals]

    def _region(
        self, region: Region, arguments: Sequence[Lanes], mask: Mask, types: Sequence[Type]
    ) -> list[Num]:
        self._known.update(zip(region.args, arguments, strict=True))
        return self._from(0, region, mask, types)

    def _from(self, start: int, region: Region, mask: Mask, types: Sequence[Type]) -> list[Num]:
        failed: Num | None = None
        for at, op in enumerate(region.body[start:], start):
            is_harmless = not op.regions and (op.pure or isinstance(op, seq.Check))
            if failed is not None and (not is_harmless or may_trap(op)):
                return _unless(failed, types, partial(self._from, at, region, mask, types))
            cursor().location = op.location
            if (own := self._op(op, mask)) is not None:
                failed = own if failed is None else failed | own
        results = (self._as(v, type_) for v, type_ in zip(region.yielded, types, strict=True))
        return [_no() if failed is None else failed, *results]

    def _op(self, op: Op, mask: Mask) -> Num | None:
        """Gives the flag, if the op may fail."""
        if isinstance(op, seq.Check):
            return self._is_bad(op.operands[0], mask)
        if self._shapes.makes_or_frees_private(op):
            return None
        if not op.regions:
            self._known.update(zip(op.results, self._simple(op, mask), strict=True))
            return None
        if isinstance(op, scf.If):
            failed, *results = self._branch(op, mask)
        elif isinstance(op, scf.For):
            is_divergent = op in self._shapes.divergent
            failed, *results = (self._divergent_for if is_divergent else self._for)(op, mask)
        else:
            failed, *results = self._while(op, mask)
        self._known.update(zip(op.results, results, strict=True))
        return failed if _has_checks(op) else None

    def _is_bad(self, condition: Value, mask: Mask) -> Num:
        if condition.op and condition.op.name == "arith.convert":
            condition = (
                condition.op.operands[0] if condition.op.operands[0].type is BOOL else condition
            )
        bad = self._vector(condition)
        return vector.any_lane(_both(mask, bad if bad.element is BOOL else bad.ne(0)))

    def _simple(self, op: Op, mask: Mask) -> Sequence[Lanes]:
        shapes, operands = self._shapes, [self._get(value) for value in op.operands]
        if isinstance(op, memref.Store):
            value = self._vector(op.operands[0])
            array, indices = self._place(op)
            self._memory.store(array, shapes.pattern(op), value, indices, mask)
            return []
        if isinstance(op, mem.Read | mem.Write):
            pointers = self._memory.pointers(self._vector(op.operands[-1]), mask)
            if isinstance(op, mem.Write):
                self._memory.write(self._vector(op.operands[0]), pointers)
                return []
            return [vector.from_elements([ptr.load(op.result.type, at) for at in pointers])]
        if all(map(shapes.is_uniform, op.results)):
            copy = op.clone({value: self._as(value, value.type).value for value in op.operands})
            return nums(insert(copy).results)
        if isinstance(op, memref.Load):
            mask = None if self._is_always_safe(op) else mask
            array, indices = self._place(op)
            return [self._memory.load(array, shapes.pattern(op), indices, mask)]
        if op.result in shapes.ramps:
            return [_ramp(op.name, operands)]
        vectors = [self._vector(value) for value in op.operands]
        if mask is not None and may_trap(op):
            vectors[1] = select(mask, vectors[1], 1)
        copy = type(op)(op.name, values(vectors), self._types(op.results), dict(op.attrs), (), None)
        return nums(insert(copy).results)

    def _place(self, op: memref.Access) -> tuple[Value, list[Lanes]]:
        indices = [self._get(index) for index in op.indices]
        if op.array in self._widened:
            return self._widened[op.array], [*indices, Ramp(i64(0), i64(1))]
        return op.array, indices

    def _is_always_safe(self, load: memref.Load) -> bool:
        return self._has_all_turns and self._shapes.is_innermost and load.in_range

    def _branch(self, op: scf.If, mask: Mask) -> list[Num]:
        types, (then, otherwise) = self._types(op.results), op.regions
        if op not in self._shapes.divergent:
            return scf.choose(
                self._as(op.operands[0], BOOL),
                lambda: self._region(then, (), mask, types),
                lambda: self._region(otherwise, (), mask, types),
                rare=op.rare,
            )
        condition = self._vector(op.operands[0])
        failed, *first = self._if_any(then, (), _both(mask, condition), types, is_rare=op.rare)

        def second() -> list[Num]:
            return self._if_any(otherwise, (), _both(mask, ~condition), types)

        failed, *rest = _unless(failed, types, second) if _has_checks(op) else second()
        return [failed, *(select(condition, a, b) for a, b in zip(first, rest, strict=True))]

    def _if_any(
        self,
        region: Region,
        arguments: Sequence[Lanes],
        mask: Num,
        types: Sequence[Type],
        *,
        is_rare: bool = False,
    ) -> list[Num]:
        """Runs a region under a mask that may be empty."""

        def run() -> list[Num]:
            return self._region(region, arguments, mask, types)

        cost = sum(map(arith.cost_of, region.body))
        if not (
            is_rare or cost > _WORTH_A_BRANCH or any(map(self._needs_a_lane, host_ops(region)))
        ):
            return run()
        return scf.choose(vector.any_lane(mask), run, lambda: [_no(), *_zeros(types)], rare=is_rare)

    def _needs_a_lane(self, op: Op) -> bool:
        """Scalar code is safe only if some turn does run it."""
        if isinstance(op, memref.Load):
            return self._shapes.pattern(op) is Pattern.UNIFORM and not self._is_always_safe(op)
        return is_loop(op) or (may_trap(op) and self._shapes.is_uniform(op.result))

    def _firsts(self, op: Op) -> list[Num]:
        firsts = op.operands[len(op.operands) - len(op.results) :]
        return list(map(self._as, firsts, self._types(op.results)))

    def _for(self, op: scf.For, mask: Mask) -> list[Num]:
        types = self._types(op.results)

        def turn(counter: Num, carried: list[Num]) -> list[Num]:
            failed, *following = self._region(op.region, [counter, *carried[2:]], mask, types)
            return [failed | following[0] if op.breaks else failed, failed, *following]

        start, stop, step = (self._as(value, value.type) for value in op.operands[:3])
        results = scf.fold(start, stop, step, [_no(), _no(), *self._firsts(op)], turn)
        if op.breaks or _has_checks(op):
            cursor().ops[-1].attrs["breaks"] = True
        if op.is_brief:
            cursor().ops[-1].attrs["is_brief"] = True
        return results[1:]

    def _divergent_for(self, op: scf.For, mask: Mask) -> list[Num]:
        """The lanes count in step, so a counter is as regular as its start."""
        start, stop = self._get(op.operands[0]), self._vector(op.operands[1])
        step = self._as(op.operands[2], op.operands[2].type)

        def counter(done: Num) -> Lanes:
            if isinstance(start, Ramp):
                return Ramp(start.first + done, start.step)
            return start + (spread(done, self._width) if isinstance(start.type, Vector) else done)

        def has_turn(done: Num) -> Num:
            return spread(counter(done), self._width) < stop

        def turn(state: list[Num]) -> list[Num]:
            _, active, done, *carried = state
            types = [each.type for each in carried]
            failed, *following = self._region(op.region, [counter(done), *carried], active, types)
            still = active & has_turn(done + step)
            still = still & ~following[0] if op.breaks else still
            return [failed, still, done + step, *blend(active, following, carried)]

        first = [_no(), _both(mask, has_turn(step.like(0))), step.like(0), *self._firsts(op)]
        failed, _, _, *results = scf.repeat(first, _goes_on, turn)
        return [failed, *results]

    def _while(self, op: Op, mask: Mask) -> list[Num]:
        """The test runs within the turn, since it may fail too."""
        (test, body), types = op.regions, self._types(op.results)
        is_divergent = op in self._shapes.divergent

        def turn(state: list[Num]) -> list[Num]:
            _, active, *carried = state
            failed, holds = self._region(
                test, carried, active if is_divergent else mask, [active.type]
            )
            active &= holds

            def rest() -> list[Num]:
                if is_divergent:
                    own, *following = self._if_any(body, carried, active, types)
                    return [own, *blend(active, following, carried)]
                return scf.choose(
                    active,
                    lambda: self._region(body, carried, mask, types),
                    lambda: [_no(), *carried],
                )

            failed, *following = _unless(failed, types, rest) if _has_checks(op) else rest()
            return [failed, active, *following]

        on = as_num(True, Vector(self._width, BOOL) if is_divergent else BOOL)
        first = [_no(), _both(mask, on) if is_divergent else on, *self._firsts(op)]
        failed, _, *results = scf.repeat(first, _goes_on, turn)
        return [failed, *results]


def blend(mask: Mask, new: Sequence[Num], old: Sequence[Num]) -> list[Num]:
    return [a if mask is None else select(mask, a, b) for a, b in zip(new, old, strict=True)]


def _ramp(name: str, operands: Sequence[Lanes]) -> Ramp:
    ramps = [each if isinstance(each, Ramp) else Ramp(each, i64(0)) for each in operands]
    first = apply(name, *(each.first for each in ramps))
    if name == "arith.mul":
        return Ramp(first, ramps[0].step * ramps[1].first + ramps[1].step * ramps[0].first)
    return Ramp(first, apply(name, *(each.step for each in ramps)))


def _goes_on(state: list[Num]) -> Num:
    failed, active = state[:2]
    return ~failed & (vector.any_lane(active) if isinstance(active.type, Vector) else active)


def _unless(failed: Num, types: Sequence[Type], rest: Callable[[], list[Num]]) -> list[Num]:
    return scf.choose(failed, lambda: [as_num(True, BOOL), *_zeros(types)], rest, rare=True)


def _has_checks(op: Op) -> bool:
    return any(isinstance(inner, seq.Check) for inner in within(op))


def _both(mask: Mask, condition: Num) -> Num:
    return condition if mask is None else mask & condition


def _zeros(types: Sequence[Type]) -> list[Num]:
    return [as_num(0, type_) for type_ in types]


def _no() -> Num:
    return as_num(False, BOOL)
