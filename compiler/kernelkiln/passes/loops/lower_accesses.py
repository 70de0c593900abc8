"""Turn the loads and stores of native programs into address arithmetic.

    %x = memref.load %a, %i, %j
becomes
    %address = <seq.data %a> + %i * <seq.stride %a {axis = 0}> + %j * <seq.stride %a {axis = 1}>
    %x = ptr.load %address {alias_class = 1}

The class tells LLVM which accesses cannot meet, so that it keeps elements in registers.
"""

from __future__ import annotations

from collections.abc import Sequence

from kernelkiln.dialects import builtin, memref, ptr, seq
from kernelkiln.dialects.num import Advance, Num, nums
from kernelkiln.ir.core import Region, Value
from kernelkiln.ir.rewriter import convert_partially
from kernelkiln.ir.types import I64, PTR
from kernelkiln.passes.aliases import Aliases
from kernelkiln.passes.loops.native import native_programs


def lower_accesses(module: builtin.Module) -> None:
    for function in native_programs(module):
        convert_partially(function, {memref.Load: _load, memref.Store: _store})
        _classify(function.region)


def address_of(array: Value, indices: Sequence[Num]) -> Num:
    """Of an element. The outer axes come first, so that LLVM hoists their part out of a loop."""
    address = Num(seq.Data.build([array], [PTR]).result)
    for axis, index in enumerate(indices):
        address += index * Num(seq.Stride.build([array], [I64], axis=axis).result)
    return address


def _load(op: memref.Load) -> list[Value]:
    return [ptr.load(op.result.type, address_of(op.array, nums(op.indices))).value]


def _store(op: memref.Store) -> list[Value]:
    ptr.store(Num(op.operands[0]), address_of(op.array, nums(op.indices)))
    return []


def _classify(region: Region) -> None:
    """Roots share a class if one access may reach either. Parameters overlap only if unchanged."""
    aliases = Aliases(region)
    reached = {
        op: aliases.roots(array)
        for op in region.walk()
        if isinstance(op, ptr.Load | ptr.Store) and (array := _array_of(op))
    }
    in_place = [
        frozenset({output.result, *(region.args[position] for position in output.in_place)})
        for output in region.find(seq.Output)
    ]
    classes: dict[Value, frozenset[Value]] = {}
    for roots in (*in_place, *dict.fromkeys(reached.values())):
        joined = roots.union(*(classes.get(root, ()) for root in roots))
        classes |= dict.fromkeys(joined, joined)
    numbers: dict[frozenset[Value], int] = {}
    for op, (root, *_) in reached.items():
        op.alias_class = numbers.setdefault(classes[root], len(numbers) + 1)


def _array_of(op: ptr.Load | ptr.Store) -> Value | None:
    address = op.operands[isinstance(op, ptr.Store)]
    while isinstance(address.op, Advance):
        address = address.op.operands[0]
    return address.op.operands[0] if isinstance(address.op, seq.Data) else None
