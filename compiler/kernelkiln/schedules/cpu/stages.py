"""Loop fission: cuts a long elementwise body into stages, each a loop over a block of columns.

A processor overlaps iterations only within its out-of-order window, and a long dependency chain
fills that with instructions that wait. Values pass from one stage to a later one on the stack.
"""

from __future__ import annotations

import math
from collections import defaultdict
from itertools import pairwise

from kernelkiln import abi
from kernelkiln.dialects import arith, ptr
from kernelkiln.dialects.num import Num
from kernelkiln.ir.core import Op, Value
from kernelkiln.ir.types import BOOL
from kernelkiln.schedules.cpu.vectors import BULKY, Vectors
from kernelkiln.schedules.sweep_plan import Sweep

BLOCK_ITERATIONS = 8
_STALL = 0.025
"""Instructions lost for each step of a stage, and each step of its longest chain. Measured."""
_LONGEST_STAGE = 64


def split_into_stages(sweep: Sweep, vectors: Vectors) -> list[Sweep]:
    """The stages. Those after the first restore what those before them save."""
    if sweep.has_positions or vectors.copies == 1 or sweep.cost > BULKY or not sweep.steps:
        return [sweep]
    stages = [Sweep(steps=sweep.steps[a:b]) for a, b in pairwise(_cuts(sweep))]
    stages[-1].writes = sweep.writes
    home = {result: stage for stage in stages for op in stage.steps for result in op.results}
    for stage in stages:
        used = [value for op in stage.steps for value in op.uses()]
        needed = dict.fromkeys(used + [array.value for array in stage.writes])
        stage.reads = [array for array in sweep.reads if array.value in needed]
        stage.restored = [value for value in needed if home.get(value, stage) is not stage]
        for value in stage.restored:
            if value not in home[value].saved:
                home[value].saved.append(value)
    return stages


def stage_buffers(stages: list[Sweep], vectors: Vectors) -> dict[Value, Num]:
    """Room for a block of each saved value. A dead value's buffer is reused."""
    last_stage = {value: stage for stage in stages for value in stage.restored}
    free: dict[int, list[Num]] = defaultdict(list)
    buffers: dict[Value, Num] = {}
    for stage in stages:
        for value in stage.saved:
            size = value.element.size * vectors.unrolled_width * BLOCK_ITERATIONS
            spare = free[value.element.size]
            buffers[value] = spare.pop() if spare else ptr.stack(size, align=abi.CACHE_LINE)
        for value in stage.restored:
            if last_stage[value] is stage:
                free[value.element.size].append(buffers[value])
    return buffers


def _cuts(sweep: Sweep) -> list[int]:
    """Where the stages start and end among the steps, so that spills and stalls cost least."""
    steps = sweep.steps
    uses = {op: op.uses() for op in steps}
    last_use = {value: number for number, op in enumerate(steps) for value in uses[op]}
    last_use |= {array.value: len(steps) for array in sweep.writes}
    varying = {array.value for array in sweep.reads} | {r for op in steps for r in op.results}
    best: list[tuple[float, list[int]]] = [(0, [0])] + [(math.inf, [])] * len(steps)
    for start in range(len(steps)):
        depths: dict[Value, int] = {}
        loaded: set[Value] = set()
        for end, op in enumerate(steps[start : start + _LONGEST_STAGE], start + 1):
            loaded.update(value for value in uses[op] if value in varying and value not in depths)
            depth = _latency(op) + max((depths.get(value, 0) for value in uses[op]), default=0)
            depths.update(dict.fromkeys(op.results, depth))
            saved = [value for value in depths if last_use.get(value, 0) >= end]
            stall = _STALL * max(depths.values()) * (end - start)
            waste = best[start][0] + _moves([*loaded, *saved]) + stall
            if waste < best[end][0]:
                best[end] = waste, [*best[start][1], end]
    return best[-1][1]


def _latency(op: Op) -> int:
    """An estimate, in which a multiplication counts as 1."""
    if op.name == "arith.bitcast":
        return 0
    return arith.cost_of(op) if op.regions else min(arith.cost_of(op), 3)


def _moves(values: list[Value]) -> int:
    """The instructions to load or store these values, plus one for the loop. Masks cost more."""
    return 1 + sum(8 if value.element is BOOL else 1 for value in values)
