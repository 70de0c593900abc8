"""How a block multiplies two slabs into its tile: with matrix cores, or element by element."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from kernelkiln.dialects import gpu, matmul, ptr, scf, vector
from kernelkiln.dialects.num import Num, as_num, nums, values
from kernelkiln.ir.core import types_of
from kernelkiln.ir.types import I32, Scalar, Vector
from kernelkiln.schedules.gpu.products.slabs import Slab
from kernelkiln.schedules.gpu.stretches import ACCESS_BYTES
from kernelkiln.targets.matrix_cores import Holding, MatrixCore, Place

THREADS = 256


@dataclass(frozen=True)
class Source:
    """A slab that is ready to be read."""

    memory: Num
    along_depth: Num | bool
    """How it lies, if its multiplier takes it either way."""


class Multiplier(ABC):
    stages = 2
    """The slabs of each factor: one is read while the others are filled."""
    copies_async = False
    alignment = ACCESS_BYTES

    def __init__(self, factors: tuple[Scalar, Scalar], tile: Place, depth: int) -> None:
        self.factors, self.tile, self.depth = factors, tile, depth
        self.total = matmul.SUMS[factors]

    def slab(self, side: int, along_depth: bool) -> Slab:
        return Slab(self.factors[side], self.tile[side], self.depth, along_depth)

    @property
    def stage_bytes(self) -> int:
        return self.slab(0, along_depth=True).bytes + self.slab(1, along_depth=True).bytes

    def places(self, stage: Num) -> tuple[Num, Num]:
        """Of the two slabs of a stage that starts there."""
        return stage, stage + self.slab(0, along_depth=True).bytes

    def await_stage(self, pending: int) -> None:
        """All threads have then filled all stages but so many, and have read what came before."""
        if self.copies_async:
            gpu.AwaitCopies.build(pending=pending)
        gpu.barrier()

    def settled(self, sums: list[Num]) -> list[Num]:
        """After the last `add`."""
        if self.copies_async:
            gpu.AwaitCopies.build(pending=0)
        return sums

    @property
    @abstractmethod
    def wants_along_depth(self) -> bool | None:
        """None if it reads a slab whichever way that lies."""

    @abstractmethod
    def zeros(self) -> list[Num]: ...

    @abstractmethod
    def add(self, left: Source, right: Source, sums: list[Num]) -> list[Num]: ...

    @abstractmethod
    def corner(self) -> tuple[Num, Num]:
        """The row and the column of this thread's first sum."""

    @abstractmethod
    def runs(self, sums: list[Num]) -> Iterator[tuple[Place, Num]]:
        """Neighbouring sums of a row, and how far from the corner they start."""


class ByElements(Multiplier):
    """The threads form a square, and each keeps a few rows and columns of the tile."""

    _SIDE, _UNROLLED = 16, 4
    wants_along_depth = False

    def __init__(self, factors: tuple[Scalar, Scalar], tile: int) -> None:
        size = factors[0].size
        super().__init__(factors, (tile, tile), THREADS * ACCESS_BYTES // (tile * size))
        self._width = min(ACCESS_BYTES // size, 4)
        self._starts = range(0, tile, self._SIDE * self._width)
        self._lines = [start + lane for start in self._starts for lane in range(self._width)]

    def zeros(self) -> list[Num]:
        return [as_num(0, self.total)] * len(self._lines) ** 2

    def corner(self) -> tuple[Num, Num]:
        thread = gpu.thread_id()
        return thread // self._SIDE * self._width, thread % self._SIDE * self._width

    def add(self, left: Source, right: Source, sums: list[Num]) -> list[Num]:
        row, column = self.corner()

        def add_levels(first: Num, sums: list[Num]) -> list[Num]:
            for level in range(self._UNROLLED):
                a, b = (
                    self._read(0, left, row, first, level),
                    self._read(1, right, column, first, level),
                )
                terms = zip(itertools.product(a, b), sums, strict=True)
                sums = [matmul.multiply_add(*pair, total) for pair, total in terms]
            return sums

        return scf.fold(as_num(0, I32), self.depth, self._UNROLLED, sums, add_levels)

    def _read(self, side: int, source: Source, line: Num, first: Num, level: int) -> list[Num]:
        slab = self.slab(side, along_depth=False)
        type_, offset = Vector(self._width, slab.element), slab.offset(line, first)
        places = (source.memory + slab.moved(offset, start, level) for start in self._starts)
        loaded = [ptr.load(type_, at, align=self._width * slab.element.size) for at in places]
        return [lane for each in loaded for lane in vector.elements(each.to(self.total))]

    def runs(self, sums: list[Num]) -> Iterator[tuple[Place, Num]]:
        for number, place in enumerate(itertools.product(self._lines, self._starts)):
            yield place, vector.from_elements(sums[number * self._width :][: self._width])


class ByCores(Multiplier):
    """The waves form two rows, and each keeps its part of the tile in a grid of fragments."""

    _LINE_BYTES = 64

    def __init__(self, core: MatrixCore, tile: int) -> None:
        super().__init__(core.factors, (tile, tile), self._LINE_BYTES // core.factors[0].size)
        self._core, self._across = core, THREADS // core.wave_size // 2
        self._starts = (
            range(0, tile // 2, core.shape[0]),
            range(0, tile // self._across, core.shape[1]),
        )
        self.copies_async, self.stages = core.loads_matrices, 2 + core.loads_matrices

    @property
    def wants_along_depth(self) -> bool | None:
        """`ldmatrix` transposes only elements of 16 bits."""
        return None if self._core.loads_matrices and self.factors[0].size == 2 else True

    def zeros(self) -> list[Num]:
        own = self._core.sums
        zero = as_num(0, Vector(own.run * len(own.places), self.total))
        return [zero] * (len(self._starts[0]) * len(self._starts[1]))

    def _wave_corner(self) -> tuple[Num, Num]:
        wave, (rows, columns) = gpu.thread_id() // self._core.wave_size, self._starts
        return wave // self._across * rows.stop, wave % self._across * columns.stop

    def _in_lane(self, holding: Holding) -> tuple[Num, Num]:
        lane = gpu.thread_id() % self._core.wave_size
        low, high = lane % holding.span, lane // holding.span
        first, second = (low * a + high * b for a, b in zip(holding.low, holding.high, strict=True))
        return first, second

    def corner(self) -> tuple[Num, Num]:
        (top, left), (row, column) = self._wave_corner(), self._in_lane(self._core.sums)
        return top + row, left + column

    def add(self, left: Source, right: Source, sums: list[Num]) -> list[Num]:
        for level in range(0, self.depth, self._core.shape[2]):
            pairs = itertools.product(self._read(0, left, level), self._read(1, right, level))
            sums = [self._product(*pair, total) for pair, total in zip(pairs, sums, strict=True)]
        return sums

    def _product(self, a: Num, b: Num, total: Num) -> Num:
        op = gpu.MatrixProduct.build(values([a, b, total]), [total.type], family=self._core.family)
        return Num(op.result)

    def _read(self, side: int, source: Source, level: int) -> list[Num]:
        """This lane's part of each of its wave's fragments."""
        holding, first = (self._core.left, self._core.right)[side], self._wave_corner()[side]
        places = [(start + a, level + b) for start in self._starts[side] for a, b in holding.places]
        slab = self.slab(side, along_depth=True)
        if not self._core.loads_matrices:
            line, own = self._in_lane(holding)
            offset = slab.offset(first + line, own)
            return [_load_run(source.memory, slab, offset, at, holding.run) for at in places]

        def load(along_depth: bool) -> list[Num]:
            return _load_matrices(source.memory, self.slab(side, along_depth), first, places)

        way = self.wants_along_depth or source.along_depth
        if isinstance(way, bool):
            words = load(way)
        else:
            words = scf.choose(way, partial(load, True), partial(load, False))
        count = len(holding.places)
        fragments = (words[at : at + count] for at in range(0, len(words), count))
        return [vector.bitcast(vector.from_elements(own), slab.element) for own in fragments]

    def runs(self, sums: list[Num]) -> Iterator[tuple[Place, Num]]:
        own = self._core.sums
        for (top, left), fragment in zip(itertools.product(*self._starts), sums, strict=True):
            for number, (row, column) in enumerate(own.places):
                yield (top + row, left + column), vector.part(fragment, number * own.run, own.run)


class ByGroups(Multiplier):
    """Each group of four waves keeps 64 rows. Its cores read the slabs themselves, meanwhile."""

    _GROUP, _ROWS, _LINE_BYTES = 128, 64, 128
    stages, copies_async, alignment = 3, True, 8 * _LINE_BYTES

    def __init__(self, factors: tuple[Scalar, Scalar], columns: int) -> None:
        tile = THREADS // self._GROUP * self._ROWS, columns
        super().__init__(factors, tile, self._LINE_BYTES // factors[0].size)

    @property
    def wants_along_depth(self) -> bool | None:
        return None if self.factors[0].size == 2 else True

    def zeros(self) -> list[Num]:
        return [as_num(0, self.total)] * (self._ROWS * self.tile[1] // self._GROUP)

    def corner(self) -> tuple[Num, Num]:
        thread = gpu.thread_id()
        return thread // 32 * 16 + thread % 32 // 4, thread % 4 * 2

    def await_stage(self, pending: int) -> None:
        gpu.AwaitCopies.build(pending=pending)
        gpu.ShowCopies.build()
        gpu.barrier()

    def add(self, left: Source, right: Source, sums: list[Num]) -> list[Num]:
        own = left.memory + gpu.thread_id() // self._GROUP * (self._ROWS * self._LINE_BYTES)
        started = gpu.StartGroupProduct.build(
            values([own, right.memory, *sums]),
            types_of(values(sums)),
            factors=tuple(factor.name for factor in self.factors),
            along_depth=(left.along_depth, right.along_depth),
        )
        return nums(gpu.AwaitGroupProducts.build(started.results, types_of(values(sums))).results)

    def runs(self, sums: list[Num]) -> Iterator[tuple[Place, Num]]:
        for number in range(0, len(sums), 2):
            yield (number % 4 * 4, number // 4 * 8), vector.from_elements(sums[number : number + 2])


def _load_run(memory: Num, slab: Slab, offset: Num, place: Place, length: int) -> Num:
    """A long one lies in two of the swizzled blocks."""
    width = min(length, ACCESS_BYTES // slab.element.size)
    starts = (slab.moved(offset, place[0], place[1] + at) for at in range(0, length, width))
    type_, size = Vector(width, slab.element), width * slab.element.size
    first, *second = (ptr.load(type_, memory + start, align=size) for start in starts)
    return vector.shuffle(first, second[0], range(length)) if second else first


def _load_matrices(memory: Num, slab: Slab, first: Num, places: Sequence[Place]) -> list[Num]:
    """A word for each place, which is the corner of one of the instruction's matrices."""
    lane = gpu.thread_id() % 32
    line, level = (
        (lane >> 3 & 1) * (second - start) + (lane >> 4) * (third - start)
        for start, second, third in zip(*places[:3], strict=True)
    )
    line, level = (line + lane % 8, level) if slab.along_depth else (line, level + lane % 8)
    offset, words = slab.offset(first + line, level), list[Num]()
    for place in places[::4]:
        address = memory + slab.moved(offset, *place)
        op = gpu.LoadMatrices.build(
            [address.value], [Vector(4, I32)], transposed=not slab.along_depth
        )
        words += vector.elements(Num(op.result))
    return words
