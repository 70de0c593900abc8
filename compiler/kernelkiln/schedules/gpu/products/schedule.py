"""Chooses who multiplies: the vendor's BLAS, or one of our own kernels."""

from __future__ import annotations

from kernelkiln.abi import GEMM, GEMM_OPERAND
from kernelkiln.dialects import matmul, ptr, scf, seq, seqll
from kernelkiln.dialects.num import Num, as_num, i64, select
from kernelkiln.ir.core import insert
from kernelkiln.ir.types import BOOL, F64, SCALARS
from kernelkiln.schedules.gpu.products.kernels import Kernels
from kernelkiln.schedules.gpu.products.operands import Nest, Operands
from kernelkiln.schedules.gpu.products.sides import Sides
from kernelkiln.targets.gpus import Gpu

_WORTH_A_SECOND_PASS = 2.0**32
"""With so many multiplies of halves, a BLAS's newer instructions repay an epilogue by itself."""


def schedule_matmul(op: matmul.OfNest, targets: tuple[Gpu, ...]) -> None:
    steps = [own for own in op.region.body if isinstance(own, seq.Collapse | seq.DispatchNest)]
    for own in op.region.body:
        if own not in steps:
            insert(own)
    arrays = Nest(op)
    is_stored = not any(isinstance(seq.base_of(own).op, seq.Tile) for own in op.arrays[:3])
    if op.element.kind != "f" or not is_stored:
        _launch(arrays, targets, as_num(False, BOOL))
        return
    is_taken = _offer_to_blas(arrays)
    _launch(arrays, targets, is_taken)
    with scf.when(is_taken):
        for own in steps:
            insert(own)


def _offer_to_blas(arrays: Nest) -> Num:
    """Whether it has taken the whole batch."""
    op, is_wanted = arrays.op, as_num(True, BOOL)
    if arrays.steps and op.arrays[0].element is not op.element:
        m, n, depth, inner, outer = (size.to(F64) for size in (*op.sizes, *arrays.batch))
        is_wanted = m * n * depth * inner * outer >= _WORTH_A_SECOND_PASS

    def offer(outer: Num, so_far: list[Num]) -> list[Num]:
        return scf.choose(
            so_far[0], lambda: [seqll.Gemm.call(_described(arrays, outer)).ne(0)], lambda: so_far
        )

    return scf.fold(0, arrays.outer_count, 1, [is_wanted], offer)[0]


def _described(arrays: Nest, outer: Num) -> Num:
    """As a `kk_gemm`. A batch whose rows follow on from each other is one tall product."""
    (m, n, depth), (inner_count, outer_count) = arrays.op.sizes, arrays.batch
    batch, strides = list(map(arrays.batch_strides, range(3))), arrays.strides[:3]
    pitches = [pitch for pitch, _ in strides]
    joins = batch[1][0].eq(0)
    for matrix in (0, 2):
        pitches[matrix] = select(m.eq(1), batch[matrix][0], pitches[matrix])
        joins &= batch[matrix][0].eq(m * pitches[matrix])
    operands: list[Num] = []
    for matrix, array in enumerate(arrays.op.arrays[:3]):
        operands += GEMM_OPERAND.words(
            data=arrays.start(matrix, outer),
            type=i64(SCALARS.index(array.element)),
            pitch=pitches[matrix],
            step=strides[matrix][1],
            inner_stride=batch[matrix][0],
            outer_stride=batch[matrix][1],
        )
    return ptr.words(
        GEMM.words(
            m=select(joins, m * inner_count, m),
            n=n,
            depth=depth,
            inner_count=select(joins, 1, inner_count),
            outer_count=outer_count,
            operands=ptr.words(operands),
        )
    )


def _launch(arrays: Nest, targets: tuple[Gpu, ...], is_taken: Num) -> None:
    with scf.loop(0, arrays.outer_count) as outer:
        operands = Operands.at(arrays, outer)
        sides = Sides(arrays, operands)
        sides.batch[0] = select(is_taken, 0, sides.batch[0])
        Kernels(arrays.op, operands, sides, targets).launch()
