"""A *join* is a tensor that is put together from parts: a concatenation, or a merge of axes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from kernelkiln.compose.movement import flat_position
from kernelkiln.dialects import hlo
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import ZERO, Shape, identity, product, without_units
from kernelkiln.passes.fusion_facts import is_short

_MOST_PARTS = 64


@dataclass(frozen=True)
class Place:
    shape: Shape
    index: Shape
    """Into the whole."""

    @property
    def merges(self) -> bool:
        return any(len(entry.axes()) > 1 for entry in self.index)

    def within(self, outer: Place) -> Place:
        return Place(self.shape, tuple(entry.at(self.index) for entry in outer.index))


Parts = dict[Place, Value]
"""They cover a tensor, and do not overlap."""


def joined(base: Value, parts: Iterable[tuple[Place, Value]]) -> Value:
    for place, part in parts:
        base = hlo.update(base, part, place.index)
    return base


def merged_from(op: hlo.Update) -> Value | None:
    """The tensor whose axes it merges, if that is all it does."""
    base, window = op.operands
    own, shape = window.shaped.shape, base.shaped.shape
    if not isinstance(base.op, hlo.Empty) or any(extent.lead for extent in own):
        return None
    runs = [sorted(entry.axes()) for entry in op.index]
    numbers = [number for run in runs for number in run]
    is_merge = numbers == sorted({*numbers}) and len(numbers) == len(without_units(own))
    is_merge &= any(len(run) > 1 for run in runs) and all(
        (entry, extent) == (flat_position(own, run), product(own[n] for n in run))
        for entry, extent, run in zip(op.index, shape, runs, strict=True)
    )
    return window if is_merge else None


def parts_of(op: hlo.Update) -> Parts:
    """None at all unless it ends a join. The stacks along short axes are `split-channels`'."""
    if merged_from(op):
        return {Place(op.operands[1].shaped.shape, op.index): op.operands[1]}
    chain, value, shape = list[hlo.Update](), op.result, op.result.shaped.shape
    while isinstance(value.op, hlo.Update) and len(chain) < _MOST_PARTS:
        chain.insert(0, value.op)
        value = value.op.operands[0]
    places = [Place(each.operands[1].shaped.shape, each.index) for each in chain]
    is_join = isinstance(value.op, hlo.Empty) and len({*places}) == len(places)
    axes = (n for n, extent in enumerate(shape) if not (extent.lead or is_short(extent)))
    if not (is_join and any(_lie_end_to_end(places, shape, along) for along in axes)):
        return {}
    return {place: each.operands[1] for place, each in zip(places, chain, strict=True)}


def _lie_end_to_end(places: list[Place], shape: Shape, along: int) -> bool:
    start = ZERO
    for place in places:
        if len(place.shape) != len(shape):
            return False
        index = tuple(
            at + (start if n == along else 0) for n, at in enumerate(identity(place.shape))
        )
        rest = hlo.without_axes(place.shape, [along])
        if place.index != index or rest != hlo.without_axes(shape, [along]):
            return False
        start += place.shape[along]
    return start == shape[along]
