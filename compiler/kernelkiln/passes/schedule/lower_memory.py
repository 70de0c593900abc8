"""Turn accesses at computed addresses into loads and stores of each kernel's own memory.

    %x = mem.gather %valid, %base, %offset : (i1, i64, i64) -> f32
becomes, on a GPU,
    %x = scf.if %valid -> f32 { <ptr.load of %base + %offset> } else { <0> }

On the CPU, a vector whose lanes turn out to be valid and adjacent is one load. Other vectors of
addresses are read and written lane by lane.
"""

from __future__ import annotations

from collections.abc import Callable

from kernelkiln.dialects import builtin, gpu, mem, ptr, scf, vector
from kernelkiln.dialects.num import Num, Splat, apply, as_num, i64, nums, select, splat
from kernelkiln.ir.core import Value
from kernelkiln.ir.rewriter import Patterns, convert_partially
from kernelkiln.ir.types import I64, PTR, U32, Pointer, Scalar, Vector

_Gather = Callable[[mem.Gather, Num, Num], Num]


def lower_memory(module: builtin.Module) -> None:
    for function in module.functions:
        if function.device == "cpu":
            convert_partially(function, {mem.Flag: _flag, mem.ReadFlag: _read_flag})
        if function.level:
            convert_partially(function, _patterns(PTR, _gather_on_cpu))
    for kernels in module.region.find(gpu.Module):
        convert_partially(kernels, {**_patterns(gpu.GLOBAL, _gather_on_gpu), **_OF_GPUS})


def _flag(op: mem.Flag) -> list[Value]:
    ptr.store(i64(0), word := ptr.stack(I64.size))
    return [ptr.as_integer(word).value]


def _read_flag(op: mem.ReadFlag) -> list[Value]:
    return [_load(I64, Num(op.operands[0]), PTR).value]


def _in_shared(memory: Num, number: Num, element: Scalar) -> Num:
    return memory + (number * element.size).to(U32).to(I64)


def _read_shared(op: mem.ReadShared) -> list[Value]:
    (memory, number), element = nums(op.operands), op.result.element
    return [ptr.load(element, _in_shared(memory, number, element), align=element.size).value]


def _write_shared(op: mem.WriteShared) -> list[Value]:
    value, memory, number = nums(op.operands)
    ptr.store(value, _in_shared(memory, number, value.element), align=value.element.size)
    return []


def _add_shared(op: mem.AddShared) -> list[Value]:
    term, memory, number = nums(op.operands)
    address = _in_shared(memory, number, term.element)
    return gpu.AddAtomically.build([term.value, address.value]).results


def _add_atomically(op: mem.AddAtomically) -> list[Value]:
    value, address = nums(op.operands)
    return gpu.AddAtomically.build([value.value, ptr.cast(address, gpu.GLOBAL).value]).results


_OF_GPUS: Patterns = {
    mem.AddAtomically: _add_atomically,
    mem.AddShared: _add_shared,
    mem.Member: lambda op: [gpu.thread_id().value],
    mem.Barrier: lambda op: gpu.Barrier.build().results,
    mem.Shared: lambda op: [gpu.shared(op.bytes).value],
    mem.ReadShared: _read_shared,
    mem.WriteShared: _write_shared,
}


def _patterns(memory: Pointer, gather: _Gather) -> Patterns:
    def read(op: mem.Read) -> list[Value]:
        loaded = [_load(op.result.element, at, memory) for at in _lanes(Num(op.operands[0]))]
        return [_joined(loaded).value]

    def write(op: mem.Write) -> list[Value]:
        for value, address in zip(*map(_lanes, nums(op.operands)), strict=True):
            ptr.store(value, ptr.cast(address, memory), align=_alignment(value.element, memory))
        return []

    def load(op: mem.Gather) -> list[Value]:
        valid, base, offset = nums(op.operands)
        return [gather(op, valid, base + offset).value]

    return {
        mem.Read: read,
        mem.Write: write,
        mem.Gather: load,
        mem.Workspace: lambda op: op.operands,
    }


def _lanes(whole: Num, depth: int = 4) -> list[Num]:
    """Scalarize a vector and the last ops that made it: 64-bit vector arithmetic is slow."""
    if not isinstance(whole.type, Vector):
        return [whole]
    if op := whole.value.op:
        operands = nums(op.operands)
        if isinstance(op, Splat):
            return operands * whole.type.lanes
        if isinstance(op, vector.FromElements):
            return operands
        if op.name in ("arith.add", "arith.mul") and whole.element is I64 and depth:
            has_scalar = any(isinstance(operand.op, Splat) for operand in op.operands)
            if has_scalar:
                pairs = zip(*(_lanes(operand, depth - 1) for operand in operands), strict=True)
                return [apply(op.name, *pair) for pair in pairs]
    return [vector.extract(whole, lane) for lane in range(whole.type.lanes)]


def _joined(lanes: list[Num]) -> Num:
    return vector.from_elements(lanes) if len(lanes) > 1 else lanes[0]


def _alignment(element: Scalar, memory: Pointer) -> int:
    return 1 if memory == PTR else element.size


def _load(element: Scalar, address: Num, memory: Pointer) -> Num:
    return ptr.load(element, ptr.cast(address, memory), align=_alignment(element, memory))


def _gather_on_gpu(op: mem.Gather, valid: Num, address: Num) -> Num:
    element = op.result.element

    def load(is_valid: Num, at: Num) -> Num:
        return scf.choose(
            is_valid, lambda: [_load(element, at, gpu.GLOBAL)], lambda: [as_num(0, element)]
        )[0]

    return _joined(list(map(load, _lanes(valid), _lanes(address))))


def _gather_on_cpu(op: mem.Gather, valid: Num, address: Num) -> Num:
    type_, element = op.result.type, op.result.element
    # Lanes that are not valid read a zero of ours, which spares a branch for each.
    zero = ptr.as_integer(ptr.address_of((0, 0)))
    if not isinstance(type_, Vector):
        return _load(element, select(valid, address, zero), PTR)
    lanes = type_.lanes

    def load(addresses: Num) -> list[Num]:
        return [_joined([_load(element, at, PTR) for at in _lanes(addresses)])]

    def guarded() -> list[Num]:
        return load(select(valid, address, splat(zero, lanes)))

    if op.scattered:
        return scf.choose(vector.any_lane(~valid), guarded, lambda: load(address), rare=True)[0]
    first = vector.extract(address, 0)
    adjacent = splat(first, lanes) + vector.step(lanes, I64) * element.size
    is_scattered = vector.any_lane(~valid | address.ne(adjacent))
    return scf.choose(is_scattered, guarded, lambda: [ptr.load(type_, ptr.cast(first, PTR))])[0]
