"""Work on the parts of a concatenation, or before axes are merged, so that no copy is made.

    %j = <%a and %b, end to end>
    %p = arith.mul %j, %w
    %s = hlo.reduce %p
becomes
    %s = hlo.reduce <%a * %w[:n]> + hlo.reduce <%b * %w[n:]>

It is done only if all that uses the join can take parts, up to reductions and to what is stored in
any case. Parts that go into another join go straight to their places there.
"""

from __future__ import annotations

from collections import defaultdict

from kernelkiln.dialects import arith, builtin, hlo, memref, shape
from kernelkiln.ir.core import Op, Value
from kernelkiln.ir.extent import ZERO, axis, identity, product
from kernelkiln.ir.types import Tensor
from kernelkiln.passes.fuse.fusion_groups import WORTH_STORING
from kernelkiln.passes.fuse.unroll_reductions import can_be_taken_apart, on_tensors
from kernelkiln.passes.fusion_facts import can_fuse, gather_facts
from kernelkiln.passes.joins import Parts, Place, joined, parts_of
from kernelkiln.passes.movement.flow import Flow, rewrite_flows

_MOST_COPIED = 200
"""The cost of the code that is written again, for all the parts but the first."""
_MOST_STEPS = 100
_COST_OF_A_LOOP = 40


def dissolve_joins(module: builtin.Module) -> None:
    rewrite_flows(module, hlo.Update, lambda flow: _Dissolver(flow).visit)


class _Dissolver:
    def __init__(self, flow: Flow) -> None:
        self._flow, self._facts = flow, gather_facts(flow.region)
        self._renamings = _renamings(flow.region.ops)
        self._parts: dict[Value, Parts] = {}
        self._due: set[Op] = set()
        """The ops that will take parts."""

    def visit(self, op: Op) -> list[Value] | None:
        if not isinstance(op, hlo.Update):
            return self._of_parts(op) if op in self._due else None
        parts = self._nested(parts_of(op))
        if parts and (steps := self._steps_after(op.result, list(parts))):
            self._parts[op.result] = parts
            self._due.update(steps)
        base, window = op.operands
        if window not in self._parts or op not in self._due:
            return None
        whole = self._nested({Place(window.shaped.shape, op.index): window})
        return [joined(base, whole.items())]

    def _nested(self, parts: Parts) -> Parts:
        return {
            inner.within(place): own
            for place, part in parts.items()
            for inner, own in self._parts.get(part, {_whole(part): part}).items()
        }

    def _steps_after(self, join: Value, places: list[Place]) -> list[Op]:
        """The ops that would take its parts, or none if it is better stored."""
        reached, steps = [join], list[Op]()
        for value in reached:
            users = self._flow.users[value]
            if value is not join and not any(can_fuse(u) or _takes_window(u, value) for u in users):
                continue
            for user in (user for user in users if user not in steps):
                if len(steps) > _MOST_STEPS or not self._can_take(user, value, places):
                    return []
                steps.append(user)
                reached += user.results if isinstance(user, arith.Elementwise | hlo.View) else ()
        others = {v for op in steps if can_fuse(op) for v in op.operands}.difference(reached)
        is_cheap = all(self._can_be_sliced(other, join) for other in others)
        copied = sum(self._cost_of(op, places) for op in steps) * (len(places) - 1)
        return steps if is_cheap and copied <= _MOST_COPIED else []

    def _can_take(self, op: Op, value: Value, places: list[Place]) -> bool:
        if op not in self._flow.free:
            return False
        if isinstance(op, hlo.Reduce):
            return _can_reduce(op, places)
        return (
            isinstance(op, arith.Elementwise) or op in self._renamings or _takes_window(op, value)
        )

    def _can_be_sliced(self, tensor: Value, join: Value) -> bool:
        """Whether its slices are read or computed in place, with no pass of their own."""
        facts = self._facts[tensor]
        waits = facts.sources & self._facts[join].sources
        return facts.cost <= WORTH_STORING and not (facts.row or facts.has_borders or waits)

    def _cost_of(self, op: Op, places: list[Place]) -> int:
        if isinstance(op, hlo.Reduce):
            has_loops = any(at.axes() for own in places for at in (own.index[n] for n in op.axes))
            return _COST_OF_A_LOOP if has_loops else 1
        return arith.cost_of(op) if isinstance(op, arith.Elementwise) else 0

    def _of_parts(self, op: Op) -> list[Value]:
        places = next(self._parts[operand] for operand in op.operands if operand in self._parts)
        sliced = {own: [self._slice(operand, own) for operand in op.operands] for own in places}
        if isinstance(op, hlo.Reduce):
            return _reduced(op, sliced) if _can_reduce(op, list(places)) else []
        self._parts[op.result] = {
            place: operands[0] if isinstance(op, hlo.View) else hlo.like(op, operands)
            for place, operands in sliced.items()
        }
        empty = hlo.empty(op.result.shaped.shape, op.result.element)
        return [joined(empty, self._parts[op.result].items())]

    def _slice(self, tensor: Value, place: Place) -> Value:
        parts = self._parts.get(tensor, {})
        return parts[place] if place in parts else hlo.view(tensor, place.shape, place.index)


def _whole(tensor: Value) -> Place:
    return Place(tensor.shaped.shape, identity(tensor.shaped.shape))


def _takes_window(op: Op, value: Value) -> bool:
    """An update of an array in place must stay one op."""
    if not isinstance(op, hlo.Update) or op.operands[0] is value:
        return False
    return not isinstance(op.operands[0].op, memref.Read)


def _renamings(ops: list[Op]) -> set[Op]:
    """The views that only give other names to extents, which checks have found to be equal."""
    found, checked = set[Op](), {ZERO}
    for op in ops:
        if isinstance(op, shape.Assert):
            checked.add(op.value)
        elif isinstance(op, hlo.View) and op.index == identity(new := op.result.shaped.shape):
            pairs = zip(op.operands[0].shaped.shape, new, strict=True)
            found.update([op] * all({a - b, b - a} <= checked for a, b in pairs))
    return found


def _projected(place: Place, axes: tuple[int, ...]) -> tuple[Place, tuple[int, ...]]:
    """Where the reduction of a part goes, and which of the part's axes it reduces."""
    index = hlo.without_axes(place.index, axes)
    kept = sorted({number for entry in index for number in entry.axes()})
    numbers = range(len(place.shape))
    position = [axis(kept.index(n)) if n in kept else ZERO for n in numbers]
    own = Place(tuple(place.shape[n] for n in kept), tuple(at.at(position) for at in index))
    return own, tuple(n for n in numbers if n not in kept)


def _can_reduce(op: hlo.Reduce, places: list[Place]) -> bool:
    is_plain = can_be_taken_apart(op)
    # A search is fast only while its positions rise by one.
    is_plain &= len(op.operands) == 1 or not any(place.merges for place in places)
    is_plain &= not any(extent.lead for extent in op.operands[0].shaped.shape)
    results = {_projected(place, op.axes)[0] for place in places}
    size = sum((product(own.shape) for own in results), ZERO)
    return is_plain and size == product(op.results[0].shaped.shape)


def _reduced(op: hlo.Reduce, sliced: dict[Place, list[Value]]) -> list[Value]:
    partials: dict[Place, list[list[Value]]] = defaultdict(list)
    for place, operands in sliced.items():
        own, axes = _projected(place, op.axes)
        types = [Tensor(own.shape, value.element) for value in operands]
        attrs = op.attrs | {"axes": axes}
        partials[own].append(
            hlo.Reduce.build(operands, types, [op.region.clone({})], **attrs).results
        )
    for own, totals in partials.items():
        while len(totals) > 1:
            totals.append(on_tensors(op.region, totals.pop(0) + totals.pop(0), own.shape))
    return [
        joined(
            hlo.empty(result.shaped.shape, result.element),
            ((own, totals[0][number]) for own, totals in partials.items()),
        )
        for number, result in enumerate(op.results)
    ]
