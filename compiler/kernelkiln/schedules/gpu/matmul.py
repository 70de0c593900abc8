"""Matrix products on a GPU. The vendor's BLAS is tried first, then a kernel of our own.

Each block of that kernel makes one square tile of a result at a time, and goes along the depth in
slabs. It copies a slab of each factor to shared memory, and each thread adds to a few rows and
columns of the tile that it keeps in registers. The next slab is fetched before that arithmetic,
which hides its latency (software pipelining).
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace

from kernelkiln.abi import GEMM, GEMM_OPERAND, Group
from kernelkiln.dialects import gpu, matmul, ptr, scf, seqll, vector
from kernelkiln.dialects.num import Num, as_num, ceil_div, i64, select, smaller
from kernelkiln.ir.types import F32, I64, Scalar, Vector
from kernelkiln.schedules.gpu import nest

_SIDE = 16
"""The threads of a block form a square with this side."""
_THREADS = _SIDE**2
_SLAB = 8
"""The steps along the depth that are in shared memory at a time."""
_VECTOR_BYTES = 16
_SMALL_TILE, _LARGE_TILE = 64, 128
_FILLS_A_GPU = 128
"""With fewer large tiles than this, multiprocessors would stand idle."""
_AXES_IN_KERNEL = 2
"""Of the batch. The host loops over any others."""
_BATCH = int(Group.PARALLEL)


def schedule_matmul(op: matmul.OfNest) -> None:
    stack = _Stack(op)
    with scf.loop(0, seqll.NestCount.call(op.nest, _BATCH, _AXES_IN_KERNEL)) as outer:
        data = [
            seqll.NestData.call(op.nest, matrix)
            + seqll.NestOffset.call(op.nest, _BATCH, _AXES_IN_KERNEL, matrix, outer)
            for matrix in range(3)
        ]
        gemm = seqll.GEMMS.get(op.type)
        is_taken = (gemm.call(stack.described(data)) if gemm else i64(0)).ne(0)
        small, large = (_Tiles(stack, data, tile, is_taken) for tile in (_SMALL_TILE, _LARGE_TILE))
        # A large tile of f64 would not fit in the registers.
        nest.launch_either(large if op.element is F32 else None, small.launch)


class _Stack:
    """The matrices along the two innermost batch axes."""

    def __init__(self, op: matmul.OfNest) -> None:
        self.element, self._of_halves = op.element, op.of_halves
        self.sizes, self.strides = op.sizes, op.strides[:3]
        axes = range(_AXES_IN_KERNEL)
        self.batch = [seqll.NestSize.call(op.nest, _BATCH, axis) for axis in axes]
        self.batch_strides = [
            [seqll.NestStride.call(op.nest, _BATCH, axis, matrix) for axis in axes]
            for matrix in range(3)
        ]
        self._join_stacked()

    def _join_stacked(self) -> None:
        """Treat a batch that shares its right factor as one tall product, which fills its tiles."""
        m, joins = self.sizes[0], self.batch_strides[1][0].eq(0)
        for matrix in (0, 2):
            own, to_next = self.strides[matrix], self.batch_strides[matrix][0]
            self.strides[matrix] = replace(own, pitch=select(m.eq(1), to_next, own.pitch))
            joins &= to_next.eq(m * self.strides[matrix].pitch)
        self.sizes[0] = select(joins, m * self.batch[0], m)
        self.batch[0] = select(joins, 1, self.batch[0])

    def described(self, data: list[Num]) -> Num:
        """As a `kk_gemm`."""
        operands: list[Num] = []
        for start, own, (inner, outer) in zip(data, self.strides, self.batch_strides, strict=True):
            operands += GEMM_OPERAND.words(
                data=start, pitch=own.pitch, step=own.step, inner_stride=inner, outer_stride=outer
            )
        m, n, depth = self.sizes
        return ptr.words(
            GEMM.words(
                m=m,
                n=n,
                depth=depth,
                inner_count=self.batch[0],
                outer_count=self.batch[1],
                of_halves=i64(int(self._of_halves)),
                operands=ptr.words(operands),
            )
        )


class _Tiles:
    def __init__(self, stack: _Stack, data: list[Num], tile: int, is_taken: Num) -> None:
        self._stack, self._tile = stack, tile
        self._data = [ptr.cast(start, gpu.GLOBAL) for start in data]
        m, n, _ = stack.sizes
        self._across, self._down = ceil_div(n, tile), ceil_div(m, tile)
        # A launch of no blocks still loads the kernel, which a later capture may need.
        self._count = select(
            is_taken, 0, self._across * self._down * stack.batch[0] * stack.batch[1]
        )
        self.applies = (self._count >= _FILLS_A_GPU) & (smaller(m, n) > _SMALL_TILE)

    def launch(self) -> None:
        blocks = nest.blocks_for(self._count, 1)
        with gpu.launch(f"matmul{self._tile}", blocks, _THREADS):
            slabs = [_Slab.allocate(self._stack.element, self._tile) for _ in range(2)]
            with scf.loop(gpu.block_id().to(I64), self._count, blocks) as task:
                self._make_tile(task, *slabs)

    def _make_tile(self, task: Num, left: _Slab, right: _Slab) -> None:
        stack = self._stack
        (m, n, depth), (of_a, of_b, of_c) = stack.sizes, stack.strides
        # Rows of tiles are numbered on through all the matrices of the batch.
        tile_row, element = task // self._across, stack.element
        row, column = tile_row % self._down * self._tile, task % self._across * self._tile
        inner = tile_row // self._down % stack.batch[0]
        outer = tile_row // self._down // stack.batch[0]
        a, b, c = (
            start + inner * strides[0] + outer * strides[1]
            for start, strides in zip(self._data, stack.batch_strides, strict=True)
        )
        feeds = (
            _Feed(left, a + row * of_a.pitch, m - row, of_a.pitch, of_a.step),
            _Feed(right, b + column * of_b.step, n - column, of_b.step, of_b.pitch),
        )
        y, x = gpu.thread_id() // _SIDE, gpu.thread_id() % _SIDE
        share = self._tile // _SIDE

        def fetch(start: Num | int) -> list[Num]:
            return [number for feed in feeds for number in feed.fetch(start, depth)]

        def add_slab(start: Num, state: list[Num]) -> list[Num]:
            sums, fetched = state[: share**2], state[share**2 :]
            gpu.barrier()
            for cell, number in zip([*feeds[0].cells, *feeds[1].cells], fetched, strict=True):
                ptr.store(number, cell, align=element.size)
            gpu.barrier()
            fetched = fetch(start + _SLAB)
            for level in range(_SLAB):
                factors = itertools.product(left.read(level, y), right.read(level, x))
                sums = [
                    matmul.multiply_add(*pair, total)
                    for pair, total in zip(factors, sums, strict=True)
                ]
            return sums + fetched

        zeros = [as_num(0, element)] * share**2
        sums = iter(scf.fold(0, depth, _SLAB, zeros + fetch(0), add_slab))
        columns = [column + own.to(I64) for own in right.lines_of(x)]
        for i in (row + own.to(I64) for own in left.lines_of(y)):
            with scf.when(i < m):
                for j, total in zip(columns, sums, strict=False):
                    with scf.when(j < n):
                        ptr.store(total, c + i * of_c.pitch + j * of_c.step, align=element.size)


@dataclass(frozen=True)
class _Slab:
    """In shared memory, by level of depth and then by line: a row of a, or a column of b."""

    memory: Num
    element: Scalar
    lines: int

    @staticmethod
    def allocate(element: Scalar, lines: int) -> _Slab:
        return _Slab(gpu.shared(_SLAB * (lines * element.size + _VECTOR_BYTES)), element, lines)

    def address(self, level: Num | int, line: Num) -> Num:
        """The padding of each level puts the levels of one line in different banks."""
        size = self.element.size
        return self.memory + (line * size + level * (self.lines * size + _VECTOR_BYTES)).to(I64)

    def lines_of(self, thread: Num) -> list[Num]:
        """Neighbouring threads have neighbouring vectors, so that their reads share no bank."""
        width = _VECTOR_BYTES // self.element.size
        starts = range(0, self.lines, _SIDE * width)
        return [thread * width + (start + lane) for start in starts for lane in range(width)]

    def read(self, level: int, thread: Num) -> list[Num]:
        type_ = Vector(_VECTOR_BYTES // self.element.size, self.element)
        firsts = self.lines_of(thread)[:: type_.lanes]
        loaded = [
            ptr.load(type_, self.address(level, line), align=_VECTOR_BYTES) for line in firsts
        ]
        return [vector.extract(each, lane) for each in loaded for lane in range(type_.lanes)]


class _Feed:
    """The elements of one factor that this thread copies from global to shared memory."""

    def __init__(self, slab: _Slab, data: Num, lines: Num, line_step: Num, level_step: Num) -> None:
        self._element, self._level_step = slab.element, level_step
        # Neighbouring threads go whichever way the elements lie closer together.
        along_depth = abs(level_step) <= abs(line_step)
        self.cells: list[Num] = []
        self._sources: list[tuple[Num, Num]] = []
        for first in range(0, _SLAB * slab.lines, _THREADS):
            number = gpu.thread_id() + first
            level = select(along_depth, number % _SLAB, number // slab.lines)
            line = select(along_depth, number // _SLAB, number % slab.lines)
            self.cells.append(slab.address(level, line))
            # Lines past the end repeat the last one. Nothing that is stored depends on them.
            source = data + smaller(line.to(I64), lines - 1) * line_step
            self._sources.append((source + level.to(I64) * level_step, level.to(I64)))

    def fetch(self, start: Num | int, depth: Num) -> list[Num]:
        """Past the depth both factors are 0, so that they add nothing."""

        def element_at(source: Num, level: Num) -> Num:
            address, element = source + start * self._level_step, self._element
            return scf.choose(
                level < depth - start,
                lambda: [ptr.load(element, address, align=element.size)],
                lambda: [as_num(0, element)],
            )[0]

        return [element_at(*source) for source in self._sources]
