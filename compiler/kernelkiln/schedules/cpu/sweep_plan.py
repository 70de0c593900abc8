"""The plan of a dispatch for one ISA level, with its steps in the order that spares registers.

A spec often computes a value long before it needs it. Unrolled, each such value takes four of
sixteen registers.
"""

from __future__ import annotations

from kernelkiln.dialects import arith, scf, seq
from kernelkiln.dialects.num import as_num
from kernelkiln.ir.core import Op, Value, inline
from kernelkiln.ir.order import deepest_first, depths_of
from kernelkiln.ir.rewriter import convert_partially
from kernelkiln.ir.types import BOOL
from kernelkiln.schedules.sweep_plan import Sweep, SweepPlan
from kernelkiln.targets.cpus import CpuLevel

_COSTLY, _DEEP, _DEEP_IN_A_REDUCTION = 70, 15, 10


def with_features_of(level: CpuLevel, op: seq.DispatchNest) -> seq.DispatchNest:
    """The dispatch with each `arith.has` folded for this level. The original is not changed."""
    if op.region.find(arith.Has):
        op = op.clone({})
        fold_features(level, op)
    return op


def fold_features(level: CpuLevel, op: Op) -> None:
    def answer(question: arith.Has) -> list[Value]:
        return [as_num(question.feature in level.features, BOOL).value]

    def chosen(branch: scf.If) -> list[Value] | None:
        decided = arith.constant_of(branch.operands[0])
        return None if decided is None else inline(branch.regions[not decided], [])

    convert_partially(op, {arith.Has: answer, scf.If: chosen})


def plan_of(op: seq.DispatchNest, layout: seq.Layout) -> SweepPlan:
    plan = SweepPlan.for_layout(op, layout)
    for sweep in plan.sweeps:
        wanted = [*sweep.operands, *(array.value for array in sweep.writes), *sweep.saved]
        sweep.steps = deepest_first(sweep.steps, wanted)
    return plan


def is_long_chain(sweep: Sweep) -> bool:
    """Whether latency bounds it, so that LLVM's scheduler must leave its copies interleaved."""
    depth = max(depths_of(sweep.steps).values(), default=0)
    return sweep.cost > _COSTLY or depth > (_DEEP_IN_A_REDUCTION if sweep.reductions else _DEEP)
