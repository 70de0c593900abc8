"""Compute a tensor inside the loop that takes it in portions, so that it is never stored whole.

    %keys = arith.mul %a, %b
    scf.for ... { %portion = hlo.view %keys {index = [$0 + $start], is_portion = true} }
becomes
    scf.for ... { %portion = arith.mul <that view of %a>, <that view of %b> }
"""

from __future__ import annotations

from collections import Counter

from kernelkiln.dialects import arith, builtin, hlo, mem
from kernelkiln.ir.core import Value
from kernelkiln.ir.rewriter import convert_partially
from kernelkiln.passes.fuse.simplify import simplify
from kernelkiln.passes.movement.flow import computed_again, flows

_WORTH_STORING = 16
"""The cost above which a tensor that others use too is not computed again, for all its portions."""


def sink_portions(module: builtin.Module) -> None:
    portions = {op for op in module.region.find(hlo.View) if op.is_portion}
    if not portions:
        return
    counts = Counter(op.operands[0] for op in portions)
    owners = {op: flow for flow in flows(module, arith.Elementwise) for op in flow.free}

    def sunk(op: hlo.View) -> list[Value] | None:
        whole, shape = op.operands[0], op.result.shaped.shape
        flow = owners.get(whole.op) if op in portions and whole.op else None
        if not (flow and (formula := flow.formula(whole, (arith.Elementwise, mem.Gather)))):
            return None
        is_private = formula.is_private and len(flow.users[whole]) == 1
        is_stored = whole in flow.region.yielded
        is_cheap = formula.cost * counts[whole] <= _WORTH_STORING
        if not formula.steps or is_stored or not (is_private or is_cheap):
            return None
        known = {leaf: hlo.view(leaf, shape, op.index) for leaf in formula.leaves}
        return [computed_again(whole, shape, known)]

    convert_partially(module, {hlo.View: sunk})
    simplify(module)
