"""A procedure on a GPU: a thread for each point."""

from __future__ import annotations

from kernelkiln.abi import Group
from kernelkiln.dialects import gpu, ptr, scf, seq
from kernelkiln.dialects.num import values
from kernelkiln.ir.core import inline
from kernelkiln.ir.types import I64
from kernelkiln.options import Options
from kernelkiln.schedules.gpu import nest
from kernelkiln.schedules.sweep_plan import SweepPlan

THREADS = 64
"""Points are often few and long, and small blocks spread them over more of the device."""


def schedule(op: seq.DispatchNest, options: Options) -> None:
    plan = SweepPlan.for_layout(op, op.layouts[-1])
    axes = nest.Axes(op, plan, Group.PARALLEL, options.max_supported_rank)
    walk = nest.Walk(axes, I64)
    blocks = nest.blocks_for(walk.count, THREADS)
    with (
        axes.outer_loop(nest.first_elements(op, plan)) as (_, data),
        gpu.launch("serial", blocks, THREADS),
    ):
        first = gpu.block_id().to(I64) * THREADS + gpu.thread_id().to(I64)
        with scf.loop(first, walk.count, blocks * THREADS) as position:
            _, addresses = walk.find(data, position)
            inline(
                op.region, values(ptr.as_integer(addresses[a]) for a in plan.arrays) + op.scalars
            )
