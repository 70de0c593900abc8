"""Scatters: in order along the axes whose updates may meet, and parallel along the others.

Where that would leave a GPU idle, it sorts the updates by their place, and a thread takes each
place. Sums of integers are the same in any order, so there it has a thread for each update.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kernelkiln.compose import movement
from kernelkiln.compose.procedures import (
    Combine,
    Cursor,
    apart,
    by_device,
    numbered,
    procedure,
    reaches,
)
from kernelkiln.compose.teams import sorts as sorts_in_teams
from kernelkiln.dialects import arith, hlo, mem, scf
from kernelkiln.dialects.num import Num, nums, select, smaller, values
from kernelkiln.dialects.shape import extent_value
from kernelkiln.ir.core import Region, Value, building
from kernelkiln.ir.extent import ONE, ZERO, Extent, Shape, axis, call, identity, product

_MOST_INLINED = 40
_WORTH_SORTING, _BUSY_POINTS = 256, 1 << 15
_NOWHERE = int(np.iinfo(np.int64).max)


def scatter(
    bases: Sequence[Value],
    updates: Sequence[Value],
    index: Sequence[Extent],
    offsets: Mapping[int, Num],
    valid: Num,
    combine: Combine,
    *,
    unique: bool = False,
) -> list[Value]:
    """The reverse of `gather`: where `valid`, `base[place] = combine(base[place], update)`.

    Updates that may hit one place are applied in row-major order, unless `unique` rules that out.
    """
    shape = updates[0].shaped.shape
    fixed = {n for number, entry in enumerate(index) if number not in offsets for n in entry.axes()}
    overlap = {n for entry in index if len(entry.axes()) > 1 for n in entry.axes()}
    serial = [] if unique else [n for n in range(len(shape)) if n not in fixed - overlap]
    work = _Scatter(bases, updates, index, offsets, valid, combine, serial)
    if reaches(work.count, _WORTH_SORTING) == ZERO:
        return work.in_order()
    return by_device(work.at_once if work.adds_integers() else work.by_place, work.in_order)


def _only_number(tensor: Value) -> Value | None:
    """A broadcast of one number needs no memory."""
    while isinstance(tensor.op, hlo.View):
        tensor = tensor.op.operands[0]
    return tensor.op.operands[0] if isinstance(tensor.op, hlo.Splat) else None


@dataclass(frozen=True)
class _Scatter:
    bases: Sequence[Value]
    updates: Sequence[Value]
    index: Sequence[Extent]
    offsets: Mapping[int, Num]
    valid: Num
    combine: Combine
    serial: list[int]

    @property
    def shape(self) -> Shape:
        return self.updates[0].shaped.shape

    @property
    def count(self) -> Extent:
        """Of the updates that may meet."""
        return product(self.shape[n] for n in self.serial)

    def adds_integers(self) -> bool:
        element = self.bases[0].element
        if len(self.bases) > 1 or element.kind not in "iu" or element.bits < 32:
            return False
        probe = Region([element, self.updates[0].element])
        with building(probe):
            (total,) = self.combine(probe.args[:1], probe.args[1:])
        return bool(
            total.op and total.op.name == "arith.add" and {*total.op.operands} == {*probe.args}
        )

    def in_order(self) -> list[Value]:
        space, arrays = self._arrays(self.serial)
        return procedure(space, arrays, len(self.bases), self._go_through, self.count)

    def at_once(self) -> list[Value]:
        def body(cursors: list[Cursor]) -> None:
            is_valid, (target,), (new,) = self._update_at(cursors, {})
            with scf.when(is_valid):
                mem.AddAtomically.build([new, target.address.value])

        return procedure(*self._arrays([]), 1, body, ONE)

    def by_place(self) -> list[Value]:
        """One procedure holds both ways, so that it can still change an argument in place."""
        space, arrays = self._arrays(self.serial)
        sorts = reaches(self.count, _WORTH_SORTING) * (ONE - reaches(product(space), _BUSY_POINTS))
        last, points = len(space), call("max", self.count * sorts, ONE)

        def body(cursors: list[Cursor], number: Num) -> None:
            *own, places, order = cursors
            scf.either(
                Num(extent_value(sorts)) > 0,
                lambda: self._go_through_one_place(own, places, order, number),
                lambda: self._go_through(own),
            )

        by_place = sorts_in_teams.sort([self._places(sorts)], last, with_order=True)
        arrays += [(array, [*identity(space), ZERO]) for array in by_place]
        return numbered((*space, points), arrays, len(self.bases), body, self.count)

    @cached_property
    def _tests(self) -> list[Value]:
        return values([self.valid, *self.offsets.values()])

    @cached_property
    def _stored(self) -> list[Value]:
        return _stored(self._tests, self.updates)

    def _arrays(self, serial: list[int]) -> tuple[Shape, list[tuple[Value, list[Extent]]]]:
        space, origin = apart(self.shape, serial)
        arrays = [(base, [entry.at(origin) for entry in self.index]) for base in self.bases]
        return space, arrays + [_without_broadcast(each, origin, serial) for each in self._stored]

    def _update_at(
        self, cursors: list[Cursor], counts: Mapping[int, Num]
    ) -> tuple[Num, list[Cursor], list[Value]]:
        """So many steps along the serial axes: whether it is valid, its targets, and its values."""
        targets, sources = cursors[: len(self.bases)], cursors[len(self.bases) :]
        for along, count in counts.items():
            sources = [source.moved(along, count) for source in sources]
            for number, entry in enumerate(self.index):
                if (step := entry.step(along)) != ZERO:
                    distance = count * Num(extent_value(step))
                    targets = [target.moved(number, distance) for target in targets]
        known = {t: source.read().value for t, source in zip(self._stored, sources, strict=True)}
        is_valid, *distances = nums(_element(tensor, known) for tensor in self._tests)
        for number, distance in zip(self.offsets, distances, strict=True):
            targets = [target.moved(number, distance) for target in targets]
        return is_valid, targets, [_element(update, known) for update in self.updates]

    def _go_through(self, cursors: list[Cursor]) -> None:
        with ExitStack() as inside:
            extents = {along: self.shape[along] for along in self.serial}
            counts = {
                along: inside.enter_context(scf.loop(0, Num(extent_value(extent))))
                for along, extent in extents.items()
            }
            is_valid, targets, new = self._update_at(cursors, counts)
            with scf.when(is_valid):
                old = values(target.read() for target in targets)
                for target, combined in zip(targets, nums(self.combine(old, new)), strict=True):
                    target.write(combined)

    def _places(self, sorts: Extent) -> Value:
        """A number for each update's place, with the serial axes as one last. Empty unless `sorts`.

        Along an axis on which the places do not depend, one row of them is broadcast.
        """
        varying = set(self.serial).union(*map(_varying_axes, self._tests))
        sizes = [
            s if n in varying or s.lead else call("min", s, ONE) for n, s in enumerate(self.shape)
        ]
        sizes[self.serial[0]] *= sorts
        shape = tuple(sizes)
        is_valid, *offsets = nums(hlo.view(test, shape, identity(shape)) for test in self._tests)
        place = movement.filled(shape, 0)
        for number, entry in enumerate(self.index):
            steps = {along: entry.step(along) for along in self.serial if entry.step(along) != ZERO}
            terms = [movement.iota(shape, n) * movement.filled(shape, s) for n, s in steps.items()]
            terms += [own for n, own in zip(self.offsets, offsets, strict=True) if n == number]
            if terms:
                place = sum(
                    terms, place * movement.filled(shape, self.bases[0].shaped.shape[number])
                )
        rows, kept = hlo.without_axes(shape, self.serial), range(len(shape))
        index = [axis(n) for n in kept if n not in self.serial]
        index.append(movement.flat_position(self.shape, self.serial))
        whole = hlo.empty((*rows, self.count * sorts), place.element)
        return hlo.update(whole, select(is_valid, place, _NOWHERE).value, index)

    def _go_through_one_place(
        self, cursors: list[Cursor], places: Cursor, order: Cursor, first: Num
    ) -> None:
        """Only the point at a place's first update has work."""
        last, count = max(places.strides), Num(extent_value(self.count))
        place = places.moved(last, first).read()

        def is_here(at: list[Num]) -> Num:
            return (at[0] < count) & places.moved(last, smaller(at[0], count - 1)).read().eq(place)

        def update(at: Num) -> tuple[Num, list[Cursor], list[Value]]:
            rest, counts = order.moved(last, at).read(), {}
            for along in reversed(self.serial[1:]):
                size = Num(extent_value(self.shape[along]))
                rest, counts[along] = rest // size, rest % size
            return self._update_at(cursors, counts | {self.serial[0]: rest})

        def step(at: Num, old: list[Num]) -> list[Num]:
            return nums(self.combine(values(old), update(at)[2]))

        is_first = first.eq(0) | ~is_here([select(first > 0, first - 1, first)])
        is_valid, targets, _ = update(first)
        with scf.when(is_first & is_valid):
            # With the count known, the loads of several turns can be in flight together.
            (end,) = scf.repeat([first + 1], is_here, lambda at: [at[0] + 1])
            totals = scf.fold(first, end, 1, [target.read() for target in targets], step)
            for target, total in zip(targets, totals, strict=True):
                target.write(total)


def _varying_axes(tensor: Value) -> set[int]:
    axes: set[int] = set()
    seen = [tensor]
    for own in seen:
        if isinstance(own.op, arith.Elementwise) and len(seen) < _MOST_INLINED:
            seen += [operand for operand in own.op.operands if operand not in seen]
        elif isinstance(own.op, hlo.View):
            axes |= own.op.axes()
        elif not isinstance(own.op, hlo.Splat):
            axes |= set(range(len(own.shaped.shape)))
    return axes


def _stored(places: list[Value], updates: Sequence[Value]) -> list[Value]:
    """The tensors to read. Index arithmetic costs less on the spot than through memory."""
    seen, stored = list(dict.fromkeys(places)), list(updates)
    for tensor in seen:
        op = tensor.op
        is_simple = (
            isinstance(op, arith.Elementwise)
            and arith.cost_of(op) <= 2
            and all(value.element.kind in "biu" for value in op.operands)
        )
        if op and is_simple and len(seen) < _MOST_INLINED:
            seen += [operand for operand in dict.fromkeys(op.operands) if operand not in seen]
        else:
            stored.append(tensor)
    return [tensor for tensor in dict.fromkeys(stored) if _only_number(tensor) is None]


def _element(tensor: Value, known: dict[Value, Value]) -> Value:
    if (number := _only_number(tensor)) is not None:
        return number
    if (op := tensor.op) and tensor not in known:
        operands = (_element(operand, known) for operand in op.operands)
        known[tensor] = arith.elementwise(op.name, *operands, to=tensor.element)
    return known[tensor]


def _without_broadcast(
    tensor: Value, origin: list[Extent], serial: Sequence[int]
) -> tuple[Value, list[Extent]]:
    """The tensor and its index, so that the schedules can see which points share an element."""
    if not isinstance(view := tensor.op, hlo.View):
        return tensor, origin
    own = tensor.shaped.shape
    idle = {n for n, size in enumerate(own) if not size.lead} - view.axes() - set(serial)
    shape = tuple(ONE if n in idle else size for n, size in enumerate(own))
    index = [ZERO if n in idle else entry for n, entry in enumerate(origin)]
    return hlo.view(view.operands[0], shape, view.index), index
