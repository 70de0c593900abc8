"""Scalar code that is serial along some axes and parallel along the others."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from kernelkiln.dialects import arith, fuse, hlo, mem, scf
from kernelkiln.dialects.num import Num, has, i64, nums, select, values
from kernelkiln.dialects.shape import ExtentOf, extent_value
from kernelkiln.ir.core import Region, Value, building, insert, types_of
from kernelkiln.ir.extent import ONE, ZERO, Extent, Shape, axis, call
from kernelkiln.ir.types import I64, Scalar

Combine = Callable[[list[Value], list[Value]], Sequence[Value]]
"""Builds scalar code, as the combiner of `hlo.reduce` does. It may use the host's scalars."""

_USUAL_STEPS = Extent.of(1000)


@dataclass(frozen=True)
class Cursor:
    """An element of a tensor, within a procedure."""

    address: Num
    strides: Mapping[int, Num]
    element: Scalar
    read_as: Scalar | None = None

    def moved(self, along: int, steps: Num) -> Cursor:
        return replace(self, address=self.address + steps * self.strides[along])

    def read(self) -> Num:
        number = Num(mem.Read.build([self.address.value], [self.element]).result)
        return number.to(self.read_as) if self.read_as else number

    def write(self, number: Num) -> None:
        mem.Write.build([number.value, self.address.value])

    def workspace(self, along: int, count: int) -> Cursor:
        """For up to `count` elements along an axis, which only this point needs, and only now."""
        place = values([self.address, self.strides[along]])
        op = mem.Workspace.build(place, [I64, I64], count=count, size=self.element.size)
        address, stride = nums(op.results)
        return Cursor(address, {along: stride}, self.element)


def read(rows: Sequence[Cursor], along: int, place: Num) -> list[Num]:
    return [row.moved(along, place).read() for row in rows]


def write(rows: Sequence[Cursor], along: int, place: Num, numbers: list[Num]) -> list[Num]:
    for row, number in zip(rows, numbers, strict=True):
        row.moved(along, place).write(number)
    return numbers


def procedure(
    space: Shape,
    arrays: Sequence[tuple[Value, Sequence[Extent]]],
    changed: int,
    body: Callable[[list[Cursor]], None],
    steps: Extent = _USUAL_STEPS,
    **attrs: bool,
) -> list[Value]:
    """Run `body` at each point of `space`, with a cursor at each array's index there.

    It may write to the first `changed` arrays, whose new values are the results. A point
    takes about `steps` steps, which decides how many threads are worth waking.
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
    scalars = [*_close_over_scalars(region), extent_value(steps)]
    region.args.append(Value(I64))
    return hlo.Procedure.build(
        tensors + scalars,
        types_of(tensors[:changed]),
        [region],
        space=space,
        indices=tuple(hlo.canonical_index(tensor, space, index) for tensor, index in arrays),
        **attrs,
    ).results


def numbered(
    space: Shape,
    arrays: Sequence[tuple[Value, Sequence[Extent]]],
    changed: int,
    body: Callable[[list[Cursor], Num], None],
    steps: Extent,
    **attrs: bool,
) -> list[Value]:
    """As `procedure`, for a GPU. `body` also gets the point's position along the last axis."""

    def run(cursors: list[Cursor]) -> None:
        body(cursors[:-1], cursors[-1].address)

    numbers = hlo.positions(space[-1:]), [axis(len(space) - 1)]
    return procedure(space, [*arrays, numbers], changed, run, steps, is_numbered=True, **attrs)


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


def apart(shape: Shape, serial: Sequence[int]) -> tuple[Shape, list[Extent]]:
    """The space of the other axes, and the index of the first element of each serial run."""
    kept = iter(range(len(shape)))
    index = [ZERO if number in serial else axis(next(kept)) for number in range(len(shape))]
    return hlo.without_axes(shape, serial), index


def by_device(
    on_gpu: Callable[[], Sequence[Value]], on_cpu: Callable[[], Sequence[Value]]
) -> list[Value]:
    """Two ways to the same tensors. `part-devices` leaves each device its own."""
    return values(scf.choose(has("gpu"), lambda: nums(on_gpu()), lambda: nums(on_cpu())))


def reaches(extent: Extent, least: int) -> Extent:
    """1 if it is so large, and else 0. As a factor of a space, that switches a procedure off."""
    return call("min", call("floordiv", extent, Extent.of(least)), ONE)


def bit_length(number: Num) -> Num:
    bits = i64(0)
    for step in (32, 16, 8, 4, 2, 1):
        bits = select((number >> (bits + step)) > 0, bits + step, bits)
    return bits + (number > 0).to(I64)
