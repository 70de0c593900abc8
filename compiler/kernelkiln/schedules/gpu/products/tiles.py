"""A product's own kernels. Each block makes one tile of the result, a slab at a time.

The sums then pass through shared memory, so that the epilogue runs in a loop, on neighbouring
columns. A deep product of few tiles is split along its depth (split-k): each block leaves its sums
in scratch memory, and a second kernel adds those in order and runs the epilogue.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from kernelkiln.dialects import gpu, matmul, ptr, scf, seqll
from kernelkiln.dialects.num import Num, as_num, ceil_div, has, i64, larger, select, smaller
from kernelkiln.ir.types import I32, Type, Vector
from kernelkiln.schedules.gpu.nest import widened
from kernelkiln.schedules.gpu.products.epilogue import Epilogue
from kernelkiln.schedules.gpu.products.grid import Grid, Tile
from kernelkiln.schedules.gpu.products.multipliers import THREADS, Multiplier
from kernelkiln.schedules.gpu.products.operands import Operands
from kernelkiln.schedules.gpu.products.pipelines import Pipeline
from kernelkiln.schedules.gpu.products.sides import Sides
from kernelkiln.targets.matrix_cores import Place

FILLS_A_GPU = 128
"""With fewer blocks, multiprocessors would stand idle."""
SHALLOWEST_SPLIT = 2048
_SHALLOWEST_PART = 512
_FEWEST_STAGED_ROWS, _PADDING = 64, 32
_LARGEST_GRID = 1 << 22
_ROWS_TOGETHER, _LARGEST_REPEATED_EPILOGUE = 4, 100


@dataclass(frozen=True)
class Kernel:
    name: str
    shape: Place
    multipliers: Sequence[tuple[str, Multiplier | None]]
    """A target takes the first whose feature it has, or else the last. With none, it is not run."""
    copies: bool = False
    """It takes only factors for `Copies`, and results that are wide. So it has few branches."""
    blocks_together: int = 1


class Tiles:
    """Made on the host."""

    def __init__(self, operands: Operands, sides: Sides, kernel: Kernel) -> None:
        self._operands, self._sides, self._kernel = operands, sides, kernel
        self._total = matmul.SUMS[operands.left.element, operands.right.element]
        self._grid, (self._rows, self._columns) = Grid(sides, kernel.shape), kernel.shape
        self.count = self._grid.count

    def launch(self) -> None:
        self._launch(i64(1), self._sides.depth, None)

    def launch_split_if_deep(self) -> None:
        depth = self._sides.depth
        parts = smaller(i64(2 * FILLS_A_GPU) // larger(self.count, 1), depth // _SHALLOWEST_PART)
        is_split = (depth >= SHALLOWEST_SPLIT) & (self.count <= FILLS_A_GPU // 2)
        slab = max(own.depth for _, own in self._kernel.multipliers if own)
        length = ceil_div(depth, select(is_split, parts, 1) * slab) * slab
        parts = select(is_split, ceil_div(depth, larger(length, 1)), 1)
        size = self.count * parts * self._bytes_of_sums
        (memory,) = scf.choose(is_split, lambda: [seqll.Alloc.call(size)], lambda: [ptr.null()])
        partials = ptr.cast(memory, gpu.GLOBAL)
        self._launch(parts, length, partials)
        with scf.when(is_split):
            self._launch_join(parts, partials)
        seqll.Dealloc.run(memory)

    @property
    def _bytes_of_sums(self) -> int:
        return self._rows * self._columns * self._total.size

    def _launch(self, parts: Num, length: Num, partials: Num | None) -> None:
        tasks = self.count * parts

        def make(task: Num, multiplier: Multiplier) -> None:
            part, tile = self._grid.find(task)
            bounds = part * length, smaller((part + 1) * length, self._sides.depth)
            own = None if partials is None else partials + task * self._bytes_of_sums
            self._make(multiplier, tile, bounds, own, parts > 1)

        # Even a launch of no blocks loads the kernels, which a later capture may need.
        with (
            scf.loop(0, larger(tasks, 1), _LARGEST_GRID) as first,
            gpu.launch(
                self._kernel.name,
                smaller(tasks - first, _LARGEST_GRID),
                THREADS,
                blocks_together=self._kernel.blocks_together,
            ),
        ):
            _on_each(self._kernel.multipliers, partial(make, first + widened(gpu.block_id())))

    def _make(
        self,
        multiplier: Multiplier,
        tile: Tile,
        bounds: tuple[Num, Num],
        partials: Num | None,
        is_split: Num,
    ) -> None:
        operands, copies, size = self._operands, self._kernel.copies, self._total.size
        pitch, slabs = self._columns * size + _PADDING, multiplier.stages * multiplier.stage_bytes
        staged = self._rows if self._rows * pitch <= slabs else _FEWEST_STAGED_ROWS
        memory = gpu.shared(max(slabs, staged * pitch), align=multiplier.alignment)
        pipeline = Pipeline(multiplier, memory, self._sides, tile, *bounds)
        sums = (pipeline.of_copies if copies else pipeline.of_any)([operands.left, operands.right])
        thread, per_row = gpu.thread_id(), self._columns // operands.result.width
        column, step = thread % per_row * operands.result.width, THREADS // per_row
        across = self._sides.columns.spot(tile.column + widened(column))
        epilogue = Epilogue(operands.result, tile, across, is_wide=copies)
        is_repeated = copies and operands.result.cost <= _LARGEST_REPEATED_EPILOGUE
        together = math.gcd(_ROWS_TOGETHER, staged // step) if is_repeated else 1
        height = smaller(self._sides.rows.count - tile.row, self._rows).to(I32)
        with scf.loop(as_num(0, I32), height, staged) as top:
            gpu.barrier()
            _stage(multiplier, sums, memory, top, staged, pitch)
            gpu.barrier()
            with scf.loop(
                thread // per_row, smaller(height - top, staged), step * together
            ) as first:
                rows = [first + number * step for number in range(together)]
                spots = [self._sides.rows.spot(tile.row + widened(top + row)) for row in rows]
                totals = [self._load_sums(memory + (row * pitch + column * size)) for row in rows]
                finish = partial(epilogue.run, list(zip(spots, totals, strict=True)))

                def leave(partials: Num) -> None:
                    for row, down, own in zip(rows, spots, totals, strict=True):
                        with scf.when(epilogue.exists(down)):
                            at = partials + ((top + row) * self._columns + column) * size
                            ptr.store(own, at, align=self._alignment)

                if partials is None:
                    finish()
                else:
                    scf.either(is_split, partial(leave, partials), finish)

    def _launch_join(self, parts: Num, partials: Num) -> None:
        result = self._operands.result
        per_tile = self._rows * self._columns // result.width
        with gpu.launch("matmul_join", self.count * (per_tile // THREADS), THREADS):
            number = widened(gpu.block_id() * THREADS + gpu.thread_id())
            (_, tile), place = self._grid.find(number // per_tile), number % per_tile * result.width
            down = self._sides.rows.spot(tile.row + place // self._columns)
            across = self._sides.columns.spot(tile.column + place % self._columns)
            epilogue = Epilogue(result, tile, across, is_wide=self._kernel.copies)
            first = partials + number * (result.width * self._total.size)
            step = self.count * self._bytes_of_sums

            def add(part: Num, so_far: list[Num]) -> list[Num]:
                return [so_far[0] + self._load_sums(first + part * step)]

            with scf.when(epilogue.exists(down)):
                (sums,) = scf.fold(1, parts, 1, [self._load_sums(first)], add)
                epilogue.run([(down, sums)])

    @property
    def _alignment(self) -> int:
        """Of the sums that a thread takes at a time."""
        return min(self._operands.result.width * self._total.size, _PADDING // 2)

    def _load_sums(self, address: Num) -> Num:
        width = self._operands.result.width
        type_: Type = Vector(width, self._total) if width > 1 else self._total
        return ptr.load(type_, address, align=self._alignment)


def _on_each(
    choices: Sequence[tuple[str, Multiplier | None]], build: Callable[[Multiplier], None]
) -> None:
    (feature, multiplier), *others = choices

    def own() -> None:
        if multiplier:
            build(multiplier)

    if others:
        scf.either(has(feature), own, partial(_on_each, others, build))
    else:
        own()


def _stage(
    multiplier: Multiplier, sums: list[Num], memory: Num, top: Num, count: int, pitch: int
) -> None:
    """Store those of a thread's sums that lie in so many rows from `top` on."""
    (row, column), size = multiplier.corner(), multiplier.total.size
    corner = (row - top) * pitch + column * size
    by_rows = sorted(multiplier.runs(sums), key=operator.itemgetter(0))
    for down, runs in itertools.groupby(by_rows, key=lambda each: each[0][0]):
        with scf.when(((row + down) & -count).eq(top)):
            for (_, across), run in runs:
                lanes = run.type.lanes if isinstance(run.type, Vector) else 1
                at = memory + (corner + (down * pitch + across * size))
                ptr.store(run, at, align=min(lanes * size, _PADDING // 2))
