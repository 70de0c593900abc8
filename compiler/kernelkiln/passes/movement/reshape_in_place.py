"""Merge axes in the memory that arrays already have, where a copy would else be made.

    %t = arith.mul %a, %b
    %flat = hlo.update <empty>, %t {index = [$0 * n + $1]}
becomes
    %flat = arith.mul <hlo.reshape %a>, <hlo.reshape %b>

Only an array that turns out not to be contiguous is then copied.
"""

from __future__ import annotations

from functools import partial

from kernelkiln.dialects import builtin, hlo
from kernelkiln.ir.core import Op, Value
from kernelkiln.ir.extent import ONE, identity
from kernelkiln.passes.aliases import base_of
from kernelkiln.passes.fuse.fusion_groups import WORTH_STORING
from kernelkiln.passes.fusion_facts import is_short
from kernelkiln.passes.joins import merged_from
from kernelkiln.passes.movement.flow import Flow, computed_again, rewrite_flows


def reshape_in_place(module: builtin.Module) -> None:
    rewrite_flows(module, hlo.Update, lambda flow: partial(_in_place, flow))


def _in_place(flow: Flow, op: Op) -> list[Value] | None:
    tensor = merged_from(op) if isinstance(op, hlo.Update) else None
    if not (tensor and (formula := flow.formula(tensor))) or op.result in flow.region.yielded:
        return None
    is_private = formula.is_private and flow.users[tensor] == [op]
    if not (is_private or formula.cost <= WORTH_STORING):
        return None
    if not all(_may_be_dense(leaf) and _is_plain(base_of(leaf)) for leaf in formula.leaves):
        return None
    if formula.steps and any(map(_is_stack, formula.leaves)):
        return None
    shape = op.result.shaped.shape
    known = {leaf: hlo.reshape(leaf, shape) for leaf in formula.leaves}
    return [computed_again(tensor, shape, known)]


def _is_plain(tensor: Value) -> bool:
    """It is stored, and not by a product, whose epilogue would make the copy for nothing."""
    return tensor.op is None or isinstance(tensor.op, hlo.Update | hlo.Procedure)


def _is_stack(tensor: Value) -> bool:
    """`split-channels` may yet keep it out of memory."""
    return isinstance(tensor.op, hlo.Update) and any(map(is_short, tensor.shaped.shape))


def _may_be_dense(tensor: Value) -> bool:
    """It is a whole array, or whole rows of one."""
    if not isinstance(view := tensor.op, hlo.View):
        return True
    own, shape = view.operands[0].shaped.shape, tensor.shaped.shape
    first = len(own) - len(shape)
    if first < 0 or any(entry.axes() for entry in view.index[:first]):
        return False
    rest = own[first + 1 :], view.index[first + 1 :]
    has_whole_rows = rest == (shape[1:], identity(shape)[1:])
    return has_whole_rows and view.index[first].axes() == {0} and view.index[first].step(0) == ONE
