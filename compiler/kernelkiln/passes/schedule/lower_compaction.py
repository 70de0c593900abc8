"""Turn the ops that pack bools and move chosen elements into loops, or into vector code.

    mem.compress %bits, %source, %stride, %into, %pitch, %room
becomes
    scf.if <both are contiguous, and there is room> { <a compress and a store for each vector> }
    else { scf.while <a bit is set> { <move the element of the lowest, and clear it> } }

A GPU thread, and a CPU level that cannot pick lanes, has only the loop.
"""

from __future__ import annotations

from functools import partial

from kernelkiln.dialects import builtin, gpu, mem, ptr, scf, vector
from kernelkiln.dialects.num import Num, apply, as_num, nums, splat
from kernelkiln.ir.core import Value
from kernelkiln.ir.rewriter import Patterns, convert_partially
from kernelkiln.ir.types import BOOL, I64, PTR, SCALAR_OF_NAME, U64, Scalar, Vector, integer
from kernelkiln.schedules.cpu.compress import lanes_overwritten, lanes_to_compress, store_chosen
from kernelkiln.targets.cpus import CPU_LEVELS, CpuLevel


def lower_compaction(module: builtin.Module) -> None:
    for function in module.functions:
        if function.level:
            convert_partially(function, _patterns(CPU_LEVELS[function.level]))
    for kernels in module.region.find(gpu.Module):
        convert_partially(kernels, _patterns(None))


def _patterns(level: CpuLevel | None) -> Patterns:
    return {mem.PackTruths: partial(_pack, level), mem.Compress: partial(_compress, level)}


def _read(element: Scalar, address: Num) -> Num:
    return Num(mem.Read.build([address.value], [element]).result)


def _pack(level: CpuLevel | None, op: mem.PackTruths) -> list[Value]:
    address, stride, count = nums(op.operands)

    def add_bit(at: Num, bits: list[Num]) -> list[Num]:
        return [bits[0] | _read(BOOL, address + at * stride).to(U64) << at.to(U64)]

    def one_by_one() -> list[Num]:
        return scf.fold(0, count, 1, [as_num(0, U64)], add_bit)

    def at_once() -> list[Num]:
        return [vector.bits_of(ptr.load(Vector(mem.WORD_BITS, BOOL), ptr.cast(address, PTR)))]

    if level is None:
        return [one_by_one()[0].value]
    return [scf.choose(stride.eq(1) & count.eq(mem.WORD_BITS), at_once, one_by_one)[0].value]


def _compress(level: CpuLevel | None, op: mem.Compress) -> list[Value]:
    bits, source, stride, into, pitch, room = nums(op.operands)
    element = SCALAR_OF_NAME[op.type]

    def move_lowest(state: list[Num]) -> list[Num]:
        left, place = state
        at = source + apply("arith.trailing_zeros", left).to(I64) * stride
        mem.Write.build([(at if op.of_positions else _read(element, at)).value, place.value])
        return [left & (left - 1), place + pitch]

    def one_by_one() -> list[Num]:
        scf.repeat([bits, into], lambda state: state[0].ne(0), move_lowest)
        return []

    if not (level and (lanes := lanes_to_compress(level, element.size))):
        one_by_one()
        return []

    def on_vectors() -> list[Num]:
        place, type_ = ptr.cast(into, PTR), Vector(lanes, integer(8 * element.size, signed=False))
        for at in range(0, mem.WORD_BITS, lanes):
            own = bits >> at & (1 << lanes) - 1
            if op.of_positions:
                given = (splat(source + at, lanes) + vector.step(lanes, I64)).to(U64)
            else:
                given = ptr.load(type_, ptr.cast(source, PTR) + at * element.size)
            store_chosen(level, given, own, place)
            place += apply("arith.count_ones", own).to(I64) * element.size
        return []

    needed = apply("arith.count_ones", bits).to(I64) + lanes_overwritten(level, element.size)
    is_contiguous = pitch.eq(element.size) & stride.eq(1 if op.of_positions else element.size)
    scf.choose(is_contiguous & (room > 0) & (room >= needed), on_vectors, one_by_one)
    return []
