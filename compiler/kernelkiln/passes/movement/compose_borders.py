"""Roll or pad the arrays that a tensor comes from, so that the tensor itself need not be stored.

    %t = arith.mul %a, %b
    %u = <%t, rolled along axis 0>
    %y = <%u, rolled along axis 1>
becomes
    %y = arith.mul <%a, rolled along both>, <%b, rolled along both>

`cut-at-borders` later turns each of those gathers into views.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from kernelkiln.compose import movement
from kernelkiln.dialects import builtin, hlo, mem
from kernelkiln.dialects.num import Num, select
from kernelkiln.ir.core import Op, Value
from kernelkiln.ir.extent import ZERO, Shape, identity
from kernelkiln.passes.fusion_facts import can_fuse
from kernelkiln.passes.gathers import steps_of
from kernelkiln.passes.movement.flow import Flow, computed_again, rewrite_flows

_MOST_LEAVES = 6
_WORTH_STORING = 24
"""The steps and loads for each element that all the gathers of one tensor may repeat."""
_ROUNDS = 3
"""Each undoes one level of nesting, and arrays have about so many axes."""


def compose_borders(module: builtin.Module) -> None:
    rewrite_flows(module, mem.Gather, lambda flow: partial(_composed, flow), _ROUNDS)


@dataclass(frozen=True)
class _Move:
    """A roll or a pad: for some of the table's axes, where each element comes from."""

    table: Value
    steps: dict[int, Value]
    valid: Value

    @property
    def shape(self) -> Shape:
        return self.valid.shaped.shape

    @property
    def index(self) -> Shape:
        return tuple(ZERO if n in self.steps else at for n, at in enumerate(identity(self.shape)))

    def of(self, table: Value) -> Value:
        steps = {number: Num(own) for number, own in self.steps.items()}
        return movement.gather(
            table, self.shape, self.index, steps, Num(self.valid), has_borders=True
        )


def _move_of(op: Op | None) -> _Move | None:
    if not (isinstance(op, mem.Gather) and op.has_borders and (found := steps_of(op))):
        return None
    table, index, steps = found
    move = _Move(table, steps, op.operands[0])
    is_plain = len(table.shaped.shape) == len(move.shape)
    return (
        move if is_plain and index == hlo.canonical_index(table, move.shape, move.index) else None
    )


def _composed(flow: Flow, op: Op) -> list[Value] | None:
    move = _move_of(op)
    if not (move and move.table.op in flow.free):
        return None
    if inner := _move_of(move.table.op):
        return _in_one(flow, move, inner)
    return _of_leaves(flow, move)


def _in_one(flow: Flow, outer: _Move, inner: _Move) -> list[Value] | None:
    if inner.steps.keys() & outer.steps:
        return None
    tensors = [inner.valid, *inner.steps.values()]
    formulas = [formula for formula in map(flow.formula, tensors) if formula]
    leaves = [leaf for formula in formulas for leaf in formula.leaves]
    if len(formulas) < len(tensors) or not all(_stays(leaf, outer) for leaf in leaves):
        return None
    known = {leaf: _stretched(leaf, outer) for leaf in leaves}
    valid, *steps = (computed_again(own, outer.shape, known) for own in tensors)
    both = outer.steps | dict(zip(inner.steps, steps, strict=True))
    return [_Move(inner.table, both, (Num(outer.valid) & Num(valid)).value).of(inner.table)]


def _of_leaves(flow: Flow, move: _Move) -> list[Value] | None:
    formula, users = flow.formula(move.table), flow.users[move.table]
    if not (formula and formula.steps):
        return None
    moving = [leaf for leaf in formula.leaves if not _stays(leaf, move)]
    if len(moving) > _MOST_LEAVES or not all(flow.is_in_memory(leaf) for leaf in moving):
        return None
    others = [user for user in users if not isinstance(user, hlo.Addresses | hlo.Stride)]
    gathers = sum(
        len(flow.users[base.result])
        for user in users
        if isinstance(user, hlo.Addresses)
        for base in flow.users[user.result]
        if isinstance(base, hlo.View)
    )
    is_only_use = gathers == 1 and formula.is_private and not others
    is_cheap = gathers * (formula.cost + len(moving)) <= _WORTH_STORING
    is_cheap &= all(map(can_fuse, others)) and not any(map(_is_transposed, moving))
    is_cheap &= len(moving) == len(formula.leaves) or all(map(flow.is_in_memory, formula.leaves))
    if not (is_only_use or is_cheap):
        return None
    known = {v: move.of(v) if v in moving else _stretched(v, move) for v in formula.leaves}
    moved = computed_again(move.table, move.shape, known)
    if hlo.splat_number(move.valid):
        return [moved]
    return [select(Num(move.valid), Num(moved), 0).value]


def _stays(tensor: Value, move: _Move) -> bool:
    """Whether it is the same all along the axes that move."""
    return isinstance(tensor.op, hlo.View) and tensor.op.axes().isdisjoint(move.steps)


def _stretched(tensor: Value, move: _Move) -> Value:
    assert isinstance(tensor.op, hlo.View)
    return hlo.view(tensor.op.operands[0], move.shape, tensor.op.index)


def _is_transposed(tensor: Value) -> bool:
    """Each of its gathers would be packed by itself."""
    view, last = tensor.op, len(tensor.shaped.shape) - 1
    return isinstance(view, hlo.View) and any(last in at.axes() for at in view.index[:-1])
