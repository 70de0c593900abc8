"""On the CPU, take a large state through several turns of its loop, a strip of rows at a time.

    scf.for %i = 0 to %n iter_args(%now, %next) { <a step from %now to %next> }
becomes
    scf.for %i = 0 to <%n in whole fours, if the state is large> step 4 iter_args(%now, %next) {
      scf.for <each strip> { <four steps, through small temporaries, from %now to %next> }
    }
    scf.for <the other turns, as before>

This is time blocking: the state goes through main memory once for the four steps of a stencil.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from kernelkiln.dialects import arith, builtin, scf, seq, shape
from kernelkiln.dialects.num import Num, nums, select, values
from kernelkiln.ir.core import Op, Region, Value, building, insert
from kernelkiln.ir.extent import Extent
from kernelkiln.ir.rewriter import convert_partially, remove_dead_ops
from kernelkiln.passes.aliases import memory_of
from kernelkiln.passes.buffers import allocate
from kernelkiln.passes.devices import copy_for_each_device
from kernelkiln.passes.sequence.strips.building import (
    LARGE_BYTES,
    build_strips,
    bytes_of,
    derived_from,
)
from kernelkiln.passes.sequence.strips.runs import (
    Strips,
    find_strips,
    may_write,
)
from kernelkiln.passes.variables import unused_numbers

_STEPS = 4
_LARGE_STATE = 2 * LARGE_BYTES
_MOST_DISPATCHES = 16


def block_steps(module: builtin.Module) -> None:
    if module.targets.cpus:
        copy_for_each_device(module, lambda function: any(map(_can_block, function.region.ops)))
    for function in (function for function in module.functions if function.device == "cpu"):
        due = set(filter(_can_block, function.region.ops))
        convert_partially(function, {scf.For: partial(_block, due, unused_numbers(function))})
        remove_dead_ops(function.region)


def _can_block(loop: Op) -> bool:
    if not isinstance(loop, scf.For) or not 0 < 2 * loop.swaps == len(loop.results):
        return False
    body, following = loop.region.body, loop.region.args[2::2]
    run = [op for op in body if isinstance(op, seq.Dispatch)]
    is_plain = all(
        op.pure or op in run or isinstance(op, seq.AllocHeap | seq.Dealloc) for op in body
    )
    written = (memory_of(array) for op in run for array in may_write(op))
    size = _state_bytes(loop).static
    return (
        is_plain
        and arith.constant_of(loop.operands[2]) == 1
        and len(run) <= _MOST_DISPATCHES
        and (size is None or size > _LARGE_STATE)
        and all(own in following or own.op in body for own in written)
        and _unrolled(loop, loop.region.args) is not None
    )


def _state_bytes(loop: scf.For) -> Extent:
    return bytes_of(loop.results[::2])


def _unrolled(loop: scf.For, arguments: list[Value]) -> tuple[list[Op], Strips] | None:
    """The ops of several turns, with temporaries between them."""
    counter, *state = arguments
    now, turns = state[::2], Region()
    with building(turns, loop.location):
        for step in range(_STEPS):
            following = state[1::2] if step == _STEPS - 1 else list(map(allocate, now))
            pairs = (own for pair in zip(now, following, strict=True) for own in pair)
            copies = dict(zip(loop.region.args, [(Num(counter) + step).value, *pairs], strict=True))
            for op in loop.region.body:
                if not isinstance(op, seq.Dealloc):
                    insert(op.clone(copies))
            now = following
    temporaries = [op.result for op in turns.find(seq.AllocHeap)]
    strips = find_strips(turns.find(seq.Dispatch), temporaries, turns.find(seq.Stride))
    return (turns.ops, strips) if strips else None


def _block(due: set[Op], numbers: Iterator[int], loop: scf.For) -> list[Value] | None:
    if loop not in due:
        return None
    due.remove(loop)
    start, stop, _, *state = nums(loop.operands)
    is_large = Num(shape.extent_value(_state_bytes(loop))) > _LARGE_STATE
    middle = select(is_large & (stop > start), start + ((stop - start) & -_STEPS), start)

    def turn(counter: Num, carried: list[Num]) -> list[Num]:
        found = _unrolled(loop, values([counter, *carried]))
        assert found
        ops, strips = found
        inside = derived_from(strips.halos, ops)
        for op in ops:
            if op.pure and op not in inside:
                insert(op)
        build_strips(strips, inside, numbers, frees=True)
        return [own for pair in zip(carried[1::2], carried[::2], strict=True) for own in pair]

    state = scf.fold(start, middle, _STEPS, state, turn)
    rest = insert(loop.clone({}))
    rest.operands = values([middle, stop, Num(loop.operands[2]), *state])
    return rest.results
