"""Turn accesses at computed addresses into loads and stores of each kernel's own memory.

    %x = mem.gather %valid, %base, %offset : (i1, i64, i64) -> f32
becomes, on a GPU,
    %x = scf.if %valid -> f32 { <ptr.load of %base + %offset> } else { <0> }

On the CPU, a vector whose lanes turn out to be valid and adjacent is one load. That is so for most
of a padded or rolled array.
"""

from __future__ import annotations

from collections.abc import Callable

from kernelkiln.dialects import builtin, gpu, mem, ptr, scf, vector
from kernelkiln.dialects.num import Num, as_num, nums, select, splat
from kernelkiln.ir.core import Value
from kernelkiln.ir.rewriter import Patterns, convert_partially
from kernelkiln.ir.types import I64, PTR, Pointer, Scalar, Type, Vector, element_of

_Gather = Callable[[Type, Num, Num], Num]


def lower_memory(module: builtin.Module) -> None:
    for function in module.functions:
        if function.level:
            convert_partially(function, _patterns(PTR, _gather_on_cpu))
    for kernels in module.region.find(gpu.Module):
        convert_partially(kernels, _patterns(gpu.GLOBAL, _gather_on_gpu))


def _patterns(memory: Pointer, gather: _Gather) -> Patterns:
    def read(op: mem.Read) -> list[Value]:
        return [_load(op.result.element, Num(op.operands[0]), memory).value]

    def write(op: mem.Write) -> list[Value]:
        value, address = nums(op.operands)
        ptr.store(value, ptr.cast(address, memory), align=_alignment(value.element, memory))
        return []

    def load(op: mem.Gather) -> list[Value]:
        valid, base, offset = nums(op.operands)
        return [gather(op.result.type, valid, base + offset).value]

    return {mem.Read: read, mem.Write: write, mem.Gather: load}


def _alignment(element: Scalar, memory: Pointer) -> int:
    return 1 if memory == PTR else element.size


def _load(type_: Type, address: Num, memory: Pointer) -> Num:
    return ptr.load(type_, ptr.cast(address, memory), align=_alignment(element_of(type_), memory))


def _gather_on_gpu(type_: Type, valid: Num, address: Num) -> Num:
    if isinstance(type_, Vector):
        lanes = ((vector.extract(v, lane) for v in (valid, address)) for lane in range(type_.lanes))
        return vector.from_elements([_gather_on_gpu(type_.element, *lane) for lane in lanes])
    return scf.choose(
        valid, lambda: [_load(type_, address, gpu.GLOBAL)], lambda: [as_num(0, type_)]
    )[0]


def _gather_on_cpu(type_: Type, valid: Num, address: Num) -> Num:
    # Lanes that are not valid read a zero of ours, which spares a branch for each.
    zero = ptr.as_integer(ptr.address_of((0, 0)))
    if not isinstance(type_, Vector):
        return _load(type_, select(valid, address, zero), PTR)
    first, lanes, element = vector.extract(address, 0), type_.lanes, type_.element

    def lane_by_lane() -> list[Num]:
        safe = select(valid, address, splat(zero, lanes))
        loaded = [_load(element, vector.extract(safe, lane), PTR) for lane in range(lanes)]
        return [vector.from_elements(loaded)]

    adjacent = splat(first, lanes) + vector.step(lanes, I64) * element.size
    is_scattered = vector.any_lane(~valid | address.ne(adjacent))
    return scf.choose(is_scattered, lane_by_lane, lambda: [_load(type_, first, PTR)])[0]
