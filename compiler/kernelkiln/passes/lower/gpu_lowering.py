"""What `gpu-to-nvvm` and `gpu-to-rocdl` share. They differ only in a `Vendor` table.

Arithmetic, memory and control flow need no vendor, and are emitted as they are for the CPU.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import reduce

from kernelkiln.dialects import arith, builtin, gpu, llvm, vector
from kernelkiln.dialects.num import Num, as_num, nums
from kernelkiln.ir.core import Value
from kernelkiln.ir.rewriter import Patterns, convert_fully
from kernelkiln.ir.types import BOOL, I32, U32, U64, Type, Vector, element_of, integer
from kernelkiln.schedules.features import fold_features
from kernelkiln.targets.gpus import LARGE_TEAMS, Gpu

_LEGAL = ("arith", "func", "llvm", "ptr", "scf", "vector")


@dataclass(frozen=True)
class Vendor:
    name: str
    device: str
    thread_id: str
    block_id: str
    whole_device: str
    """As the scope of an atomic operation."""
    barrier: Callable[[], None]
    shuffle_xor: Callable[[Num, Num], Num]
    """Of an i32, by an i32 distance."""
    own_patterns: Patterns


def lower_kernels(module: builtin.Module, vendor: Vendor) -> None:
    """Add a lowered copy of the kernels for each set of the vendor's targets that can share one."""
    for neutral in module.region.find(gpu.Module):
        if neutral.targets:
            continue
        asked = {op.feature for op in neutral.region.find(arith.Has)}
        asked |= {LARGE_TEAMS for kernel in neutral.functions if kernel.attrs.get("keeps_rows")}
        alike: dict[Hashable, list[Gpu]] = defaultdict(list)
        for target in (own for own in module.targets.gpus if own.device == vendor.device):
            alike[target.wave_size, target.features & asked].append(target)
        for first, *others in alike.values():
            kernels = neutral.clone({})
            kernels.targets = tuple(target.name for target in (first, *others))
            fold_features(kernels, first.features)
            for kernel in (own for own in kernels.functions if own.attrs.get("keeps_rows")):
                kernel.attrs["threads"] >>= LARGE_TEAMS not in first.features
            convert_fully(kernels, _patterns(vendor, first.wave_size), _LEGAL, f"for {vendor.name}")
            module.region.ops.append(kernels)
        lowered = {name for kernels in module.region.find(gpu.Module) for name in kernels.targets}
        if lowered >= {target.name for target in module.targets.gpus}:
            module.region.ops.remove(neutral)


def words_of(fragment: Value, word: Type) -> list[Num]:
    """A vector's bits, as operands of one type."""
    whole, lanes = vector.bitcast(Num(fragment), element_of(word)), 1
    if isinstance(word, Vector):
        lanes = word.lanes
    return [vector.part(whole, at, lanes) for at in range(0, vector.lane_count(whole), lanes)]


def _patterns(vendor: Vendor, wave_size: int) -> Patterns:
    def barrier(op: gpu.Barrier) -> list[Value]:
        vendor.barrier()
        return []

    return {
        **vendor.own_patterns,
        gpu.ThreadId: lambda op: [llvm.call(vendor.thread_id, I32).value],
        gpu.BlockId: lambda op: [llvm.call(vendor.block_id, I32).value],
        gpu.WaveSize: lambda op: [as_num(wave_size, I32).value],
        # LLVM would first gather the lanes' bits in a word.
        vector.Any: lambda op: [reduce(operator.or_, vector.elements(*nums(op.operands))).value],
        gpu.Barrier: barrier,
        gpu.AddAtomically: lambda op: (
            llvm.AddAtomically.build(op.operands, scope=vendor.whole_device).results
        ),
        gpu.ShuffleXor: lambda op: [_shuffle(vendor, *nums(op.operands)).value],
        gpu.Shared: lambda op: llvm.SharedMemory.build((), [gpu.SHARED], **op.attrs).results,
    }


def _shuffle(vendor: Vendor, value: Num, distance: Num) -> Num:
    """The hardware moves 32 bits at a time."""
    element = value.element
    if element is BOOL:
        return vendor.shuffle_xor(value.to(I32), distance).ne(0)
    unsigned = integer(element.bits, signed=False)
    bits = value.bitcast(unsigned)

    def moved(part: Num) -> Num:
        return vendor.shuffle_xor(part.to(I32), distance).to(U32).to(unsigned)

    whole = moved(bits) | moved(bits >> 32) << 32 if unsigned is U64 else moved(bits)
    return whole.bitcast(element)
