"""Finds the reductions that look for a position, and use only the order of positions."""

from __future__ import annotations

import numpy as np

from kernelkiln.dialects import fuse
from kernelkiln.ir.core import Value
from kernelkiln.ir.types import I64, Scalar
from kernelkiln.schedules.sweep_plan import Array, Sweep

COSTLIEST_SEARCH = 60
"""A search peels its first iteration. A costlier body would gain too little for that copy."""

_COMPARISONS = {"arith.eq", "arith.ne", "arith.lt", "arith.le", "arith.gt", "arith.ge"}


def searched_positions(sweep: Sweep) -> dict[int, Array]:
    """The sweep's operands, by number, that can be carried as element numbers."""
    if sweep.adds_floats or sweep.cost > COSTLIEST_SEARCH:
        return {}
    rising = {array.value: array for array in sweep.reads if array.rises}
    slots = [(op, slot) for op in sweep.reductions for slot in range(len(op.operands))]
    return {
        number: rising[op.operands[slot]]
        for number, (op, slot) in enumerate(slots)
        if op.operands[slot] in rising and _only_order_matters(op, slot)
    }


def nowhere(element: Scalar) -> int:
    return int(np.iinfo(element.dtype).max)


def positions_in(reduction: fuse.Reduce, slot: int) -> set[Value]:
    """The combiner's values that are one of the two positions that it was given."""
    positions = set(reduction.region.args[slot :: len(reduction.operands)])
    for op in reduction.region.body:
        if op.name == "arith.select" and positions.issuperset(op.operands[1:]):
            positions.add(op.result)
    return positions


def _only_order_matters(reduction: fuse.Reduce, slot: int) -> bool:
    combiner, positions = reduction.region, positions_in(reduction, slot)
    for op in combiner.body:
        uses = [value in positions for value in op.uses()]
        is_allowed = positions.issuperset(op.results) or (op.name in _COMPARISONS and all(uses))
        if any(uses) and not is_allowed:
            return False
    yielded = [n for n, value in enumerate(combiner.yielded) if value in positions]
    return yielded == [slot] and reduction.identities[slot] == nowhere(I64)
