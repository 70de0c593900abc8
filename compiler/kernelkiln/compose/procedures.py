"""Scans, sorts and scatters: serial along some axes, and parallel along the others."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from kernelkiln.dialects import arith, fuse, hlo, mem, scf
from kernelkiln.dialects.num import Num, i64, nums, select, smaller, values
from kernelkiln.dialects.shape import ExtentOf, extent_value
from kernelkiln.ir.core import Region, Value, building, insert, types_of
from kernelkiln.ir.extent import ZERO, Extent, Shape, axis
from kernelkiln.ir.types import I64, Scalar

Combine = Callable[[list[Value], list[Value]], Sequence[Value]]
"""Builds scalar code, as the combiner of `hlo.reduce` does. It may use the host's scalars."""


@dataclass(frozen=True)
class Cursor:
    """An element of a tensor, within a procedure."""

    address: Num
    strides: Mapping[int, Num]
    element: Scalar

    def moved(self, along: int, steps: Num) -> Cursor:
        return Cursor(self.address + steps * self.strides[along], self.strides, self.element)

    def read(self) -> Num:
        return Num(mem.Read.build([self.address.value], [self.element]).result)

    def write(self, number: Num) -> None:
        mem.Write.build([number.value, self.address.value])


def procedure(
    space: Shape,
    arrays: Sequence[tuple[Value, Sequence[Extent]]],
    changed: int,
    body: Callable[[list[Cursor]], None],
) -> list[Value]:
    """Run `body` at each point of `space`, with a cursor at each array's index there.

    It may write to the first `changed` arrays, whose new values are the results.
    """
    tensors = [tensor for tensor, _ in arrays]
    region = Region([I64] * len(tensors))
    cursors = []
    for tensor, address in zip(tensors, nums(region.args), strict=True):
        axes = range(bool(tensor.shaped.lead), len(tensor.shaped.shape))
        strides = {number: Num(Value(I64)) for number in axes}
        region.args += values(strides.values())
        cursors.append(Cursor(address, strides, tensor.element))
    with building(region):
        body(cursors)
        fuse.Yield.build()
    scalars = _close_over_scalars(region)
    return hlo.Procedure.build(
        tensors + scalars,
        types_of(tensors[:changed]),
        [region],
        space=space,
        indices=tuple(hlo.canonical_index(tensor, space, index) for tensor, index in arrays),
    ).results


def _close_over_scalars(region: Region) -> list[Value]:
    """Give the region an argument for each extent and each scalar that it takes from the host."""
    for inner in [region, *(nested for op in region.walk() for nested in op.regions)]:
        for extent in [op for op in inner.ops if isinstance(op, ExtentOf)]:
            inner.ops.remove(extent)
            insert(extent)
    free = region.free_values()
    scalars = [value for value in free if not isinstance(value.op, arith.Constant)]
    inside = {value: Value(value.type) for value in scalars}
    region.args += inside.values()
    region.ops[:0] = [value.op.clone(inside) for value in free if value.op and value not in scalars]
    for op in region.walk():
        op.operands = [inside.get(value, value) for value in op.operands]
    return scalars


def _apart(shape: Shape, serial: Sequence[int]) -> tuple[Shape, list[Extent]]:
    """The space of the other axes, and the index of the first element of each serial run."""
    kept = iter(range(len(shape)))
    index = [ZERO if number in serial else axis(next(kept)) for number in range(len(shape))]
    return hlo.without_axes(shape, serial), index


def scan(
    operands: Sequence[Value], along: int, combine: Combine, *, reverse: bool = False
) -> list[Value]:
    """Each element combined with all that come before it, in order."""
    shape = operands[0].shaped.shape
    space, index = _apart(shape, [along])

    def body(rows: list[Cursor]) -> None:
        length = Num(extent_value(shape[along]))

        def at(count: Num) -> list[Cursor]:
            return [row.moved(along, length - 1 - count if reverse else count) for row in rows]

        def step(count: Num, totals: list[Num]) -> list[Num]:
            here = at(count)
            totals = nums(combine(values(totals), values(cursor.read() for cursor in here)))
            for cursor, total in zip(here, totals, strict=True):
                cursor.write(total)
            return totals

        with scf.when(length > 0):
            scf.fold(1, length, 1, [cursor.read() for cursor in at(i64(0))], step)

    return procedure(space, [(operand, index) for operand in operands], len(operands), body)


def argsort(
    keys: Sequence[Value], along: int, less: Callable[[list[Value], list[Value]], Value]
) -> Num:
    """The stable order of the keys, by merging. It is a permutation whatever `less` does."""
    shape = keys[0].shaped.shape
    space, index = _apart(shape, [along])

    def body(cursors: list[Cursor]) -> None:
        order, spare, *rows = cursors
        length = Num(extent_value(shape[along]))

        def merge(source: Cursor, into: Cursor, start: Num, run: Num) -> None:
            middle, end = smaller(start + run, length), smaller(start + 2 * run, length)

            def step(place: Num, heads: list[Num]) -> list[Num]:
                left, right = heads
                a, b = (source.moved(along, smaller(head, end - 1)).read() for head in heads)
                first, second = (values(row.moved(along, n).read() for row in rows) for n in (a, b))
                takes_right = (right < end) & ((left >= middle) | Num(less(second, first)))
                into.moved(along, place).write(select(takes_right, b, a))
                return [left + (~takes_right).to(I64), right + takes_right.to(I64)]

            scf.fold(start, end, 1, [start, middle], step)

        def two_rounds(run: list[Num]) -> list[Num]:
            for source, into, size in ((order, spare, run[0]), (spare, order, 2 * run[0])):
                with scf.loop(0, length, 2 * size) as start:
                    merge(source, into, start, size)
            return [4 * run[0]]

        with scf.loop(0, length) as place:
            order.moved(along, place).write(place)
        scf.repeat([i64(1)], lambda run: run[0] < length, two_rounds)

    arrays = [hlo.empty(shape, I64), hlo.empty(shape, I64), *keys]
    return Num(procedure(space, [(array, index) for array in arrays], 2, body)[0])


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
    space, origin = _apart(shape, serial)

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
            is_valid, *rest = sources
            inside.enter_context(scf.when(is_valid.read()))
            for number, offset in zip(offsets, rest, strict=False):
                targets = [target.moved(number, offset.read()) for target in targets]
            old, new = (values(c.read() for c in each) for each in (targets, rest[len(offsets) :]))
            for target, combined in zip(targets, nums(combine(old, new)), strict=True):
                target.write(combined)

    read = [*values([valid, *offsets.values()]), *updates]
    places = [entry.at(origin) for entry in index]
    arrays = [*((base, places) for base in bases), *((tensor, origin) for tensor in read)]
    return procedure(space, arrays, len(bases), body)
