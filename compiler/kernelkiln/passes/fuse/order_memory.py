"""Save what a write would destroy, so that reading an array can cost nothing.

    %t = memref.read %a
    %y = arith.neg %t
    memref.store %x, %a, %i
    func.return %y
becomes
    %t = memref.read %a
    %y = arith.neg %t
    %0 = hlo.copy %y
    memref.store %x, %a, %i
    func.return %0

The tensor of a `memref.read` is the array's own memory, and fusion delays work until it is needed.
After this pass no such tensor, nor one that fusion may compute from it, is used after a write to
the array. Each `memref.assign` also comes right after an update or a procedure of a read of its
own, which `sequence` does in place.
"""

from __future__ import annotations

from kernelkiln.dialects import arith, builtin, hlo, memref, scf
from kernelkiln.ir.core import Op, Region, Value, building, insert
from kernelkiln.ir.extent import ZERO, axis, identity
from kernelkiln.ir.rewriter import remove_dead_ops, substitute
from kernelkiln.passes.aliases import STRUCTURED, Aliases
from kernelkiln.passes.effects import is_imperative, written_by
from kernelkiln.passes.fusion_facts import can_fuse


def order_memory(module: builtin.Module) -> None:
    for function in filter(is_imperative, module.functions):
        _place_updates(function.region, Aliases(function.region), set(), {})
        remove_dead_ops(function.region)
        _save_before_writes(function.region, Aliases(function.region))
        remove_dead_ops(function.region)


def _place_updates(
    region: Region, aliases: Aliases, current: set[Op], replaced: dict[Value, Value]
) -> None:
    """`current` has the reads of arrays that have not been written since."""
    ops, region.ops = region.ops, []
    reads: dict[Value, Op] = {}
    with building(region) as cursor:
        for op in ops:
            cursor.location = op.location
            op.operands = [replaced.get(value, value) for value in op.operands]
            before = current
            if written := written_by(op):
                current = {r for r in current if not _meets(aliases, r.operands, written)}
            if isinstance(op, memref.Assign):
                replaced |= _assign(op.operands[0], op.operands[1], before)
                continue
            if isinstance(op, memref.Of) and isinstance(op.operands[0].op, hlo.Splat):
                # Equal splats are merged, and all but one of their arrays would be copies.
                (splat,) = op.operands
                op.operands = [hlo.empty(splat.shaped.shape, splat.element)]
                _assign(insert(op).result, splat, set())
                continue
            if isinstance(op, memref.Read):
                if (twin := reads.get(op.operands[0])) and twin in current:
                    replaced[op.result] = twin.result
                    continue
                current.add(op)
                reads[op.operands[0]] = op
            insert(op)
            for inner in op.regions if isinstance(op, STRUCTURED) else ():
                inside = before if isinstance(op, scf.If) else current
                _place_updates(inner, aliases, set(inside), dict(replaced))


def _assign(array: Value, tensor: Value, current: set[Op]) -> dict[Value, Value]:
    """Gives what stands for the results of the tensor's op from now on."""

    def is_held(value: Value) -> bool:
        return value.op in current and value.op is not None and value.op.operands == [array]

    change = tensor.op
    if is_held(tensor):
        return {}
    if isinstance(change, hlo.Update | hlo.Procedure):
        number = change.results.index(tensor)
        if is_held(change.operands[number]):
            mapping: dict[Value, Value] = {}
            moved = change.clone(mapping)
            moved.operands[number] = memref.read(array)
            memref.assign(array, insert(moved).results[number])
            return {old: mapping[old] for old in change.results} | {tensor: memref.read(array)}
    everywhere = identity(array.shaped.shape)
    whole = hlo.Update.build([memref.read(array), tensor], [tensor.type], index=everywhere)
    memref.assign(array, whole.result)
    return {}


def _save_before_writes(region: Region, aliases: Aliases) -> None:
    ops, region.ops = region.ops, []
    last_use = {value: order for order, op in enumerate(ops) for value in op.uses()}
    # The write of an assign happens in the op before it.
    assigns = {op.operands[1].op: op for op in ops if isinstance(op, memref.Assign)}
    pending: dict[Value, list[Value]] = {}
    """The tensors that are not in memory of their own, and the arrays that they come from."""
    saved: dict[Value, Value] = {}
    with building(region) as cursor:
        for order, op in enumerate(ops):
            cursor.location = op.location
            if pending and (written := written_by(assigns.get(op, op))):
                soonest = order if isinstance(op, STRUCTURED) else order + 1
                arrays = {array for own in pending.values() for array in own}
                changed = {array for array in arrays if _meets(aliases, [array], written)}
                doomed = [value for value, own in pending.items() if changed.intersection(own)]
                for value in doomed:
                    if last_use.get(value, -1) >= soonest:
                        saved[value] = _save(value, saved)
                if op in assigns:
                    _compute_from_saved(op, doomed, saved)
                for value in doomed:
                    del pending[value]
            if saved:
                substitute(op, saved)
            insert(op)
            if isinstance(op, memref.Read):
                pending[op.result] = op.operands
            elif can_fuse(op) or isinstance(op, hlo.Addresses | hlo.Reshape):
                origins = {array: None for v in op.operands for array in pending.get(v, ())}
                pending |= {result: list(origins) for result in op.results if origins}
            for inner in op.regions if isinstance(op, STRUCTURED) else ():
                _save_before_writes(inner, aliases)


def _compute_from_saved(change: Op, doomed: list[Value], saved: dict[Value, Value]) -> None:
    """An update that reads a saved copy, and not the array that it writes, needs no temporary."""
    mapping = {value: saved[value] for value in doomed if value in saved}
    for value in doomed:
        step = value.op
        is_plain = isinstance(step, arith.Elementwise | hlo.View)
        if step and is_plain and value not in mapping and mapping.keys() & step.operands:
            insert(step.clone(mapping))
    change.operands = [mapping.get(value, value) for value in change.operands]


def _save(tensor: Value, saved: dict[Value, Value]) -> Value:
    """Of a broadcast, only the distinct elements are kept."""
    shape, view = tensor.shaped.shape, tensor.op
    if isinstance(view, hlo.View) and view.operands[0] in saved:
        return hlo.view(saved[view.operands[0]], shape, view.index)
    if not isinstance(view, hlo.View) or len(view.axes()) == len(shape):
        return hlo.copy(tensor)
    kept = sorted(view.axes())
    position = [axis(kept.index(n)) if n in kept else ZERO for n in range(len(shape))]
    index = [entry.at(position) for entry in view.index]
    distinct = hlo.view(view.operands[0], tuple(shape[number] for number in kept), index)
    return hlo.view(hlo.copy(distinct), shape, [axis(number) for number in kept])


def _meets(aliases: Aliases, some: list[Value], others: list[Value]) -> bool:
    return any(aliases.may_alias(one, other) for one in some for other in others)
