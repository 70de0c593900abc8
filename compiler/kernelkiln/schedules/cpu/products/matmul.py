"""The micro-kernels of a matrix product on the CPU. As in BLIS, the runtime blocks and packs.

A block of the result stays in registers. Each step along the depth loads one row of a panel of the
right factor, and adds its product with one element from each row of the left factor. A result with
too few columns to fill a vector is made of dot products instead, whose lanes lie along the depth.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from kernelkiln import abi
from kernelkiln.abi import CACHE_LINE
from kernelkiln.dialects import ptr, scf, vector
from kernelkiln.dialects.matmul import multiply_add
from kernelkiln.dialects.num import Num, as_num, select, smaller, splat
from kernelkiln.ir.types import I64, PTR, Scalar, Vector, integer
from kernelkiln.targets.cpus import CpuLevel

_UNROLL = 4

MicroKernel = Callable[[CpuLevel, Num], None]
"""Builds the body of a function that takes a `kk_matmul_block`."""


def micro_kernels(element: Scalar) -> dict[str, MicroKernel]:
    """By their names in `kk_matmul_kernel`."""
    return {
        "panels": partial(_panels, element=element, height=abi.MATMUL_ROWS),
        "low_panels": partial(_panels, element=element, height=abi.MATMUL_LOW_ROWS),
        "one_row": partial(_panels, element=element, height=1, abreast=abi.MATMUL_ROW_PANELS),
        "edge": partial(_edge, element=element),
        "dots": partial(_dots, element=element),
    }


def geometry(level: CpuLevel, element: Scalar) -> dict[str, int]:
    """The other fields of `kk_matmul_kernel`."""
    lanes = level.vector_bytes // element.size
    return {
        "lanes": lanes,
        "panel_columns": lanes * _vectors_in_panel(level),
        "masks_edge": int(element.size in level.masked_sizes),
    }


def _vectors_in_panel(level: CpuLevel) -> int:
    """As many as leave registers for one row of the panel and an element of the left factor."""
    return (level.registers - 2) // (abi.MATMUL_ROWS + 1)


def _vector(level: CpuLevel, element: Scalar) -> Vector:
    return Vector(level.vector_bytes // element.size, element)


class _Block:
    """The fields of a `kk_matmul_block`, read once: a store to c might else seem to change them."""

    def __init__(self, address: Num, height: int) -> None:
        self._fields = {
            name: ptr.word_at(PTR if "*" in declared else I64, address, number)
            for number, (name, declared) in enumerate(abi.MATMUL_BLOCK.fields.items())
        }
        self.adds = self["adds"].ne(0)
        # Rows past the end repeat the last one, and are not stored.
        rows = [smaller(self["rows"] - 1, row) for row in range(height)]
        self.left_rows = [self["a"] + row * self["a_pitch"] for row in rows]

    def __getitem__(self, name: str) -> Num:
        return self._fields[name]

    def sums(self, panel: Num, type_: Vector, vectors: int, count: Num | None) -> list[list[Num]]:
        """By row, the products with a panel of so many vectors, or of `count` lanes."""
        element, depth = type_.element, self["depth"]
        vector_bytes = type_.lanes * element.size
        offsets = range(0, vectors * vector_bytes, vector_bytes)

        def step(position: Num, state: list[Num]) -> list[Num]:
            line, *sums = state
            if vectors > 1 and len(self.left_rows) > 1:
                for offset in range(0, offsets.stop, CACHE_LINE):
                    ptr.prefetch(line + self["b_ahead"] + offset)
            right = [ptr.load(type_, line + offset, count) for offset in offsets]
            totals, following = iter(sums), [line + self["b_pitch"]]
            for row in self.left_rows:
                factor = splat(ptr.load(element, row + position * element.size), type_.lanes)
                following += [multiply_add(factor, b, next(totals)) for b in right]
            return following

        def steps(position: Num, state: list[Num]) -> list[Num]:
            for offset in range(_UNROLL):
                state = step(position + offset, state)
            return state

        state = [panel, *[as_num(0, type_)] * (len(self.left_rows) * vectors)]
        # Only the main kernel is worth the time that it takes to compile unrolled.
        if vectors > 1 and len(self.left_rows) == abi.MATMUL_ROWS:
            state = scf.fold(0, depth & -_UNROLL, _UNROLL, state, steps)
            _, *sums = scf.fold(depth & -_UNROLL, depth, 1, state, step)
        else:
            _, *sums = scf.fold(0, depth, 1, state, step)
        return [sums[at : at + vectors] for at in range(0, len(sums), vectors)]

    def added(self, sums: Num, address: Num, count: Num | None = None) -> Num:
        sign = self["adds"].to(sums.element)
        sign = splat(sign, sums.type.lanes) if isinstance(sums.type, Vector) else sign
        return multiply_add(sums, sign, ptr.load(sums.type, address, count))

    def write_back(
        self, rows: list[list[Num]], start: Num, step: int, count: Num | None = None
    ) -> None:
        """Store or add the sums of each row side by side, from `start` in the first row on."""

        def write(is_added: bool) -> list[Num]:
            for row, sums in enumerate(rows):
                with scf.when(self["rows"] > row):
                    for number, own in enumerate(sums):
                        at = start + row * self["c_pitch"] + number * step
                        ptr.store(self.added(own, at, count) if is_added else own, at, count)
            return []

        scf.choose(self.adds, lambda: write(True), lambda: write(False))


def _panels(
    level: CpuLevel, address: Num, *, element: Scalar, height: int, abreast: int = 1
) -> None:
    """Several panels can be taken `abreast` only where b is not packed."""
    block, type_ = _Block(address, height), _vector(level, element)
    vectors = abreast * _vectors_in_panel(level)
    width, width_bytes = vectors * type_.lanes, vectors * level.vector_bytes
    with scf.loop(0, block["columns"], width) as column:
        result = block["c"] + column * element.size
        for row in range(height):
            for offset in range(0, width_bytes + 1, CACHE_LINE):
                ptr.prefetch(result + row * block["c_pitch"] + min(offset, width_bytes - 1))
        panel = block["b"] + column // width * abreast * block["b_next"]
        block.write_back(block.sums(panel, type_, vectors, None), result, level.vector_bytes)


def _edge(level: CpuLevel, address: Num, *, element: Scalar) -> None:
    block, type_ = _Block(address, abi.MATMUL_ROWS), _vector(level, element)
    with scf.loop(0, block["columns"], type_.lanes) as column:
        count = smaller(block["columns"] - column, type_.lanes)
        masked = count if element.size in level.masked_sizes else None
        rows = block.sums(block["b"] + column * element.size, type_, 1, masked)
        first = block["c"] + column * element.size
        if level.vector_bytes >= CACHE_LINE:
            block.write_back(rows, first, level.vector_bytes, count)
        else:
            whole = partial(block.write_back, rows, first, level.vector_bytes)
            scf.either(
                count.eq(type_.lanes), whole, partial(_write_back_part, block, rows, first, count)
            )


def _write_back_part(block: _Block, rows: list[list[Num]], first: Num, count: Num) -> None:
    type_ = rows[0][0].type
    assert isinstance(type_, Vector)
    size = type_.lanes * type_.element.size
    spare = ptr.stack(len(rows) * size)
    for number, (sums,) in enumerate(rows):
        ptr.store(sums, spare + number * size)
    with scf.loop(0, block["rows"]) as row:
        _write_back_first(block, type_, spare + row * size, first + row * block["c_pitch"], count)


def _write_back_first(block: _Block, type_: Vector, sums: Num, result: Num, count: Num) -> None:
    """Moves `count` lanes by stores of 1, 2, 4, ... lanes. AVX2's masked store is slower on AMD."""

    def move(moved: Scalar | Vector, offset: Num) -> None:
        own, at = ptr.load(moved, sums + offset), result + offset
        (total,) = scf.choose(block.adds, lambda: [block.added(own, at)], lambda: [own])
        ptr.store(total, at)

    element = type_.element
    for lanes in (1 << bit for bit in range(type_.lanes.bit_length())):
        with scf.when((count & lanes).ne(0)):
            moved = Vector(lanes, element) if lanes > 1 else element
            move(moved, (count & -2 * lanes) * element.size)


def _dots(level: CpuLevel, address: Num, *, element: Scalar) -> None:
    block = _Block(address, abi.MATMUL_ROWS)
    type_, depth = _vector(level, element), block["depth"]
    whole = depth & -type_.lanes

    with scf.loop(0, block["columns"]) as column:
        right = block["b"] + column * block["b_next"]

        def step(position: Num, sums: list[Num], count: Num | None = None) -> list[Num]:
            b, *rows = (
                ptr.load(type_, line + position * element.size, count)
                for line in (right, *block.left_rows)
            )
            return [multiply_add(a, b, total) for a, total in zip(rows, sums, strict=True)]

        def last_step() -> list[Num]:
            counter, count = integer(element.bits), depth - whole
            is_used = vector.step(type_.lanes, counter) < splat(count.to(counter), type_.lanes)
            pairs = zip(step(whole, sums, count), sums, strict=True)
            return [select(is_used, new, old) for new, old in pairs]

        sums = scf.fold(0, whole, type_.lanes, [as_num(0, type_)] * abi.MATMUL_ROWS, step)
        totals = scf.choose(whole < depth, last_step, lambda: sums)
        result = block["c"] + column * element.size
        block.write_back([[_sum_of_lanes(total)] for total in totals], result, element.size)


def _sum_of_lanes(sums: Num) -> Num:
    while (half := vector.lane_count(sums) // 2) > 1:
        low, high = (vector.shuffle(sums, sums, range(at, at + half)) for at in (0, half))
        sums = low + high
    return vector.extract(sums, 0) + vector.extract(sums, 1)
