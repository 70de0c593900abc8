"""The innermost step of a matrix product on the CPU. `runtime/matmul.c` blocks and packs for it.

A block of the result stays in registers. Each step along the depth loads one row of a packed panel
of the right factor, and adds its product with one element from each row of the left factor.
"""

from __future__ import annotations

from kernelkiln import abi
from kernelkiln.abi import CACHE_LINE
from kernelkiln.dialects import ptr, scf
from kernelkiln.dialects.num import Num, as_num, fma, smaller, splat
from kernelkiln.ir.types import I64, PTR, Scalar, Vector
from kernelkiln.targets import CpuLevel

_UNROLL = 4


def vectors_in_panel(level: CpuLevel) -> int:
    """As many as leave registers for one row of the panel and an element of the left factor."""
    registers = 32 if level.architecture == "aarch64" or level.vector_bytes == 64 else 16
    return (registers - 2) // (abi.MATMUL_ROWS + 1)


def multiply_block(level: CpuLevel, block: Num, *, element: Scalar, is_edge: bool) -> None:
    """`block` is a `kk_matmul_block`. At an edge it is one vector wide, or less."""

    def field(name: str) -> Num:
        type_ = PTR if "*" in abi.MATMUL_BLOCK.fields[name] else I64
        return ptr.unpack(type_, block, abi.MATMUL_BLOCK.index(name))

    vector = Vector(level.vector_bytes // element.size, element)
    panel_bytes = vectors_in_panel(level) * level.vector_bytes
    offsets = range(0, level.vector_bytes if is_edge else panel_bytes, level.vector_bytes)
    # Rows past the end repeat the last one, and store the same values in the same place.
    rows = [smaller(field("rows") - 1, row) for row in range(abi.MATMUL_ROWS)]
    left, panel, depth = field("a"), field("b"), field("depth")
    left_rows = [left + row * field("a_pitch") for row in rows]
    result_rows = [field("c") + row * field("c_pitch") for row in rows]
    places = [row + offset for row in result_rows for offset in offsets]

    def step(position: Num, sums: list[Num]) -> list[Num]:
        line = panel + position * panel_bytes
        right = [ptr.load(vector, line + offset, align=level.vector_bytes) for offset in offsets]
        following: list[Num] = []
        for row in left_rows:
            factor = splat(ptr.load(element, row + position * element.size), vector.lanes)
            own = sums[len(following) :]
            following += [fma(factor, b, total) for b, total in zip(right, own, strict=False)]
        return following

    def steps(position: Num, sums: list[Num]) -> list[Num]:
        for ahead in range(_UNROLL):
            sums = step(position + ahead, sums)
        return sums

    for row in result_rows:
        for offset in range(0, offsets.stop + 1, CACHE_LINE):
            ptr.prefetch(row + min(offset, offsets.stop - 1))
    unrolled = depth & -_UNROLL
    sums = scf.fold(0, unrolled, _UNROLL, [as_num(0, vector)] * len(places), steps)
    sums = scf.fold(unrolled, depth, 1, sums, step)
    count = field("columns") if is_edge else None
    totals = scf.choose(
        field("adds").ne(0),
        lambda: [s + ptr.load(vector, at, count) for s, at in zip(sums, places, strict=True)],
        lambda: sums,
    )
    for total, place in zip(totals, places, strict=True):
        ptr.store(total, place, count)
