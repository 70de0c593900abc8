"""Hoists the checks of shapes and scalars, for `sequence` to put before all work.

A check inside a branch or a loop must fail only if the call reaches it. So it is hoisted together
with its condition, if that depends only on shapes and scalar arguments. Under a condition on data
it stays where it is, unless both branches have it.
"""

from __future__ import annotations

from kernelkiln.dialects import arith, hlo, scf, seq, shape
from kernelkiln.dialects.num import Num
from kernelkiln.ir.core import Op, Region, Value, building, insert
from kernelkiln.ir.types import Scalar


def take_checks(body: Region) -> list[Op]:
    known = {argument for argument in body.args if isinstance(argument.type, Scalar)}
    return _take(body, known)


def _take(region: Region, known: set[Value]) -> list[Op]:
    """Remove the checks, and the scalar ops that need only `known` values, and give them."""
    early, ops, region.ops = Region(), region.ops, []
    with building(early) as cursor:
        for op in ops:
            cursor.location = op.location
            is_scalar = isinstance(op, arith.Constant | arith.Elementwise | shape.ExtentOf)
            if isinstance(op, shape.Assert):
                insert(op)
            elif isinstance(op, hlo.Check) and known >= {*op.operands}:
                seq.Check.build(op.operands, **op.attrs)
            elif is_scalar and isinstance(op.result.type, Scalar) and known >= {*op.operands}:
                known.add(insert(op).result)
            else:
                region.ops.append(op)
                if any(inner.find(shape.Failing) for inner in op.regions):
                    _take_from_within(op, known)
    return early.ops


def _take_from_within(op: Op, known: set[Value]) -> None:
    if isinstance(op, scf.While):
        _under(None, op.regions[0], known)  # The condition is tested at least once.
    elif isinstance(op, scf.For) and known >= {*op.operands[:2]}:
        _under(Num(op.operands[0]) < Num(op.operands[1]), op.region, known)
    elif isinstance(op, scf.If) and op.operands[0] in known:
        _under(Num(op.operands[0]), op.regions[0], known)
        _under(~Num(op.operands[0]), op.regions[1], known)
    elif isinstance(op, scf.If):
        first, second = ([o for o in own.ops if isinstance(o, shape.Assert)] for own in op.regions)
        wanted = [check.attrs for check in second]
        for check in first:
            if check.attrs in wanted:
                insert(check.clone({}))


def _under(condition: Num | None, region: Region, known: set[Value]) -> None:
    taken = _take(region, known)
    checks = [op for op in taken if not op.results]
    for op in taken:
        if op.results or condition is None:
            insert(op)
    if condition is not None:
        with scf.when(condition):
            for check in checks:
                insert(check)
