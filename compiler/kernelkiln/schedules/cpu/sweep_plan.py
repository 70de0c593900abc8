"""The plan of a dispatch for one ISA level, with its steps in the order that spares registers.

A spec often computes a value long before it needs it. Unrolled, each such value takes four of
sixteen registers.
"""

from __future__ import annotations

from kernelkiln.dialects import arith, seq
from kernelkiln.ir.order import deepest_first, depths_of
from kernelkiln.schedules.features import fold_features
from kernelkiln.schedules.sweep_plan import Sweep, SweepPlan
from kernelkiln.targets.cpus import CpuLevel

_COSTLY, _DEEP, _DEEP_IN_A_REDUCTION = 70, 15, 10


def with_features_of(level: CpuLevel, op: seq.DispatchNest) -> seq.DispatchNest:
    """The dispatch with each `arith.has` folded for this level. The original is not changed."""
    if op.region.find(arith.Has):
        op = op.clone({})
        fold_features(op, level.features)
    return op


def plan_of(op: seq.DispatchNest, layout: seq.Layout) -> SweepPlan:
    plan = SweepPlan.for_layout(op, layout)
    for sweep in plan.sweeps:
        wanted = [*sweep.operands, *(array.value for array in sweep.writes), *sweep.saved]
        wanted += [op.result for op in sweep.carries]
        sweep.steps = deepest_first(sweep.steps, wanted)
    return plan


def is_long_chain(sweep: Sweep) -> bool:
    """Whether latency bounds it, so that LLVM's scheduler must leave its copies interleaved."""
    depth = max(depths_of(sweep.steps).values(), default=0)
    return sweep.cost > _COSTLY or depth > (_DEEP_IN_A_REDUCTION if sweep.reductions else _DEEP)
