"""Elementwise work whose inputs run across the rows of its output.

A block copies a square tile of each such input into shared memory, reading along the input's own
rows. It then computes along the output's rows. So global memory sees only coalesced accesses.
"""

from __future__ import annotations

from kernelkiln.abi import Access, Group
from kernelkiln.dialects import gpu, ptr, scf, seq
from kernelkiln.dialects.num import Num, ceil_div, i64, select, smaller
from kernelkiln.ir.core import Value
from kernelkiln.ir.types import I32
from kernelkiln.options import Options
from kernelkiln.schedules.gpu import nest
from kernelkiln.schedules.gpu.nest import Addresses, Axes, Walk
from kernelkiln.schedules.lanes import Lanes
from kernelkiln.schedules.sweep_plan import Array, SweepPlan

_BANK_BYTES = 4
_MAX_LOADS = 16
"""The most elements that one thread loads from one input."""
_SHORTEST_AXIS = 8
"""Along a shorter one most of a tile's threads would idle, and the caches do as well."""


def arrays_to_stage(op: seq.DispatchNest, plan: SweepPlan, options: Options) -> list[Array]:
    """The inputs that the spec transposes, or as many of them as shared memory holds."""
    along = _last_axes(op.arrays[plan.last.writes[0].number])
    if not along or options.max_supported_rank < 2:
        return []
    staged: list[Array] = []
    for array in plan.last.reads:
        view = op.arrays[array.number]
        is_across = along <= seq.varying_axes(view) and along.isdisjoint(_last_axes(view))
        wanted = [*staged, array]
        side = _side(wanted, nest.cooperative_block_size(options))
        fits = sum(side * _pitch(each, side) for each in wanted) <= gpu.MAX_SHARED
        if array.access is Access.READ and is_across and fits:
            staged = wanted
    return staged


class Transposed:
    """Axis 0 runs along the output's rows, and axis 1 along the staged inputs'."""

    def __init__(
        self, op: seq.DispatchNest, plan: SweepPlan, options: Options, staged: list[Array]
    ) -> None:
        self._op, self._plan, self._staged = op, plan, staged
        self._threads = nest.cooperative_block_size(options)
        self._side = _side(staged, self._threads)
        axes = Axes(op, plan, Group.PARALLEL, options.max_supported_rank)
        first, second = (_densest(axes.strides[a]) for a in (plan.last.writes[0], staged[0]))
        order = [first, second, *(_other(n, first, second) for n in range(len(axes.sizes) - 2))]
        self._axes = Axes(op, plan, Group.PARALLEL, options.max_supported_rank, order)
        sizes = self._axes.sizes[:2]
        self._walk = Walk(self._axes, I32, [ceil_div(size, self._side) for size in sizes])
        self.applies = (
            first.ne(second)
            & (smaller(*sizes) >= _SHORTEST_AXIS)
            & (self._walk.count <= nest.MAX_32_BIT_COUNT // self._threads)
        )

    def launch(self) -> None:
        with (
            self._axes.outer_loop(nest.first_elements(self._op, self._plan)) as (_, data),
            gpu.launch("transposed", self._walk.count, self._threads),
        ):
            self._tiles = {a: gpu.shared(self._side * _pitch(a, self._side)) for a in self._staged}
            coordinates, corner = self._walk.find(data, gpu.block_id())
            extents = []
            for axis, coordinate in enumerate(coordinates):
                start = nest.widened(coordinate) * self._side
                corner = self._axes.moved(corner, start, axis)
                extents.append(smaller(self._axes.sizes[axis] - start, self._side).to(I32))
            self._fill(corner, *extents)
            gpu.barrier()
            self._compute(nest.elementwise_scope(self._op, self._plan, data), corner, *extents)

    def _fill(self, corner: Addresses, width: Num, height: Num) -> None:
        """Past the array's edge it loads the edge again, so no branch holds up the loads."""
        first, y = self._thread_coordinates()
        column = self._axes.moved(corner, smaller(y, height - 1), 1)
        xs = [first + x for x in range(0, self._side, self._threads // self._side)]
        for array in self._staged:
            stride = self._axes.strides[array][0]
            offsets = [nest.widened(smaller(x, width - 1)) * stride for x in xs]
            elements = [nest.load(array, column[array] + offset) for offset in offsets]
            for x, element in zip(xs, elements, strict=True):
                ptr.store(element, self._cell(array, x, y), align=array.element.size)

    def _compute(self, lanes: Lanes, corner: Addresses, width: Num, height: Num) -> None:
        first, x = self._thread_coordinates()
        sweep = self._plan.last
        with scf.loop(first, select(x < width, height, 0), self._threads // self._side) as y:
            addresses = self._axes.moved(self._axes.moved(corner, x), y, 1)
            addresses |= {array: self._cell(array, x, y) for array in self._staged}
            nest.read(lanes, sweep.reads, addresses)
            lanes.run(sweep.steps)
            nest.write(lanes, sweep.writes, addresses)

    def _thread_coordinates(self) -> tuple[Num, Num]:
        """This thread's first line of the tile, and its position along every line."""
        thread = gpu.thread_id()
        return thread >> (self._side.bit_length() - 1), thread & (self._side - 1)

    def _cell(self, array: Array, x: Num, y: Num) -> Num:
        offset = x * _pitch(array, self._side) + y * array.element.size
        return self._tiles[array] + nest.widened(offset)


def _side(staged: list[Array], threads: int) -> int:
    """Small elements get a larger tile, to keep enough bytes in flight."""
    is_small = sum(array.element.size for array in staged) <= 4
    return 64 if is_small and threads * _MAX_LOADS >= 64 * 64 else 32


def _pitch(array: Array, side: int) -> int:
    """The padding puts the elements of a tile's column in different banks."""
    return side * array.element.size + max(array.element.size, _BANK_BYTES)


def _last_axes(array: Value) -> set[int]:
    """The axes of the dispatch that move along the buffer's own innermost axis."""
    index = array.op.index if isinstance(array.op, seq.View) else ()
    return next((entry.axes() for entry in reversed(index) if entry.axes()), set())


def _densest(strides: list[Num]) -> Num:
    """The axis with the least stride other than 0."""
    best, least = i64(0), i64(0)
    for axis, stride in enumerate(map(abs, strides)):
        is_better = stride.ne(0) & (least.eq(0) | (stride < least))
        best, least = select(is_better, axis, best), select(is_better, stride, least)
    return best


def _other(number: int, first: Num, second: Num) -> Num:
    """The axes besides these two, in order."""
    low = smaller(first, second)
    axis = i64(number)
    for taken in (low, first + second - low):
        axis = select(axis >= taken, axis + 1, axis)
    return axis
