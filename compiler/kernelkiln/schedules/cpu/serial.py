"""A procedure on the CPU. Points whose control flow is the same run in lockstep.

Adjacent points fill vectors, and the body's outer loop goes outside the loop over them, so that
memory is walked in order. Other points run as unrolled copies, which hides the latency of each
step; or on vectors if the body has a workspace, which can be laid out for them.
"""

from __future__ import annotations

import operator
from collections.abc import Collection, Sequence
from functools import reduce

from kernelkiln.abi import CACHE_LINE
from kernelkiln.dialects import arith, mem, ptr, scf, seq, vector
from kernelkiln.dialects.num import Num, ceil_div, i64, select, values
from kernelkiln.ir.core import Op, Region, Value, inline
from kernelkiln.ir.types import I64, PTR, Scalar
from kernelkiln.schedules.cpu.columns import Columns, for_columns
from kernelkiln.schedules.cpu.tile import Tile
from kernelkiln.schedules.cpu.vectors import Vectors
from kernelkiln.schedules.lanes import Lanes, LaneValue, flatten
from kernelkiln.schedules.sweep_plan import Array, SweepPlan
from kernelkiln.targets.cpus import CpuLevel

_COPIES = 4
_COSTLIEST_COPIED = 200
"""A costlier body has enough to do while it waits."""


def schedule(op: seq.DispatchNest, plan: SweepPlan, tile: Tile, vectors: Vectors) -> None:
    level, last = vectors.level, len(op.arrays[0].shaped.shape) - 1
    lanes = _Lockstep(level.features, known=tile.scope(vectors).known)
    varying = [array for array in plan.arrays if op.spans[array.number]]
    adjacent = [array for array in varying if last in seq.varying_axes(op.arrays[array.number])]

    def apart() -> list[Num]:
        if not (varying and _Variation(op.region, varying).has_one_path):
            _one_by_one(op.region, plan, tile, lanes)
        elif op.region.find(mem.Workspace):
            _in_groups(op.region, plan, tile, lanes.inner(_workspace_width(op, level)), varying)
        else:
            copies = _COPIES if plan.cost <= _COSTLIEST_COPIED else 1
            _in_groups(op.region, plan, tile, lanes.inner(copies=copies), varying)
        return []

    if not (adjacent and _Variation(op.region, adjacent).keeps_neighbours):
        apart()
        return
    sizes = {array: _element_at(op.arrays[array.number]).size for array in adjacent}

    def together() -> list[Num]:
        width = level.vector_bytes // min(max(sizes.values()), I64.size)
        _side_by_side(op.region, plan, tile, lanes, Vectors(level, width, 2), sizes)
        return []

    steps = (tile.step(array).eq(sizes.get(array, 0)) for array in plan.arrays)
    scf.choose(reduce(operator.and_, steps, tile.width >= _COPIES), together, apart)


def workspace_bytes(op: seq.DispatchNest, levels: Sequence[CpuLevel]) -> int:
    each = sum(workspace.count * workspace.size for workspace in op.region.find(mem.Workspace))
    return each and each * max(_workspace_width(op, level) for level in levels)


def _workspace_width(op: seq.DispatchNest, level: CpuLevel) -> int:
    return level.vector_bytes // op.region.find(mem.Workspace)[0].size


def _element_at(addresses: Value) -> Scalar:
    while isinstance(addresses.op, seq.View):
        addresses = addresses.op.operands[0]
    return addresses.op.operands[0].element if addresses.op else I64


def _one_by_one(body: Region, plan: SweepPlan, tile: Tile, lanes: Lanes) -> None:
    scalars = [lanes[scalar][0] for scalar in plan.scalars]
    with scf.loop(0, tile.rows) as row, scf.loop(0, tile.width) as column:
        addresses = [tile.position(array, row, column) for array in plan.arrays]
        inline(body, values(addresses + scalars))


def _in_groups(
    body: Region, plan: SweepPlan, tile: Tile, lanes: _Lockstep, varying: Collection[Array]
) -> None:
    """Run points in lockstep, in groups.

    A group's points lie far apart, as long streams are read fastest, unless adjacent points share
    cache lines.
    Spare lanes repeat the first. They read what it reads, and so write what it writes.
    """
    unrolled_width = lanes.width * lanes.copies
    groups = ceil_div(tile.width, unrolled_width)
    share_lines = reduce(operator.or_, (abs(tile.step(array)) < CACHE_LINE for array in varying))
    apart, advance = select(share_lines, 1, groups), select(share_lines, i64(unrolled_width), 1)
    with scf.loop(0, tile.rows) as row, scf.loop(0, groups) as group:
        first = group * advance
        later = [first + lane * apart for lane in range(1, unrolled_width)]
        columns = [first, *(select(column < tile.width, column, first) for column in later)]
        for array in plan.arrays:
            each = [tile.position(array, row, column) for column in columns]
            spread = [vector.from_elements(each)] if lanes.width > 1 else each
            lanes.known[array.value] = spread if array in varying else each[0]
        memory = ptr.as_integer(tile.cache)
        for op in body.body:
            if isinstance(op, mem.Workspace):
                pitch = lanes.width * op.size
                lanes.bind(op.results, [_Neighbours(memory), i64(pitch)])
                memory += op.count * pitch
            else:
                lanes.run([op])


def _side_by_side(
    body: Region,
    plan: SweepPlan,
    tile: Tile,
    lanes: Lanes,
    vectors: Vectors,
    sizes: dict[Array, int],
) -> None:
    def run(row: Num, ops: list[Op]) -> None:
        def at(columns: Columns) -> None:
            for array in plan.arrays:
                first = tile.position(array, row, columns.start)
                lane = _Neighbours(first, columns.count) if array in sizes else first
                columns.lanes.known[array.value] = lane
            columns.lanes.run(ops)

        for_columns(lanes, vectors, i64(0), tile.width, at)

    *before, loop = body.body
    with scf.loop(0, tile.rows) as row:
        if isinstance(loop, scf.For) and not loop.results and all(op.pure for op in before):
            # What has one value for the whole tile gives the loop's bounds.
            lanes.run(op for op in before if all(value in lanes.known for value in op.uses()))
            with scf.loop(*(lanes[bound][0] for bound in loop.operands)) as counter:
                lanes.bind(loop.region.args, [counter])
                run(row, before + loop.region.body)
        else:
            run(row, body.body)


class _Neighbours(list[Num]):
    """The addresses of adjacent elements, one in each lane. Only the first is ever computed."""

    def __init__(self, first: Num, used: Num | None = None) -> None:
        self.first, self.used = first, used


class _Lockstep(Lanes):
    """Lanes whose body may write memory. Each op is done in all of them before the next."""

    def _run(self, op: Op) -> Sequence[LaneValue]:
        operands = [self.known[value] for value in op.operands]
        match op, *operands:
            case arith.Elementwise(name="arith.add"), _Neighbours() as at, Num() as distance:
                return [_Neighbours(at.first + distance, at.used)]
            case mem.Read(), _Neighbours() as at:
                return [self.load(op.result.element, at.first, [at.used] * self.copies)]
            case mem.Write(), _, _Neighbours() as at:
                first, size = ptr.cast(at.first, PTR), self.width * op.operands[0].element.size
                for copy, part in enumerate(self[op.operands[0]]):
                    ptr.store(part, first + copy * size, at.used)
                return []
            case mem.Write(), _, list() as addresses:
                for pair in zip(self[op.operands[0]], addresses, strict=True):
                    mem.Write.build(values(pair))
                return []
            case scf.If(pure=False), Num() as condition if not self._is_uniform(op):
                then, otherwise = op.regions
                chosen = scf.choose(
                    condition,
                    lambda: flatten(map(self.spread, self.call(then))),
                    lambda: flatten(map(self.spread, self.call(otherwise))),
                )
                return self.regroup(chosen)
        return super()._run(op)


class _Variation:
    """Divergence analysis: what differs between points, if these arrays' addresses do."""

    def __init__(self, body: Region, arrays: Collection[Array]) -> None:
        self.has_one_path = True
        self._neighbours = {array.value for array in arrays}
        self._varying = set(self._neighbours)
        self._stay_neighbours = True
        self._visit(body)

    @property
    def keeps_neighbours(self) -> bool:
        """Points that start side by side only ever touch elements that are side by side."""
        return self.has_one_path and self._stay_neighbours

    def _visit(self, region: Region) -> None:
        for op in region.ops:
            varies = [value in self._varying for value in op.operands]
            if not self._varying.isdisjoint(op.uses()):
                self._varying.update(op.results, *(inner.args[1:] for inner in op.regions))
            if isinstance(op, scf.While | scf.For | scf.If):
                decided_by = varies[:3] if isinstance(op, scf.For) else varies[: not op.pure]
                self.has_one_path &= not (any(decided_by) or isinstance(op, scf.While))
            self._follow_addresses(op, varies)
            for inner in op.regions:
                self._visit(inner)

    def _follow_addresses(self, op: Op, varies: list[bool]) -> None:
        are_neighbours = [value in self._neighbours for value in op.operands]
        if op.name == "arith.add" and are_neighbours == varies == [True, False]:
            self._neighbours.add(op.result)
        elif isinstance(op, mem.Read | mem.Write):
            self._stay_neighbours &= are_neighbours[-1] == varies[-1]
        else:
            self._stay_neighbours &= not any(are_neighbours)
