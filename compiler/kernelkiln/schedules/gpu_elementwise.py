"""Elementwise work on a GPU: a grid-stride loop, with neighbouring threads along the inner axis."""

from __future__ import annotations

from kernelkiln.abi import Group
from kernelkiln.dialects import gpu, scf, seq
from kernelkiln.ir.types import I64
from kernelkiln.options import Options
from kernelkiln.schedules import gpu_nest
from kernelkiln.schedules.plan import Plan


def schedule(op: seq.DispatchNest, options: Options) -> None:
    plan = Plan.for_layout(op, op.layouts[-1])
    axes = gpu_nest.Axes(op, plan, Group.PARALLEL, options.max_supported_rank)
    threads = gpu_nest.block_size(options)
    blocks = gpu_nest.blocks_for(axes.count, threads)
    with (
        axes.outer_loop(gpu_nest.first_elements(op, plan)) as (_, data),
        gpu.launch("strided", blocks, threads),
    ):
        lanes = gpu_nest.thread_scope(op, plan)
        gpu_nest.read(lanes, plan.outer_reads, data)
        lanes.run(plan.last.before)
        first = gpu.block_id().to(I64) * threads + gpu.thread_id().to(I64)
        with scf.loop(first, axes.count, blocks * threads) as position:
            addresses = axes.at(data, position)
            gpu_nest.read(lanes, plan.last.reads, addresses)
            lanes.run(plan.last.steps)
            gpu_nest.write(lanes, plan.last.writes, addresses)
