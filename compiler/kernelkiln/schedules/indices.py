"""Follows what is computed from positions alone, so that most of it can be done on scalars.

The positions in the lanes are a ramp: a first value, and a step. So are their sums and multiples.
A comparison of ramps mostly has one outcome in all the lanes, which their ends can tell. Inside a
padded or rolled array, a few scalar tests thus show that a gather is a plain load.

Each value is also built as vectors, for the iterations in which the tests fail. Whatever is not
needed of either form is dropped as dead code.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from kernelkiln.abi import Access
from kernelkiln.dialects import arith, fuse, mem, vector
from kernelkiln.dialects.num import Num, as_num, i64, larger, select, smaller, splat
from kernelkiln.ir.core import Op, Value, insert
from kernelkiln.ir.types import BOOL, I64, Scalar, Vector
from kernelkiln.schedules.sweep_plan import Sweep, SweepPlan

_GATHERS = (mem.Gather, mem.Lookup)
_DEEPEST = 48
"""Longer chains of ops are not followed, which keeps builds linear."""
_STEEPEST = 1 << 40
"""With a smaller step, an overflow always shows as a least value above the greatest."""


@dataclass(frozen=True)
class Ramp:
    """If it `holds`, lane k has `first + k * step`. The lanes run on through the copies."""

    first: Num
    step: Num
    holds: Num

    def bounds(self, last_lane: Num) -> tuple[Num, Num, Num]:
        """The least and the greatest value, and a test of whether those bounds are valid."""
        reach = self.step * last_lane
        least, greatest = self.first + smaller(reach, 0), self.first + larger(reach, 0)
        is_gentle = (self.step > -_STEEPEST) & (self.step < _STEEPEST)
        return least, greatest, self.holds & is_gentle & (least <= greatest)

    def vectors(self, element: Scalar, width: int, copies: int) -> list[Num]:
        first, step = (splat(number.to(element), width) for number in (self.first, self.step))
        return [first + (vector.step(width, element) + c * width) * step for c in range(copies)]


@dataclass(frozen=True)
class MaskSummary:
    """Scalar tests of whether a mask is set in every lane, or in none. Both may be false."""

    everywhere: Num
    nowhere: Num

    def __invert__(self) -> MaskSummary:
        return MaskSummary(self.nowhere, self.everywhere)

    def __and__(self, other: MaskSummary) -> MaskSummary:
        return MaskSummary(self.everywhere & other.everywhere, self.nowhere | other.nowhere)


Summary = Ramp | MaskSummary | None


class Indices(list[Num]):
    """The vectors of a value that depends only on positions and scalars."""

    def __init__(
        self, parts: Iterable[Num], summary: Summary, used: Num | None, depth: int = 0
    ) -> None:
        super().__init__(parts)
        self.summary, self.depth = summary, depth
        self.used = used
        """How many lanes are in use, if perhaps not all. The summary is only of those."""

    @property
    def last_lane(self) -> Num:
        return (
            i64(vector.lane_count(self[0]) * len(self) - 1) if self.used is None else self.used - 1
        )


def positions(first: Num, step: Num, width: int, copies: int, used: Num | None = None) -> Indices:
    ramp = Ramp(first, step, as_num(True, BOOL))
    return Indices(ramp.vectors(I64, width, copies), ramp, used)


def steps_on_data(sweep: Sweep) -> Iterator[Op]:
    """The steps that take vectors in every iteration."""
    data = {array.value for array in sweep.reads if array.access is not Access.POSITION}
    data.update(sweep.restored)
    for op in sweep.steps:
        is_index = all(result.element in (I64, BOOL) for result in op.results)
        is_data = isinstance(op, (*_GATHERS, fuse.Scan, fuse.Previous))
        if is_data or not (is_index and data.isdisjoint(op.uses())):
            data.update(op.results)
            yield op


def count_lookups(plan: SweepPlan, uniform: Collection[int], *, is_across: bool) -> int:
    """The gathers at each element whose places depend on data that differs from lane to lane."""
    moving = [array for array in plan.arrays if array.number not in uniform]
    data = {array.value for array in moving if array.access is Access.READ}
    places = {array.value for array in moving if array.access is Access.POSITION}
    lookups = 0
    for sweep in plan.sweeps:
        for op in [*sweep.before, *sweep.steps]:
            is_on_data, is_gather = not data.isdisjoint(op.uses()), isinstance(op, _GATHERS)
            is_on_data |= isinstance(op, fuse.Scan | fuse.Previous)
            if is_on_data and is_gather and op not in sweep.before:
                lookups += len(op.attrs.get("runs", [1]))
            if is_on_data or not places.isdisjoint(op.uses()):
                (data if is_on_data or is_gather else places).update(op.results)
        data.update(sweep.results if is_across else ())
    return lookups


def summary_of(lane: Num | list[Num]) -> Summary:
    if isinstance(lane, list):
        return lane.summary if isinstance(lane, Indices) else None
    if lane.element is BOOL:
        return MaskSummary(lane, ~lane)
    return Ramp(lane, i64(0), as_num(True, BOOL)) if lane.element is I64 else None


def follow(op: Op, operands: Sequence[Num | list[Num]], result: list[Num]) -> list[Num]:
    """The vectors that `op` gave, as `Indices` if they are."""
    spread = [operand for operand in operands if isinstance(operand, list)]
    known = [operand for operand in spread if isinstance(operand, Indices)]
    if len(known) < len(spread) or not isinstance(op, arith.Elementwise):
        return result
    depth = 1 + max(operand.depth for operand in known)
    if depth > _DEEPEST or op.result.element.kind not in "biu":
        return result
    summary = _summarise(op.name, list(map(summary_of, operands)), known[0].last_lane)
    return Indices(result, summary, known[0].used, depth)


def rebuilt(lanes: Sequence[Num | list[Num]]) -> list[Num | list[Num]]:
    """With all `Indices` computed again here, so that a branch pays for them only when it runs."""
    copies: dict[Value, Value] = {}

    def build(value: Value) -> Value:
        if value.op and isinstance(value.type, Vector) and value not in copies:
            for operand in value.op.operands:
                build(operand)
            insert(value.op.clone(copies))
        return copies.get(value, value)

    return [
        [Num(build(part.value)) for part in lane] if isinstance(lane, Indices) else lane
        for lane in lanes
    ]


def _summarise(name: str, operands: list[Summary], last_lane: Num) -> Summary:
    match name, *operands:
        case "arith.add", Ramp() as a, Ramp() as b:
            return add(a, b)
        case "arith.sub", Ramp() as a, Ramp() as b:
            return Ramp(a.first - b.first, a.step - b.step, a.holds & b.holds)
        case "arith.neg", Ramp() as a:
            return Ramp(-a.first, -a.step, a.holds)
        case "arith.mul", Ramp() as a, Ramp() as b if _is_flat(a) or _is_flat(b):
            return Ramp(a.first * b.first, a.step * b.first + b.step * a.first, a.holds & b.holds)
        case _, Ramp() as a, Ramp() as b if name in _COMPARISONS:
            return _COMPARISONS[name](_less(a, b, last_lane), _less(b, a, last_lane))
        case "arith.not", MaskSummary() as mask:
            return ~mask
        case "arith.and", MaskSummary() as mask, MaskSummary() as other:
            return mask & other
        case "arith.or", MaskSummary() as mask, MaskSummary() as other:
            return ~(~mask & ~other)
        case "arith.select", MaskSummary() as mask, Ramp() as a, Ramp() as b:
            holds = (mask.everywhere & a.holds) | (mask.nowhere & b.holds)
            step = a.step if a.step is b.step else select(mask.everywhere, a.step, b.step)
            return Ramp(select(mask.everywhere, a.first, b.first), step, holds)
        case "arith.select", MaskSummary() as mask, Ramp() as a, None:
            return Ramp(a.first, a.step, mask.everywhere & a.holds)
    return None


def add(a: Ramp, b: Ramp) -> Ramp:
    step = a.step if _is_flat(b) else b.step if _is_flat(a) else a.step + b.step
    return Ramp(a.first + b.first, step, a.holds & b.holds)


def _is_flat(ramp: Ramp) -> bool:
    return bool(arith.constant_of(ramp.step.value) == 0)


def _less(a: Ramp, b: Ramp, last_lane: Num) -> MaskSummary:
    (a_least, a_greatest, a_holds), (b_least, b_greatest, b_holds) = (
        ramp.bounds(last_lane) for ramp in (a, b)
    )
    holds = a_holds & b_holds
    return MaskSummary(holds & (a_greatest < b_least), holds & (a_least >= b_greatest))


_COMPARISONS: dict[str, Callable[[MaskSummary, MaskSummary], MaskSummary]] = {
    "arith.lt": lambda below, above: below,
    "arith.le": lambda below, above: ~above,
    "arith.gt": lambda below, above: above,
    "arith.ge": lambda below, above: ~below,
    "arith.eq": lambda below, above: ~below & ~above,
    "arith.ne": lambda below, above: ~(~below & ~above),
}
