"""Sums of truths and of small integers, which a tile adds up in narrow lanes.

NumPy's sums of them have 64 bits, which would leave a vector few lanes. The runtime cuts long
rows, so a tile's part of such a sum is known to be small.
"""

from __future__ import annotations

import numpy as np

from kernelkiln import abi
from kernelkiln.dialects import fuse
from kernelkiln.ir.types import BOOL, Scalar, integer
from kernelkiln.schedules.sweep_plan import Sweep, SweepPlan


def longest_row(plan: SweepPlan, *, across: bool) -> int:
    """Of any tile."""
    if across:
        return abi.LONGEST_PIECE_ACROSS
    return abi.LONGEST_CACHING_ROW if plan.has_long_rows else abi.LONGEST_PIECE


def counters(sweep: Sweep, length: int, lane_bytes: int = 1) -> dict[fuse.Reduce, Scalar]:
    """None is narrower than the lanes of the other steps, or each term would have to be packed."""
    found = {}
    for op in (op for op in sweep.reductions if op.is_sum and op.result.element.kind in "iu"):
        step = op.operands[0].op
        if step and step.name == "arith.convert" and step.operands[0].element.kind in "biu":
            term = step.operands[0].element
            sizes = (size for size in (2, 4) if lane_bytes <= size < op.result.element.size)
            types = (integer(8 * size, signed=term.kind == "i") for size in sizes)
            if counter := next((own for own in types if _holds(own, term, length)), None):
                found[op] = counter
    return found


def in_type(total: fuse.Reduce, counter: Scalar) -> fuse.Reduce:
    copy = total.clone({})
    for value in (copy.result, *copy.region.args, *copy.region.yielded):
        value.type = counter
    copy.identities = (counter.dtype.type(0),)
    return copy


def _holds(counter: Scalar, term: Scalar, length: int) -> bool:
    room = np.iinfo(counter.dtype)
    low, high = (0, 1) if term is BOOL else (np.iinfo(term.dtype).min, np.iinfo(term.dtype).max)
    return bool(room.min <= low * length and high * length <= room.max)
