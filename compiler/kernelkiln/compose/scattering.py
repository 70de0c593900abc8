"""Scatters: serial along the axes whose updates may meet, and parallel along the others."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from kernelkiln.compose.procedures import Combine, Cursor, apart, procedure
from kernelkiln.dialects import arith, hlo, scf
from kernelkiln.dialects.num import Num, nums, values
from kernelkiln.dialects.shape import extent_value
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import ONE, ZERO, Extent, product

_MOST_INLINED = 40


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
    space, origin = apart(shape, serial)

    places = values([valid, *offsets.values()])
    stored = _stored(places, updates)

    def body(cursors: list[Cursor]) -> None:
        targets, sources = cursors[: len(bases)], cursors[len(bases) :]
        with ExitStack() as inside:
            for along in serial:
                count = inside.enter_context(scf.loop(0, Num(extent_value(shape[along]))))
                sources = [source.moved(along, count) for source in sources]
                for number, entry in enumerate(index):
                    if (step := entry.step(along)) != ZERO:
                        distance = count * Num(extent_value(step))
                        targets = [target.moved(number, distance) for target in targets]
            known = {t: source.read().value for t, source in zip(stored, sources, strict=True)}
            is_valid, *distances = nums(_element(tensor, known) for tensor in places)
            inside.enter_context(scf.when(is_valid))
            for number, distance in zip(offsets, distances, strict=True):
                targets = [target.moved(number, distance) for target in targets]
            old, new = values(t.read() for t in targets), [_element(u, known) for u in updates]
            for target, combined in zip(targets, nums(combine(old, new)), strict=True):
                target.write(combined)

    arrays = [(base, [entry.at(origin) for entry in index]) for base in bases]
    arrays += [_without_broadcast(tensor, origin, serial) for tensor in stored]
    return procedure(space, arrays, len(bases), body, product(shape[n] for n in serial))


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
    return [tensor for tensor in dict.fromkeys(stored) if not isinstance(tensor.op, hlo.Splat)]


def _element(tensor: Value, known: dict[Value, Value]) -> Value:
    if isinstance(op := tensor.op, hlo.Splat):
        return op.operands[0]
    if op and tensor not in known:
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
