"""Loop fission: cuts a long elementwise body into stages, each a loop over a block of columns.

A processor overlaps iterations only within its out-of-order window, and a long dependency chain
fills that with instructions that wait. Values pass from one stage to a later one on the stack.
"""

from __future__ import annotations

import math
from collections import defaultdict
from itertools import pairwise

from kernelkiln import abi
from kernelkiln.dialects import ptr
from kernelkiln.dialects.num import Num
from kernelkiln.ir.core import Value
from kernelkiln.ir.types import BOOL
from kernelkiln.schedules.cpu.chains import IN_VIEW, latency_of
from kernelkiln.schedules.cpu.vectors import BULKY, Vectors
from kernelkiln.schedules.sweep_plan import Sweep

BLOCK_ITERATIONS = 8
_STALL = 0.025
"""Instructions lost for each step of a stage, and each step of its longest chain. Measured."""


def split_into_stages(sweep: Sweep, vectors: Vectors) -> list[Sweep]:
    """The stages. Those after the first restore what those before them save."""
    # A bulky body would have so many loops that LLVM's time grows with their square.
    if sweep.has_positions or not sweep.steps or vectors.copies == 1 or sweep.cost > BULKY:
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
    steps_of = {result: number for number, op in enumerate(steps) for result in op.results}
    varying = {array.value for array in sweep.reads} | steps_of.keys()
    latencies = {op: latency_of(op) for op in steps}
    uses = {op: [value for value in dict.fromkeys(uses[op]) if value in varying] for op in steps}
    best: list[tuple[float, int]] = [(0, 0)] + [(math.inf, 0)] * len(steps)
    for start in range(len(steps)):
        depths: dict[Value, int] = {}
        deepest, moves = 0, 1  # One instruction is the loop's.
        for end, op in enumerate(steps[start : start + IN_VIEW], start + 1):
            depth = 0
            for value in uses[op]:
                if value not in depths:
                    moves += _moves(value)
                elif last_use[value] < end and steps_of.get(value, -1) >= start:
                    moves -= _moves(value)
                depth = max(depth, depths.setdefault(value, 0))
            for result in op.results:
                depths[result] = depth + latencies[op]
                moves += _moves(result) * (result in last_use)
            deepest = max(deepest, depth + latencies[op])
            waste = best[start][0] + moves + _STALL * deepest * (end - start)
            if waste < best[end][0]:
                best[end] = waste, start
    cuts = [len(steps)]
    while cuts[0]:
        cuts.insert(0, best[cuts[0]][1])
    return cuts


def _moves(value: Value) -> int:
    """The instructions to load or store it."""
    return 8 if value.element is BOOL else 1
