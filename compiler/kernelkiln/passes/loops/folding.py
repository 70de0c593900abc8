"""Tidies scalar code once some of its conditions are known: folds, merges and prunes it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from kernelkiln.dialects import arith, scf, seq, shape
from kernelkiln.dialects.num import Num
from kernelkiln.ir.core import Op, Region, Value, insert
from kernelkiln.ir.extent import Variable
from kernelkiln.ir.rewriter import Patterns, convert_partially, merge_duplicates
from kernelkiln.ir.types import BOOL, Scalar
from kernelkiln.passes.aliases import carried_in
from kernelkiln.passes.loops.analysis.nests import static_turns
from kernelkiln.passes.variables import mentioned_by


def tidy(function: Op) -> None:
    patterns: Patterns = {
        arith.Elementwise: _fold,
        scf.If: _fold_branch,
        scf.For: _fold_loop,
        seq.Check: lambda op: [] if arith.constant_of(op.operands[0]) == 0 else None,
    }
    for _ in range(2):
        convert_partially(function, patterns)
        merge_duplicates(function.region)
        _forward_unchanged(function.region, {})
    _Liveness(function.region).prune(function.region)


def carries_scalars(op: Op) -> bool:
    return all(isinstance(result.type, Scalar) for result in op.results)


def carry(loop: Op, first: Value) -> list[Value]:
    """Adds a value to all but the loop's yield, and gives its regions' new arguments."""
    loop.operands.append(first)
    loop.results.append(Value(first.type, loop))
    for region in loop.regions:
        region.args.append(Value(first.type))
    return [region.args[-1] for region in loop.regions]


def take_results(numbers: Sequence[Num], results: Sequence[Value]) -> None:
    """Have the op that has just made `numbers` define `results` instead, which later ops use."""
    for number, result in zip(numbers, results, strict=True):
        owner = result.op = number.value.op
        assert owner
        owner.results[owner.results.index(number.value)] = result


def _fold(op: arith.Elementwise) -> list[Value] | None:
    if not isinstance(op.result.type, Scalar):
        return None
    known, last = list(map(arith.constant_of, op.operands)), op.operands[-1]
    if op.name == "arith.select":
        return _chosen(op.operands[0], op.operands[1], last)
    if all(number is not None for number in known):
        number = _evaluate(op, known)
        return None if number is None else [arith.constant(number, op.result.type)]
    if last.element.kind not in "biu":
        return None
    if op.name == "arith.not" and last.op and last.op.name == "arith.not":
        return last.op.operands
    for number, other in zip(known, reversed(op.operands), strict=True):
        if number is None or len(known) != 2:
            continue
        all_bits = 1 if last.type is BOOL else -1
        match op.name.removeprefix("arith."), int(number):
            case ("add" | "or" | "xor", 0) | ("mul", 1):
                return [other]
            case ("sub" | "shl" | "shr", 0) | ("quotient", 1) if other is not last:
                return [other]
            case ("mul" | "and" | "add_overflows", 0) | ("mul_overflows", 0 | 1):
                return [arith.constant(0, op.result.type)]
            case "and", bits if bits == all_bits:
                return [other]
            case "or", bits if bits == all_bits:
                return [arith.constant(bits, op.result.type)]
    return None


def _evaluate(op: arith.Elementwise, known: list[Any]) -> Any:
    """Only where NumPy and the targets are sure to agree."""
    if op.operands[-1].element.kind not in "biu":
        return None
    if op.definition.result == "stated":
        change = known[0].view if op.name == "arith.bitcast" else known[0].astype
        return None if op.result.element in arith.HALVES else change(op.result.element.dtype)
    return op.definition.evaluate(*known) if op.definition.has_reference else None


def _chosen(condition: Value, if_true: Value, if_false: Value) -> list[Value] | None:
    truth = arith.constant_of(condition)
    if truth is not None or if_true is if_false:
        return [if_true if truth else if_false]
    if if_true.type is BOOL:
        match arith.constant_of(if_true), arith.constant_of(if_false):
            case np.True_, _:
                return [arith.elementwise("arith.or", condition, if_false)]
            case _, np.False_:
                return [arith.elementwise("arith.and", condition, if_true)]
    return None


def _fold_loop(op: scf.For) -> list[Value] | None:
    return op.operands[3:] if static_turns(op) == 0 and carries_scalars(op) else None


def _fold_branch(op: scf.If) -> Sequence[Value] | None:
    truth = arith.constant_of(op.operands[0])
    if not carries_scalars(op):
        return None
    if truth is not None:
        taken = op.regions[not truth]
        for inner in taken.body:
            insert(inner)
        return taken.yielded
    if any(not isinstance(inner, arith.Constant) for each in op.regions for inner in each.body):
        return None
    for region in op.regions:
        for inner in region.body:
            insert(inner)
    arms = zip(*(region.yielded for region in op.regions), strict=True)
    return [arith.elementwise("arith.select", op.operands[0], a, b) for a, b in arms]


def _forward_unchanged(region: Region, same: dict[Value, Value]) -> None:
    """Bypass what both branches yield alike, and what a loop carries but never changes."""
    for op in region.ops:
        op.operands = [same.get(value, value) for value in op.operands]
        if isinstance(op, scf.For | scf.While) and op.results:
            for slot, (first, result) in enumerate(
                zip(carried_in(op, op.operands), op.results, strict=True)
            ):
                own = _arguments(op, slot)
                if isinstance(first.type, Scalar) and op.regions[-1].yielded[slot] in (first, *own):
                    same.update(dict.fromkeys([result, *own], first))
        for inner in () if op.isolated else op.regions:
            _forward_unchanged(inner, same)
        if isinstance(op, scf.If):
            for result, a, b in zip(op.results, *(r.yielded for r in op.regions), strict=True):
                if a is b and isinstance(a.type, Scalar):
                    same[result] = a


def _arguments(loop: Op, slot: int) -> list[Value]:
    return [region.args[slot - len(loop.results)] for region in loop.regions]


class _Liveness:
    """Unlike `remove_dead_ops`, it also finds what is only carried round, and unused variables."""

    def __init__(self, region: Region) -> None:
        self._live: set[Value | Op] = set()
        self._needs: dict[Value | Op, list[Value | Op]] = {}
        self._roots: list[Value | Op] = []
        self._read(region, None, {})
        while self._roots:
            if (each := self._roots.pop()) not in self._live:
                self._live.add(each)
                self._roots += self._needs.get(each, ())

    def _read(self, region: Region, parent: Op | None, outer: dict[Variable, Op]) -> None:
        binds = dict(outer)
        for op in region.ops:
            if isinstance(op, scf.Yield) and isinstance(parent, scf.For | scf.While | scf.If):
                continue
            needs = self._needs[op] = [parent] if parent else []
            needs += (binds[variable] for variable in mentioned_by(op) if variable in binds)
            self._needs.update((result, [op]) for result in op.results)
            if isinstance(op, scf.For | scf.While | scf.If):
                self._read_structured(op)
            else:
                needs += op.operands
                if isinstance(op, shape.Bind):
                    binds[op.variable] = op
                elif not (op.pure or op.only_reads):
                    self._roots.append(op)
            for inner in () if op.isolated else op.regions:
                self._read(inner, op, binds)
            if not carries_scalars(op) and op.regions:
                # Their types may mention variables that are bound only later.
                self._roots += (each for each in region.ops if isinstance(each, shape.Bind))
                self._roots += (e for r in op.regions for e in r.ops if isinstance(e, shape.Bind))

    def _read_structured(self, op: Op) -> None:
        is_loop = not isinstance(op, scf.If)
        self._needs[op] += op.operands[: len(op.operands) - len(op.results) * is_loop]
        if isinstance(op, scf.While):
            self._needs[op] += op.regions[0].yielded
            self._roots.append(op)
        for slot, result in enumerate(op.results):
            needs = self._needs[result]
            needs += (each.yielded[slot] for each in (op.regions[-1:] if is_loop else op.regions))
            if is_loop:
                needs.append(carried_in(op, op.operands)[slot])
                self._needs.update((own, [result]) for own in _arguments(op, slot))
            if not isinstance(result.type, Scalar) or (slot == 0 and op.attrs.get("breaks")):
                self._needs[op].append(result)

    def prune(self, region: Region) -> None:
        region.ops = [op for op in region.body if op in self._live] + region.ops[-1:]
        for op in region.ops:
            if isinstance(op, scf.For | scf.While | scf.If):
                for slot in reversed(range(len(op.results))):
                    if op.results[slot] not in self._live:
                        _drop(op, slot)
            for inner in () if op.isolated else op.regions:
                self.prune(inner)


def _drop(op: Op, slot: int) -> None:
    from_end = slot - len(op.results)
    del op.results[slot]
    for region in op.regions if isinstance(op, scf.If) else op.regions[-1:]:
        del region.yielded[slot]
    if not isinstance(op, scf.If):
        del op.operands[from_end]
        for region in op.regions:
            del region.args[from_end]
