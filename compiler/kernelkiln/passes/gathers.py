"""Reads gathers as indices into their tables."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from kernelkiln.dialects import arith, builtin, hlo, matmul, mem, seq
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import Shape
from kernelkiln.passes.joint_dispatch import place_of


@dataclass(frozen=True)
class Term:
    """So many steps along an axis of the table."""

    steps: Value
    axis: int
    stride: Value


@dataclass(frozen=True)
class Place:
    op: mem.Gather
    table: Value
    index: Shape
    """That of its base, in the dispatch's axes."""
    terms: list[Term]
    tests: list[Value]
    """It is valid where all of them hold."""


class Body:
    def __init__(self, op: seq.Dispatch) -> None:
        args = op.region.args
        self.arrays = dict(zip(args[: op.read_count], op.arrays, strict=False))
        self.scalars = dict(zip(args[op.read_count :], op.scalars, strict=True))
        """Both give the host's value for each argument of the body."""

    def place_of(self, op: mem.Gather) -> Place | None:
        """If it has the form that `movement.gather` gives it."""
        valid, base, offset = op.operands
        if base not in self.arrays:
            return None
        addresses, index = place_of(self.arrays[base])
        terms = []
        for term in (own for own in _leaves("arith.add", offset) if arith.constant_of(own) != 0):
            steps, stride = operands_of("arith.mul", term) or (term, term)
            source = self.scalars[stride].op if stride in self.scalars else None
            if not isinstance(source, seq.Stride):
                return None
            terms.append(Term(steps, source.axis, stride))
        if not isinstance(addresses.op, seq.Addresses) or len({t.axis for t in terms}) < len(terms):
            return None
        tests = [own for own in _leaves("arith.and", valid) if not arith.constant_of(own)]
        return Place(op, addresses.op.operands[0], index, terms, tests)


def steps_of(op: mem.Gather) -> tuple[Value, Shape, dict[int, Value]] | None:
    """Before fusion: its table, its base's index, and the steps along some of the table's axes."""
    _, base, offset = op.operands
    if not (isinstance(base.op, hlo.View) and isinstance(base.op.operands[0].op, hlo.Addresses)):
        return None
    (table,), steps = base.op.operands[0].op.operands, {}
    for term in (own for own in _leaves("arith.add", offset) if hlo.splat_number(own) != 0):
        match operands_of("arith.mul", term):
            case [count, Value(op=hlo.Splat(operands=[Value(op=hlo.Stride() as stride)]))] if (
                stride.operands == [table] and stride.axis not in steps
            ):
                steps[stride.axis] = count
            case _:
                return None
    return table, base.op.index, steps


def plain_dispatches(function: builtin.Func) -> set[seq.Dispatch]:
    """Those that are no procedures, and that the host program runs by themselves."""
    owners = (op for op in function.region.walk() if isinstance(op, matmul.OfBuffers | seq.Tiled))
    owned = {op for each in owners for op in each.region.ops}
    return {op for op in function.region.find(seq.Dispatch) if not (op.serial or op in owned)}


def operands_of(name: str, value: Value) -> list[Value]:
    """None at all, unless such an op gives the value."""
    return value.op.operands if value.op and value.op.name == name else []


def _leaves(name: str, value: Value) -> Iterator[Value]:
    pending = [value]
    while pending:
        if inner := operands_of(name, own := pending.pop()):
            pending += reversed(inner)
        else:
            yield own
