"""Which arrays may share memory. It serves `memref` values before `sequence`, and buffers after.

An array is a view of a *base*. A base is either a *root* (a parameter, an output, a constant or an
allocation), or a *reference*: what a branch or a loop passes on. Distinct roots never overlap,
except for an output and the parameters in its `in_place`. A `seq.reshape` is a base too, since it
has indices of its own, but it lies in its operand's memory.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kernelkiln.dialects import hlo, memref, scf, seq
from kernelkiln.ir.core import Op, Region, Value
from kernelkiln.ir.types import MemRef

VIEWS = (hlo.View, hlo.Addresses, hlo.Reshape, memref.View, seq.View, seq.Addresses)
STRUCTURED = (scf.If, scf.For, scf.While)


def base_of(value: Value) -> Value:
    while isinstance(value.op, VIEWS):
        value = value.op.operands[0]
    return value


def memory_of(value: Value) -> Value:
    """The root or the reference that it lies in."""
    while isinstance(value.op, (*VIEWS, seq.Reshape)):
        value = value.op.operands[0]
    return value


def arrays_in(values: Iterable[Value]) -> list[Value]:
    return [value for value in values if isinstance(value.type, MemRef)]


def carried_in(op: Op, values: Sequence[Value]) -> list[Value]:
    """Of a loop's operands or its regions' arguments, all but the bounds and the counter."""
    return list(values[len(values) - len(op.results) :])


@dataclass(frozen=True)
class _Reference:
    defined_by: Op | Region
    sources: tuple[Value, Value]
    """The bases that the two branches give, or a loop's first one and its next."""


class Aliases:
    """A snapshot of a region, usually a function's. What comes from outside it counts as a root."""

    def __init__(self, region: Region) -> None:
        self._order: dict[Value, int] = {}
        self._references: dict[Value, _Reference] = {}
        self._roots: dict[Value, frozenset[Value]] = {}
        self._visit(region)

    def is_reference(self, array: Value) -> bool:
        return memory_of(array) in self._references

    def roots(self, array: Value) -> frozenset[Value]:
        """All that it may be a view of. An allocation in a loop stands for that of every turn."""
        base = memory_of(array)
        if base not in self._roots:
            seen, pending = {base}, [base]
            while pending:
                if reference := self._references.get(pending.pop()):
                    pending += set(reference.sources) - seen
                    seen.update(reference.sources)
            self._roots[base] = frozenset(each for each in seen if each not in self._references)
        return self._roots[base]

    def may_alias(self, first: Value, second: Value) -> bool:
        """Whether they may be views of one root, at a moment when both are defined.

        What one loop carries is compared turn by turn, so arrays that are swapped stay distinct.
        """
        pending, seen = [(memory_of(first), memory_of(second))], set()
        while pending:
            older, newer = sorted(pending.pop(), key=lambda base: self._order.get(base, -1))
            if older is newer:
                return True
            # A root is new memory, which nothing that was defined before it can name.
            if (older, newer) in seen or not (reference := self._references.get(newer)):
                continue
            seen.add((older, newer))
            sibling = self._references.get(older)
            if sibling and sibling.defined_by is reference.defined_by:
                pending += zip(sibling.sources, reference.sources, strict=True)
            else:
                pending += ((older, source) for source in reference.sources)
        return False

    def _visit(self, region: Region) -> None:
        self._number(region.args)
        for op in region.ops:
            for inner in op.regions if isinstance(op, (*STRUCTURED, scf.Parallel)) else ():
                self._visit(inner)
            if isinstance(op, STRUCTURED):
                self._note_references(op)
            self._number(op.results)

    def _number(self, values: list[Value]) -> None:
        for value in arrays_in(values):
            self._order[value] = len(self._order)

    def _note_references(self, op: Op) -> None:
        groups: list[tuple[Op | Region, list[Value]]] = [(op, op.results)]
        if isinstance(op, scf.If):
            firsts = op.regions[0].yielded
        else:
            firsts = carried_in(op, op.operands)
            groups += [(region, carried_in(op, region.args)) for region in op.regions]
        for owner, values in groups:
            for value, first, second in zip(values, firsts, op.regions[-1].yielded, strict=True):
                if isinstance(value.type, MemRef):
                    sources = memory_of(first), memory_of(second)
                    self._references[value] = _Reference(owner, sources)
