"""Shorten the path from one turn of a serial loop to the next, which is what bounds its speed.

    scf.for %j = ... {
      %left = memref.load %row, <%j - 1>
      memref.store <min(min(%a, %left + 1), %b)>, %row, %j
becomes
    scf.for %j = ... iter_args(%left = <the element before the first>) {
      %new = <min(min(%a, %b), %left + 1)>
      memref.store %new, %row, %j
      scf.yield %new

An element goes to the next turn in a register, and not through memory. Of the integers whose
minimum or maximum is taken, those that wait for the turn before come last.
"""

from __future__ import annotations

from functools import reduce

from kernelkiln.dialects import arith, builtin, memref, scf, shape
from kernelkiln.dialects.num import Num, as_num, larger, nums, smaller
from kernelkiln.ir.core import Op, Value, building, insert
from kernelkiln.ir.rewriter import remove_dead_ops, substitute
from kernelkiln.passes.aliases import Aliases
from kernelkiln.passes.loops.analysis.integers import Integers, first_at
from kernelkiln.passes.loops.analysis.nests import is_loop, is_scalar_code, looping_programs, within
from kernelkiln.passes.loops.folding import carries_scalars, carry
from kernelkiln.passes.loops.guards import Entry

_PICKS_LESSER = {"arith.lt": True, "arith.le": True, "arith.gt": False, "arith.ge": False}
_MOST_TERMS = 16


def shorten_recurrences(module: builtin.Module) -> None:
    for function in looping_programs(module):
        loops = [op for op in within(function) if isinstance(op, scf.For) and _is_serial(op)]
        if function.device == "cpu" and loops:
            _Forwarding(function, loops).run()
            for loop in loops:
                _regroup(loop)
            remove_dead_ops(function.region)


def _is_serial(loop: scf.For) -> bool:
    if loop.independent or loop.reorders or loop.may_redo or loop.fallback:
        return False
    is_plain = not any(is_loop(op) or op.name.startswith("mem.") for op in within(loop))
    return is_plain and is_scalar_code(loop) and carries_scalars(loop)


class _Forwarding:
    def __init__(self, function: builtin.Func, loops: list[scf.For]) -> None:
        self._function = function
        self._integers, self._aliases = Integers(function.region), Aliases(function.region)
        self._found = {loop: self._pairs(loop) for loop in loops}

    def run(self) -> None:
        hosts = (op for op in within(self._function) if not op.isolated)
        regions = [self._function.region, *(region for op in hosts for region in op.regions)]
        for region in regions:
            ops, region.ops = region.ops, []
            with building(region) as cursor:
                for op in ops:
                    cursor.location = op.location
                    if isinstance(op, scf.For) and self._found.get(op):
                        self._forward(op, self._found[op])
                    insert(op)

    def _pairs(self, loop: scf.For) -> list[tuple[memref.Load, memref.Store]]:
        """Each load of what the turn before has stored, and that store."""
        stores = loop.region.find(memref.Store)
        local = {value for op in within(loop) for value in op.results}
        pairs = []
        for position, op in enumerate(loop.region.ops):
            # Before a check, the first turn's element is sure to be in range.
            if any(isinstance(each, shape.Failing) for each in (op, *within(op))):
                break
            if isinstance(op, memref.Load) and op.array not in local:
                later = loop.region.ops[position:]
                match [own for own in stores if self._aliases.may_alias(own.array, op.array)]:
                    case [store] if store in later and self._follows(op, store, loop):
                        pairs.append((op, store))
        return pairs

    def _follows(self, load: memref.Load, store: memref.Store, loop: scf.For) -> bool:
        integers, step = self._integers, arith.constant_of(loop.operands[2])
        counter = integers[loop.region.args[0]]
        if load.array is not store.array or step is None or counter.variable is None:
            return False
        loaded, stored = ([integers[at] for at in op.indices] for op in (load, store))
        before = [at.substitute({counter.variable: counter - int(step)}) for at in stored]
        variables = {v for at in loaded for monomial, _ in at.terms for v in monomial}
        changing = {v for v in variables if v >= first_at(integers.depths[loop] + 1)}
        return loaded == before and changing == {counter.variable}

    def _forward(self, loop: scf.For, pairs: list[tuple[memref.Load, memref.Store]]) -> None:
        integers, entry = self._integers, Entry(self._integers, loop)
        start, stop = nums(loop.operands[:2])
        at_start = {integers[loop.region.args[0]].highest: integers[start.value]}

        def first_element(load: memref.Load) -> Num:
            indices = [entry.number(integers[at].substitute(at_start)) for at in load.indices]
            return memref.load(load.array, indices)

        firsts = scf.choose(
            start < stop,
            lambda: [first_element(load) for load, _ in pairs],
            lambda: [as_num(0, load.result.type) for load, _ in pairs],
        )
        carried = {}
        for (load, store), first in zip(pairs, firsts, strict=True):
            (carried[load.result],) = carry(loop, first.value)
            loop.region.yielded.append(store.operands[0])
        substitute(loop, carried)


def _regroup(loop: scf.For) -> None:
    waiting = set(loop.region.args[1:])
    for op in loop.region.ops:
        if not waiting.isdisjoint(op.uses()):
            waiting.update(op.results)
    ops, loop.region.ops = loop.region.ops, []
    inside = set(ops)
    with building(loop.region) as cursor:
        for op in ops:
            cursor.location = op.location
            picks_lesser = _picks_lesser(op)
            terms = [] if picks_lesser is None else _terms(op.result, picks_lesser, inside)
            if 2 < len(terms) <= _MOST_TERMS and waiting.intersection(terms[:-1]):
                *rest, last = nums(sorted(terms, key=waiting.__contains__))
                others = reduce(smaller if picks_lesser else larger, rest)
                test = others < last if picks_lesser else others > last
                op.operands = [test.value, others.value, last.value]
            insert(op)


def _picks_lesser(op: Op | None) -> bool | None:
    """None unless it picks the lesser or the greater of two integers."""
    if not op or op.name != "arith.select" or op.result.element.kind not in "iu":
        return None
    test, picked = op.operands[0].op, op.operands[1:]
    if not test or test.name not in _PICKS_LESSER or test.operands not in (picked, picked[::-1]):
        return None
    return _PICKS_LESSER[test.name] == (test.operands == picked)


def _terms(value: Value, picks_lesser: bool, inside: set[Op]) -> list[Value]:
    terms: list[Value] = []
    pending = [value]
    while pending and len(terms) <= _MOST_TERMS:
        term = pending.pop()
        if term.op and term.op in inside and _picks_lesser(term.op) is picks_lesser:
            pending += term.op.operands[:0:-1]
        else:
            terms.append(term)
    return terms
