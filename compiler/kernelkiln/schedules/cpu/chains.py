"""How long the steps of a body wait for one another."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from kernelkiln.dialects import arith
from kernelkiln.ir.core import Op, Value
from kernelkiln.schedules.sweep_plan import Sweep

IN_VIEW = 64
"""About how many steps a processor chooses among."""
_CHAINED_SHARE = 0.28


def latency_of(op: Op) -> int:
    """An estimate, in which a multiplication counts as 1."""
    if op.name == "arith.bitcast":
        return 0
    return arith.cost_of(op) if op.regions else min(arith.cost_of(op), 3)


def longest_chain(steps: Sequence[Op], weight: Callable[[Op], int] = latency_of) -> int:
    depths: dict[Value, int] = {}
    for op in steps:
        depth = weight(op) + max((depths.get(value, 0) for value in op.uses()), default=0)
        depths.update(dict.fromkeys(op.results, depth))
    return max(depths.values(), default=0)


def is_mostly_chains(sweep: Sweep) -> bool:
    """Whether one copy of it would leave the processor idle, as polynomials do."""
    starts = range(0, len(sweep.steps), IN_VIEW)
    waiting = sum(longest_chain(sweep.steps[start : start + IN_VIEW]) for start in starts)
    return waiting > _CHAINED_SHARE * sweep.cost
