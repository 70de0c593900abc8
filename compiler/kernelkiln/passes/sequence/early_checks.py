"""Hoists the checks of shapes and scalars, for `sequence` to put before all work.

A check inside a branch or a loop must fail only if the call reaches it. So it is hoisted together
with its condition, if that depends only on shapes and scalar arguments. Under a condition on data
it stays where it is, unless both branches have it.

An imperative function must raise what Python would, and keep what it changed until then. So its
checks keep their order, and none passes a write to an argument.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from kernelkiln.dialects import arith, builtin, hlo, scf, seq, shape
from kernelkiln.dialects.num import Num
from kernelkiln.ir.core import Op, Region, Value, building, insert
from kernelkiln.ir.extent import Shape, Variable
from kernelkiln.ir.rewriter import convert_partially
from kernelkiln.ir.types import Scalar
from kernelkiln.passes.aliases import STRUCTURED, Aliases
from kernelkiln.passes.effects import is_imperative, ops_within, written_by
from kernelkiln.passes.variables import mentioned_by, variables_in

_SCALAR_OPS = (arith.Constant, arith.Has, arith.Elementwise, scf.Yield, *STRUCTURED)
_SHAPE_OPS = (shape.ExtentOf, shape.Bind, shape.Failing)


@dataclass
class Early:
    ops: list[Op]
    bound: set[Variable] = field(default_factory=set)
    is_complete: bool = True
    """No check of shapes and scalars had to stay behind."""

    def settles(self, extents: Shape) -> bool:
        """Whether these ops make the shape known and valid."""
        is_valid = self.is_complete or all(extent.never_negative for extent in extents)
        return is_valid and self.bound >= variables_in(extents)


def take_checks(function: builtin.Func) -> Early:
    body = function.region
    known = {argument for argument in body.args if isinstance(argument.type, Scalar)}
    return _take_in_order(function, known) if is_imperative(function) else Early(_take(body, known))


def _take_in_order(function: builtin.Func, known: set[Value]) -> Early:
    def rename(op: hlo.Check) -> list[Value]:
        return seq.Check.build(op.operands, **op.attrs).results

    def blocks(op: Op) -> bool:
        written = {root for array in written_by(op) for root in aliases.roots(array)}
        return _may_fail(ops_within(op)) or not written.isdisjoint(body.args)

    body = function.region
    convert_partially(function, {hlo.Check: lambda op: rename(op) if _is_scalar(op) else None})
    aliases, early, is_blocked = Aliases(body), Early([]), False
    sizes = tuple(extent for result in body.yielded for extent in result.shaped.shape)
    ops, body.ops = body.ops, []
    for op in ops:
        inside = ops_within(op)
        may_fail = _may_fail(inside)
        if early.is_complete and known >= {*op.uses()} and _needs_no_array(inside, early.bound):
            # Asking for the shapes of results should not wait for a loop that they do not need.
            is_loop = any(isinstance(each, scf.For | scf.While) for each in inside)
            is_needless = is_loop and Early([], early.bound, is_complete=False).settles(sizes)
            early.is_complete = not (is_needless or (may_fail and is_blocked))
            if early.is_complete:
                early.ops.append(op)
                known.update(op.results)
                early.bound.update([op.variable] if isinstance(op, shape.Bind) else [])
                continue
        body.ops.append(op)
        # Without an output there is nothing that an early refusal would leave unwritten.
        if may_fail and not is_blocked and ops[-1].operands:
            early.ops += _Leading(known, early.bound, blocks).of(op)
        is_blocked = is_blocked or blocks(op)
    return early


class _Leading:
    """Takes the checks that come first in a branch or a loop, under copies of their conditions."""

    def __init__(
        self, known: set[Value], bound: set[Variable], blocks: Callable[[Op], bool]
    ) -> None:
        self._copies = {value: value for value in known}
        self._bound, self._blocks = bound, blocks

    def of(self, op: Op) -> list[Op]:
        taken = Region()
        with building(taken, op.location):
            self._from_op(op)
        return taken.ops

    def _from_op(self, op: Op) -> None:
        known = [Num(self._copies[v]) for v in op.operands[:2] if v in self._copies]
        if isinstance(op, scf.While):
            self._from_region(op.regions[0])
        elif isinstance(op, scf.For) and len(known) == 2:
            with scf.when(known[0] < known[1]):
                self._from_region(op.region)
        elif isinstance(op, scf.If) and known:
            for condition, region in zip((known[0], ~known[0]), op.regions, strict=True):
                with scf.when(condition):
                    self._from_region(region)
        elif isinstance(op, scf.If):
            for first, second in zip(
                *(filter(self._blocks, r.ops) for r in op.regions), strict=False
            ):
                is_shared = isinstance(first, shape.Assert) and first.attrs == second.attrs
                if not (is_shared and _needs_no_array([first], self._bound)):
                    break
                insert(first.clone({}))

    def _from_region(self, region: Region) -> None:
        for op in region.body:
            is_plain = not (op.regions or isinstance(op, shape.Bind))
            if (
                is_plain
                and self._copies.keys() >= {*op.operands}
                and _needs_no_array([op], self._bound)
            ):
                insert(op.clone(self._copies))
                if isinstance(op, shape.Failing):
                    region.ops.remove(op)
            elif self._blocks(op):
                self._from_op(op)
                if self._blocks(op):
                    return


def _may_fail(ops: list[Op]) -> bool:
    """Or never end."""
    return any(isinstance(op, shape.Failing | scf.While) for op in ops)


def _needs_no_array(ops: list[Op], bound: set[Variable]) -> bool:
    if not all(isinstance(op, _SCALAR_OPS + _SHAPE_OPS) and _is_scalar(op) for op in ops):
        return False
    own = {op.variable for op in ops if isinstance(op, shape.Bind)}
    return all(mentioned_by(op) - own <= bound for op in ops)


def _is_scalar(op: Op) -> bool:
    return all(isinstance(value.type, Scalar) for value in op.operands + op.results)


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
