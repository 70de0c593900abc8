"""Thins out what branches and loops pass on, for `fold-scalars`."""

from __future__ import annotations

from kernelkiln.dialects import arith, hlo, memref, scf
from kernelkiln.ir.core import Op, Region, Value
from kernelkiln.passes.aliases import STRUCTURED, carried_in
from kernelkiln.passes.effects import host_ops


def forward_unchanged(body: Region) -> bool:
    """Replace what a loop never changes, or both branches give. Says whether anything used it."""
    replaced: dict[Value, Value] = {}
    _find_unchanged(body, replaced)
    has_changed = False
    for op in host_ops(body):
        while not replaced.keys().isdisjoint(op.operands):
            op.operands = [replaced.get(value, value) for value in op.operands]
            has_changed = True
    return has_changed


def _find_unchanged(region: Region, replaced: dict[Value, Value]) -> None:
    ops, region.ops = region.ops, []
    for op in ops:
        for inner in op.regions if isinstance(op, STRUCTURED) else ():
            _find_unchanged(inner, replaced)
        if isinstance(op, scf.If):
            for result, first, second in zip(
                op.results, *(own.yielded for own in op.regions), strict=True
            ):
                if first is second:
                    replaced[result] = first
                elif first.op and _are_equal_constants(first, second):
                    region.ops.append(first.op.clone({}))
                    replaced[result] = region.ops[-1].result
        elif isinstance(op, STRUCTURED):
            arguments = [carried_in(op, own.args) for own in op.regions]
            steps = zip(carried_in(op, op.operands), op.regions[-1].yielded, strict=True)
            for number, (first, following) in enumerate(steps):
                same = (first, arguments[-1][number])
                if following in same or _are_equal_constants(first, following):
                    replaced |= {each[number]: first for each in (*arguments, op.results)}
                    if number == 0:
                        op.attrs.pop("breaks", None)
        region.ops.append(op)


def _are_equal_constants(first: Value, second: Value) -> bool:
    a, b = arith.constant_of(first), arith.constant_of(second)
    return a is not None and b is not None and a.tobytes() == b.tobytes()


def drop_unused_results(body: Region) -> None:
    """Remove every op and carried value that no effect depends on, even in a cycle."""
    _prune(body, _Liveness(body).live)


class _Liveness:
    def __init__(self, body: Region) -> None:
        self._needs: dict[Op | Value, list[Op | Value]] = {}
        pending: list[Op | Value] = []
        self._visit(body, None, pending)
        self.live = set(pending)
        while pending:
            for needed in self._needs.get(pending.pop(), ()):
                if needed not in self.live:
                    self.live.add(needed)
                    pending.append(needed)

    def _visit(self, region: Region, parent: Op | None, effects: list[Op | Value]) -> None:
        for op in region.body if parent else region.ops:
            needs = self._needs[op] = [parent] if parent else []
            self._needs |= {result: [op] for result in op.results}
            if not isinstance(op, STRUCTURED):
                needs += op.uses()
                if not (op.pure or op.only_reads or isinstance(op, memref.Of | hlo.Empty)):
                    effects.append(op)
                continue
            self._connect(op)
            if isinstance(op, scf.While):  # It may never end.
                effects.append(op)
            for inner in op.regions:
                self._visit(inner, op, effects)

    def _connect(self, op: Op) -> None:
        if isinstance(op, scf.If):
            self._needs[op] += op.operands
            for number, result in enumerate(op.results):
                self._needs[result] += [region.yielded[number] for region in op.regions]
            return
        self._needs[op] += op.operands[:3] if isinstance(op, scf.For) else op.regions[0].yielded
        self._needs[op] += op.results[:1] if op.attrs.get("breaks") else []
        for number, result in enumerate(op.results):
            self._needs[result] += [
                carried_in(op, op.operands)[number],
                op.regions[-1].yielded[number],
            ]
            self._needs |= {carried_in(op, own.args)[number]: [result] for own in op.regions}


def _prune(region: Region, live: set[Op | Value]) -> None:
    region.ops = [op for op in region.body if op in live] + region.ops[-1:]
    for op in region.ops:
        if not isinstance(op, STRUCTURED):
            continue
        is_kept = [result in live for result in op.results]
        is_branch = isinstance(op, scf.If)
        for inner in op.regions:
            _prune(inner, live)
            if is_branch or inner is op.regions[-1]:
                inner.ops[-1].operands = _thinned(inner.yielded, is_kept)
            if not is_branch:
                inner.args = _thinned(inner.args, is_kept)
        if not is_branch:
            op.operands = _thinned(op.operands, is_kept)
        op.results = _thinned(op.results, is_kept)


def _thinned(values: list[Value], is_kept: list[bool]) -> list[Value]:
    """`is_kept` speaks of the last of the values."""
    flags = [True] * (len(values) - len(is_kept)) + is_kept
    return [value for value, flag in zip(values, flags, strict=True) if flag]
