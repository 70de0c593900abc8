"""Turn the loads and stores of native programs into address arithmetic.

    %x = memref.load %a, %i, %j
becomes
    %address = <seq.data %a> + %i * <seq.stride %a {axis = 0}> + %j * <seq.stride %a {axis = 1}>
    %x = ptr.load %address {alias_class = 1}
"""

from __future__ import annotations

from collections.abc import Sequence

from kernelkiln.dialects import builtin, memref, ptr, seq
from kernelkiln.dialects.num import Num, nums
from kernelkiln.ir.core import Value
from kernelkiln.ir.rewriter import convert_partially
from kernelkiln.ir.types import I64, PTR
from kernelkiln.passes.loops.native import native_programs


def lower_accesses(module: builtin.Module) -> None:
    for function in native_programs(module):
        _lower(function)


def address_of(array: Value, indices: Sequence[Num]) -> Num:
    """Of an element. The outer axes come first, so that LLVM hoists their part out of a loop."""
    address = Num(seq.Data.build([array], [PTR]).result)
    for axis, index in enumerate(indices):
        address += index * Num(seq.Stride.build([array], [I64], axis=axis).result)
    return address


def _lower(function: builtin.Func) -> None:
    def load(op: memref.Load) -> list[Value]:
        return [ptr.load(op.result.type, address_of(op.array, nums(op.indices))).value]

    def store(op: memref.Store) -> list[Value]:
        ptr.store(Num(op.operands[0]), address_of(op.array, nums(op.indices)))
        return []

    convert_partially(function, {memref.Load: load, memref.Store: store})
