"""Have a loop swap two buffers in each turn, in place of copying one to the other.

    scf.for ... {
      %next = seq.alloc_heap
      seq.dispatch <reads %state, writes %next>
      seq.dispatch <copies %next to %state>
      seq.dealloc %next
    }
becomes
    %spare = seq.alloc_heap
    %last, %_ = scf.for ... iter_args(%now = %state, %next = %spare) {
      seq.dispatch <reads %now, writes %next>
      scf.yield %next, %now
    }
    seq.dispatch <copies %last to %state, unless they are the same>
    seq.dealloc %spare

So it is with `x = a @ x`, or a stencil. If that leaves out a thin frame, the turn copies the frame.
An argument is left alone, as a failure may end the loop.
"""

from __future__ import annotations

import operator

from kernelkiln.dialects import builtin, ptr, scf, seq
from kernelkiln.dialects.num import Num
from kernelkiln.ir.core import Op, Region, Value, building, insert
from kernelkiln.ir.extent import ZERO, Shape, identity, without_units
from kernelkiln.ir.rewriter import remove_dead_ops, substitute
from kernelkiln.ir.types import PTR
from kernelkiln.passes.aliases import STRUCTURED, VIEWS, arrays_in, base_of
from kernelkiln.passes.buffers import allocate, copy, is_small, view
from kernelkiln.passes.devices import copy_for_each_device
from kernelkiln.passes.effects import host_ops, ops_within
from kernelkiln.passes.frames import corner_of, slabs
from kernelkiln.passes.sequence.overlaps import in_base


def swap_buffers(module: builtin.Module) -> None:
    copy_for_each_device(module, lambda function: any(map(_has_frame, host_ops(function.region))))
    for function in module.functions:
        ops = host_ops(function.region)
        passing = (op for op in ops if isinstance(op, (*STRUCTURED, scf.Yield, seq.Reshape)))
        pinned = {base_of(array) for op in passing for array in arrays_in(op.operands)}
        if function.device != "cpu":  # A GPU copies a window sooner than it launches four slabs.
            pinned.update(base_of(op.operands[0]) for op in filter(_copies_window, ops))
        strides = [op for op in ops if isinstance(op, seq.Stride)]
        if _swap_within(function.region, pinned, strides):
            remove_dead_ops(function.region)


def _has_frame(loop: Op) -> bool:
    return isinstance(loop, scf.For | scf.While) and any(map(_copies_window, loop.regions[-1].ops))


def is_whole_copy(op: seq.Dispatch) -> bool:
    """Of a buffer, into all of another but a thin frame."""
    return _corner(op) is not None


def _copies_window(op: Op) -> bool:
    is_copy = isinstance(op, seq.Dispatch) and is_whole_copy(op)
    return is_copy and len({base_of(array).type for array in op.operands}) > 1


def _swap_within(region: Region, pinned: set[Value], strides: list[seq.Stride]) -> bool:
    """The `pinned` buffers may be named by a reference or a reshape, and must not move."""
    ops, region.ops, has_swapped = region.ops, [], False
    with building(region) as cursor:
        for op in ops:
            cursor.location = op.location
            for inner in op.regions if isinstance(op, STRUCTURED) else ():
                has_swapped |= _swap_within(inner, pinned, strides)
            swapped = []
            while isinstance(op, scf.For | scf.While) and (
                found := _find_copy(op, pinned, strides)
            ):
                swapped.append(_swap(op, found))
                pinned.update(swapped[-1])
            insert(op)
            for state, spare, last in swapped:
                here, there = (ptr.as_integer(_data(own)) for own in (last, state))
                with scf.when(here.ne(there)):
                    copy(last, state)
                seq.Dealloc.build([spare])
                has_swapped = True
    return has_swapped


def _find_copy(loop: Op, pinned: set[Value], strides: list[seq.Stride]) -> seq.Dispatch | None:
    """One of a whole temporary of the turn, at its last use, to a buffer from outside."""
    body = loop.regions[-1].ops
    work = (op for op in body if not isinstance(op, (*VIEWS, seq.Dealloc)))
    last_user = {base_of(value): op for op in work for value in op.uses()}
    for op in body:
        if isinstance(op, seq.Dispatch) and is_whole_copy(op):
            source, target = map(base_of, op.arrays)
            if (
                isinstance(source.op, seq.AllocHeap)
                and isinstance(target.op, seq.AllocHeap | seq.Output)
                and (source.op in body, target.op in body) == (True, False)
                and last_user[source] is op
                and pinned.isdisjoint((source, target))
                and not is_small(source)
            ):
                # A stride that is taken before the loop, or before the copy, would go stale.
                own = {each for each in strides if base_of(each.operands[0]) is target}
                inside = set(ops_within(loop))
                own = {each for each in own if each in inside or each.result in loop.uses()}
                if not own or (last_user[target] is op and own <= inside):
                    return op
    return None


def _corner(op: seq.Dispatch) -> Shape | None:
    """If it copies a whole buffer into all of another but a thin frame: where that starts."""
    if op.access != ("read", "write") or op.scalars or op.region.yielded != op.region.args:
        return None
    space = op.arrays[0].shaped.shape
    (source, at), (target, to) = (in_base(array, identity(space)) for array in op.arrays)
    is_whole = without_units(source.shaped.shape) == space
    in_order = tuple(entry for entry in at if entry != ZERO) == identity(space)
    is_plain = is_whole and in_order
    return corner_of(target.shaped.shape, source.shaped.shape, to) if is_plain else None


def _swap(loop: Op, copying: seq.Dispatch) -> tuple[Value, Value, Value]:
    """Gives the buffer from outside, the spare one, and the reference to the last state."""
    temporary, state = map(base_of, copying.arrays)
    spare, corner, inner = allocate(state), _corner(copying) or (), temporary.shaped.shape
    for region in loop.regions:
        now, following = Value(state.type), Value(state.type)
        region.args += [now, following]
        places = {state: now, temporary: following}
        ops, region.ops = region.ops, []
        with building(region):
            for op in ops:
                if op is temporary.op and temporary.type != state.type:
                    index = tuple(map(operator.add, identity(inner), corner))
                    places[temporary] = view(following, inner, index)
                elif op is copying:
                    for slab in slabs(state.shaped.shape, inner, corner):
                        copy(view(now, *slab), view(following, *slab))
                    places[state] = following
                elif op is not temporary.op and not _frees(op, temporary):
                    _move(op, places)
        if region is loop.regions[-1]:
            region.yielded.extend([following, now])
    loop.operands += [state, spare]
    if isinstance(loop, scf.For):
        loop.swaps += 1
    loop.results += [Value(state.type, loop), Value(state.type, loop)]
    return state, spare, loop.results[-2]


def _data(buffer: Value) -> Num:
    return Num(seq.Data.build([buffer], [PTR]).result)


def _frees(op: Op, buffer: Value) -> bool:
    return isinstance(op, seq.Dealloc) and op.operands == [buffer]


def _move(op: Op, places: dict[Value, Value]) -> None:
    """Insert the op, with views of its own of the buffers that have moved."""

    def moved(array: Value) -> Value:
        if array.op is None or array in places:
            return places[array]
        source = array.op.operands[0]
        return insert(array.op.clone({source: moved(source)})).result

    if not (isinstance(op, VIEWS) and base_of(op.result) in places):
        uses = dict.fromkeys(arrays_in(op.uses()))
        substitute(op, {array: moved(array) for array in uses if base_of(array) in places})
        insert(op)
