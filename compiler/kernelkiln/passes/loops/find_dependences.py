"""Mark the loops whose turns may run together, and note why the others may not.

    scf.for %i = 0 to %n { <y[i] = x[i] + x[i + 1]> }
becomes
    scf.for %i = 0 to %n { ... } {independent = true, may_redo = true}

A search, and a loop that reads ahead of its stores, get only `may_redo`: vectors, but no threads.
The passes for threads and for vectors rely on these marks, and prove nothing themselves.
"""

from __future__ import annotations

from kernelkiln.dialects import builtin, mem, memref, scf, seq, shape
from kernelkiln.ir.core import Op
from kernelkiln.passes.loops.analysis.carried import classify
from kernelkiln.passes.loops.analysis.dependences import Dependences
from kernelkiln.passes.loops.analysis.nests import (
    is_loop,
    is_scalar_code,
    looping_programs,
    within,
)
from kernelkiln.passes.loops.remarks import note


def find_dependences(module: builtin.Module) -> None:
    fast_math = module.options.fast_math
    for function in looping_programs(module):
        if function.device != "cpu":
            continue
        dependences = Dependences(function, fast_math)
        for loop in list(dependences.integers.contexts):
            if isinstance(loop, scf.While) and not loop.attrs.get("fallback"):
                note(module, loop, "in order", "a `while` loop has no count of turns to share out")
            elif isinstance(loop, scf.For) and not _is_decided(loop):
                _mark(module, loop, dependences)


def _is_decided(loop: scf.For) -> bool:
    return loop.fallback or loop.stays_scalar or loop.wants_threads


def _mark(module: builtin.Module, loop: scf.For, dependences: Dependences) -> None:
    verdict = dependences.of(loop, may_dispatch=True)
    if verdict.obstacle:
        reads_ahead = dependences.only_reads_ahead(loop) and _may_redo(loop, dependences)
        suits_vectors = reads_ahead or _is_search(loop)
        topic = "no threads" if suits_vectors else "in order"
        note(module, loop, topic, verdict.obstacle.text, *verdict.obstacle.ops)
        loop.attrs.pop("independent", None)
        loop.attrs.pop("reorders", None)
        if suits_vectors:
            loop.attrs["may_redo"] = True
            _mark_loads(loop, dependences)
        return
    if loop.independent or loop.reorders:
        loop.attrs["is_array_statement"] = True
    else:
        loop.attrs["reorders" if loop.results else "independent"] = True
    if verdict.may_fail and verdict.writes_argument:
        loop.attrs["fails_in_order"] = True
    if is_scalar_code(loop) and _may_redo(loop, dependences):
        loop.attrs["may_redo"] = True
    _mark_loads(loop, dependences)


def _is_search(loop: scf.For) -> bool:
    """It only looks for the turn that ends it, so it does no harm to look a little beyond."""
    inside = within(loop)
    return (
        loop.breaks
        and is_scalar_code(loop)
        and not any(is_loop(op) or isinstance(op, memref.Store | mem.Write) for op in inside)
        and isinstance(classify(loop, regroups_floats=False), list)
    )


def _may_redo(loop: scf.For, dependences: Dependences) -> bool:
    """Whether every store before a check is one that neither the caller nor the turn can see."""
    inside = within(loop)
    loaded = {op.array for op in inside if isinstance(op, memref.Load)}
    reads_anything = any(isinstance(op, mem.Read) for op in inside)
    last = max((at for at, op in enumerate(inside) if isinstance(op, shape.Failing)), default=0)
    # In an inner loop, a store also comes before the checks of the next turn.
    early = inside[:last] + [
        each
        for op in inside[:last]
        if is_loop(op) and any(isinstance(inner, shape.Failing) for inner in within(op))
        for each in within(op)
    ]

    def shows(op: Op) -> bool:
        if not isinstance(op, memref.Store):
            return isinstance(op, mem.Write)
        if op.array.op in loop.region.ops and isinstance(op.array.op, seq.AllocHeap):
            return False
        is_read = any(dependences.aliases.may_alias(op.array, array) for array in loaded)
        return is_read or reads_anything or dependences.may_write_argument(op)

    return not any(map(shows, early))


def _mark_loads(loop: scf.For, dependences: Dependences) -> None:
    """Those of an innermost loop that would be in range even in the turns that skip them."""
    inside = within(loop)
    for op in () if any(map(is_loop, inside)) else inside:
        if isinstance(op, memref.Load) and dependences.is_in_range(op, loop):
            op.in_range = True
