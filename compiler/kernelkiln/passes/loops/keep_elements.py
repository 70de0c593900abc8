"""Carry an element through a loop as a scalar, if the loop changes it at a fixed index.

    scf.for %k = ... { <c[i, j] += a[i, k] * b[k, j]> }
becomes
    %first = memref.load %c, %i, %j
    %last = scf.for %k = ... iter_args(%sum = %first) { <%sum + a[i, k] * b[k, j]> }
    memref.store %last, %c, %i, %j

The loop is then a reduction like any other. A loop that may fail keeps its stores to an argument.
"""

from __future__ import annotations

from collections.abc import Iterator

from kernelkiln.dialects import builtin, mem, memref, scf, shape
from kernelkiln.dialects.num import Num, as_num, nums, select
from kernelkiln.ir.core import Op, Region, Value, building, insert
from kernelkiln.ir.types import BOOL
from kernelkiln.passes.loops.analysis.dependences import Dependences
from kernelkiln.passes.loops.analysis.integers import first_at
from kernelkiln.passes.loops.analysis.nests import is_loop, is_scalar_code, looping_programs, within
from kernelkiln.passes.loops.folding import carries_scalars, carry, take_results, tidy
from kernelkiln.passes.loops.guards import Entry

_MOST_ELEMENTS = 12


def keep_elements(module: builtin.Module) -> None:
    for function in looping_programs(module):
        dependences, taken = Dependences(function, fast_math=False), set[Op]()
        found = {
            loop: list(_elements(loop, dependences, taken))
            for loop in dependences.integers.contexts
            if isinstance(loop, scf.For)
        }
        if taken:
            _rewrite(function.region, dependences, found)
            tidy(function)


def _elements(loop: scf.For, facts: Dependences, taken: set[Op]) -> Iterator[list[memref.Access]]:
    """All the accesses of each element that can be kept."""
    inside, integers = within(loop), facts.integers
    is_opaque = any(isinstance(op, mem.Read | mem.Write) for op in inside)
    # The test of a `while` cannot pass a value on.
    tests = (op.regions[0] for op in inside if isinstance(op, scf.While))
    is_opaque |= any(test.find(memref.Store) for test in tests)
    if loop.fallback or is_opaque or not (is_scalar_code(loop) and carries_scalars(loop)):
        return
    accesses = [op for op in inside if isinstance(op, memref.Access) and op not in taken]
    local = facts.defined_in(loop)
    may_fail = any(isinstance(op, shape.Failing) for op in inside)
    groups: dict[object, list[memref.Access]] = {}
    for op in accesses:
        indices = tuple(integers[index] for index in op.indices)
        is_fixed = all(at.highest < first_at(integers.depths[loop] + 1) for at in indices)
        if is_fixed and op.array not in local and op.array.element.kind != "c":
            groups.setdefault((op.array, indices), []).append(op)
    changed = [own for own in groups.values() if any(isinstance(op, memref.Store) for op in own)]
    for own in changed[:_MOST_ELEMENTS]:
        shows = may_fail and any(map(facts.may_write_argument, own))
        others = (op for op in accesses if op not in own)
        if (
            not shows
            and _is_in_range(loop, own, facts)
            and all(facts.differ(own[0], op) for op in others)
        ):
            taken.update(own)
            yield own


def _is_in_range(loop: scf.For, own: list[memref.Access], facts: Dependences) -> bool:
    """If the loop has any turn."""
    for op in loop.region.ops:
        if op in own:
            return True
        if any(isinstance(each, shape.Failing) for each in (op, *within(op))):
            break
    return facts.is_in_range(own[0], loop)


def _rewrite(
    region: Region, facts: Dependences, found: dict[scf.For, list[list[memref.Access]]]
) -> None:
    ops, region.ops = region.ops, []
    with building(region) as cursor:
        for op in ops:
            cursor.location = op.location
            if isinstance(op, scf.For) and found.get(op):
                _keep(op, found[op], Entry(facts.integers, op))
            else:
                insert(op)
            for inner in () if op.isolated else op.regions:
                _rewrite(inner, facts, found)


def _keep(loop: scf.For, elements: list[list[memref.Access]], entry: Entry) -> None:
    start, stop, _, *first = nums(loop.operands)
    results, loop.results = loop.results, [Value(each.type, loop) for each in loop.results]

    def with_turns() -> list[Num]:
        places = [(own[0].array, entry.indices(own[0])) for own in elements]
        last = [
            _pass_through(loop, memref.load(*place).value, set(own))
            for place, own in zip(places, elements, strict=True)
        ]
        insert(loop)
        for value, place in zip(last, places, strict=True):
            memref.store(Num(value), *place)
        return nums(loop.results[: len(results)])

    take_results(scf.choose(start < stop, with_turns, lambda: first), results)


def _pass_through(op: Op, held: Value, own: set[Op]) -> Value:
    """Gives what the element holds after a branch or a loop."""
    changes = any(isinstance(inner, memref.Store) and inner in own for inner in within(op))
    starts = carry(op, held) if changes and is_loop(op) else [held] * len(op.regions)
    ends = [_replace(region, start, own) for region, start in zip(op.regions, starts, strict=True)]
    if not changes:
        return held
    if not is_loop(op):
        op.results.append(Value(held.type, op))
    for region, end in list(zip(op.regions, ends, strict=True))[-1 if is_loop(op) else 0 :]:
        region.yielded.append(end)
    return op.results[-1]


def _replace(region: Region, held: Value, own: set[Op]) -> Value:
    ops, region.ops = region.ops, []
    with building(region):
        for op in ops:
            if op not in own:
                insert(op)
                held = _pass_through(op, held, own) if op.regions else held
            elif isinstance(op, memref.Store):
                held = op.operands[0]
            else:
                # The load's result lives on, as a copy that `tidy` removes.
                always = as_num(True, BOOL)
                take_results([select(always, Num(held), Num(held))], op.results)
    return held
