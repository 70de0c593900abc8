"""The road that every variant takes, from `hlo` to what the back end emits."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from kernelkiln.dialects.builtin import Module
from kernelkiln.ir.verifier import require_legal, verify
from kernelkiln.passes.defer.cluster_jit import cluster_jit
from kernelkiln.passes.defer.forward_jit import forward_jit
from kernelkiln.passes.defer.pack_jit import pack_jit
from kernelkiln.passes.effects import host_ops
from kernelkiln.passes.expand.expand_math import expand_math
from kernelkiln.passes.expand.narrow_integers import narrow_integers
from kernelkiln.passes.expand.relax_math import relax_math
from kernelkiln.passes.expand.replace_divisions import replace_divisions
from kernelkiln.passes.expand.split_complex import split_complex
from kernelkiln.passes.expand.widen_halves import widen_halves
from kernelkiln.passes.expand.widen_truths import widen_truths
from kernelkiln.passes.fuse.copy_frames import copy_frames
from kernelkiln.passes.fuse.fold_loads import fold_loads
from kernelkiln.passes.fuse.fold_ranges import fold_ranges
from kernelkiln.passes.fuse.fold_scalars import fold_scalars
from kernelkiln.passes.fuse.fuse import fuse_ops
from kernelkiln.passes.fuse.fuse_checks import fuse_checks
from kernelkiln.passes.fuse.narrow_sums import narrow_sums
from kernelkiln.passes.fuse.order_memory import order_memory
from kernelkiln.passes.fuse.reduce_first import reduce_first
from kernelkiln.passes.fuse.scalarize import scalarize
from kernelkiln.passes.fuse.simplify import simplify
from kernelkiln.passes.fuse.split_channels import split_channels
from kernelkiln.passes.fuse.split_reductions import split_reductions
from kernelkiln.passes.fuse.unroll_reductions import unroll_reductions
from kernelkiln.passes.loops.accumulate_products import accumulate_products
from kernelkiln.passes.loops.allocate_on_stack import allocate_on_stack
from kernelkiln.passes.loops.assign_devices import assign_devices
from kernelkiln.passes.loops.assign_levels import assign_levels
from kernelkiln.passes.loops.branch_on_bounds import branch_on_bounds
from kernelkiln.passes.loops.branch_on_indices import branch_on_indices
from kernelkiln.passes.loops.find_dependences import find_dependences
from kernelkiln.passes.loops.hoist_checks import hoist_checks
from kernelkiln.passes.loops.inline_dispatches import inline_dispatches
from kernelkiln.passes.loops.keep_elements import keep_elements
from kernelkiln.passes.loops.lower_accesses import lower_accesses
from kernelkiln.passes.loops.shorten_recurrences import shorten_recurrences
from kernelkiln.passes.loops.simplify_loops import simplify_loops
from kernelkiln.passes.loops.specialize_strides import specialize_strides
from kernelkiln.passes.loops.thread_loops import thread_loops
from kernelkiln.passes.loops.vectorize_loops import vectorize_loops
from kernelkiln.passes.lower.emit_c_interface import emit_c_interface
from kernelkiln.passes.lower.gpu_to_nvvm import gpu_to_nvvm
from kernelkiln.passes.lower.gpu_to_rocdl import gpu_to_rocdl
from kernelkiln.passes.lower.leave_on_failure import leave_on_failure
from kernelkiln.passes.lower.lower_sequencer import lower_sequencer
from kernelkiln.passes.lower.lower_to_library_call import lower_to_library_call
from kernelkiln.passes.lower.outline_parallel import outline_parallel
from kernelkiln.passes.lower.poll_loops import poll_loops
from kernelkiln.passes.movement.compose_borders import compose_borders
from kernelkiln.passes.movement.dissolve_joins import dissolve_joins
from kernelkiln.passes.movement.pick_elements import pick_elements
from kernelkiln.passes.movement.reshape_in_place import reshape_in_place
from kernelkiln.passes.movement.sink_portions import sink_portions
from kernelkiln.passes.movement.stage_windows import stage_windows
from kernelkiln.passes.products.find_attention import find_attention
from kernelkiln.passes.products.narrow_factors import narrow_factors
from kernelkiln.passes.products.narrow_tables import narrow_tables
from kernelkiln.passes.products.pack_weights import pack_weights
from kernelkiln.passes.products.part_devices import part_devices
from kernelkiln.passes.products.propagate_layouts import propagate_layouts
from kernelkiln.passes.products.store_windows import store_windows
from kernelkiln.passes.schedule.guard_launches import guard_launches
from kernelkiln.passes.schedule.launch_scalar_code import launch_scalar_code
from kernelkiln.passes.schedule.legalize_to_cpu import legalize_to_cpu
from kernelkiln.passes.schedule.legalize_to_gpu import legalize_to_gpu
from kernelkiln.passes.schedule.lower_compaction import lower_compaction
from kernelkiln.passes.schedule.lower_memory import lower_memory
from kernelkiln.passes.schedule.outline_gpu_kernels import outline_gpu_kernels
from kernelkiln.passes.schedule.use_gpu_arithmetic import use_gpu_arithmetic
from kernelkiln.passes.sequence.block_steps import block_steps
from kernelkiln.passes.sequence.densify_reshapes import densify_reshapes
from kernelkiln.passes.sequence.feed_products import feed_products
from kernelkiln.passes.sequence.find_recurrences import find_recurrences
from kernelkiln.passes.sequence.fuse_contractions import fuse_contractions
from kernelkiln.passes.sequence.fuse_epilogues import fuse_epilogues
from kernelkiln.passes.sequence.fuse_prologues import fuse_prologues
from kernelkiln.passes.sequence.grow_outputs import grow_outputs
from kernelkiln.passes.sequence.hoist_allocations import hoist_allocations
from kernelkiln.passes.sequence.merge_dispatches import merge_dispatches
from kernelkiln.passes.sequence.plan_buffers import plan_buffers
from kernelkiln.passes.sequence.rearrange_arithmetic import rearrange_arithmetic
from kernelkiln.passes.sequence.sequence import sequence
from kernelkiln.passes.sequence.settle_references import settle_references
from kernelkiln.passes.sequence.strip_loops import strip_loops
from kernelkiln.passes.sequence.strip_temporaries import strip_temporaries
from kernelkiln.passes.sequence.swap_buffers import swap_buffers
from kernelkiln.passes.sequence.tile_attention import tile_attention
from kernelkiln.passes.specialize.cut_at_borders import cut_at_borders
from kernelkiln.passes.specialize.find_lookups import find_lookups
from kernelkiln.passes.specialize.loop_attention import loop_attention
from kernelkiln.passes.specialize.specialize_broadcast import specialize_broadcast
from kernelkiln.passes.specialize.specialize_layout import specialize_layout
from kernelkiln.passes.specialize.specialize_rank import specialize_rank
from kernelkiln.passes.specialize.turn_temporaries import turn_temporaries
from kernelkiln.passes.specialize.unroll_axes import unroll_axes

Pass = Callable[[Module], None]

_JIT = "jit.check_output jit.compile_from_str jit.execute"


@dataclass(frozen=True)
class Stage:
    name: str
    passes: dict[str, Pass]
    legal: str
    """The dialects and ops that may remain after it, besides `arith` and `func`."""


_UNFUSED = (
    "hlo.addresses hlo.check hlo.constant hlo.copy hlo.empty hlo.extract hlo.positions "
    "hlo.procedure hlo.matmul hlo.reshape hlo.stride hlo.view hlo.yield memref "
    "hlo.attention_weights hlo.contract hlo.weight"
)
_SEQUENCED = (
    "fuse.carry fuse.previous fuse.reduce fuse.scan fuse.yield hlo.yield mem memref.load "
    "memref.store ptr.cast scf seq shape"
)
_WITH_LOOPS = f"{_SEQUENCED} ptr.advance"

STAGES = (
    Stage("import", {}, "hlo math mem memref fuse.yield scf shape"),
    # First, so that the text that libraries store is in the dialects that change the least.
    Stage("defer", {
        "cluster-jit": cluster_jit,
        "pack-jit": pack_jit,
        "forward-jit": forward_jit,
    }, f"hlo math mem memref fuse.yield scf shape {_JIT}"),
    # Before fusion, which would store the patches of a convolution and widen narrow weights.
    Stage("products", {
        "propagate-layouts": propagate_layouts,
        "part-devices": part_devices,
        "narrow-factors": narrow_factors,
        "store-windows": store_windows,
        "pack-weights": pack_weights,
        "narrow-tables": narrow_tables,
        "find-attention": find_attention,
    }, f"hlo math mem memref fuse.yield scf shape {_JIT}"),
    Stage("fuse", {
        "scalarize": scalarize,
        "fold-scalars": fold_scalars,
        # Before twins are merged, which could part a gather from its table's addresses.
        "order-memory": order_memory,
        "simplify": simplify,
        "reduce-first": reduce_first,
        "fold-ranges": fold_ranges,
        "stage-windows": stage_windows,
        "compose-borders": compose_borders,
        # Before reductions are split or unrolled, since it makes new ones.
        "dissolve-joins": dissolve_joins,
        "reshape-in-place": reshape_in_place,
        "sink-portions": sink_portions,
        "unroll-reductions": unroll_reductions,
        # Before the checks move, since they count on tables being computed whole.
        "pick-elements": pick_elements,
        # Before a check's reductions are split, and before its indices are taken apart.
        "fuse-checks": fuse_checks,
        "split-reductions": split_reductions,
        "narrow-sums": narrow_sums,
        "split-channels": split_channels,
        "copy-frames": copy_frames,
        "fold-loads": fold_loads,
        "fuse": fuse_ops,
    }, f"fuse {_UNFUSED} math mem scf shape {_JIT}"),
    # After fusion, which weighs whole functions; before the schedules, which copy bodies.
    Stage("expand", {
        "relax-math": relax_math,
        "replace-divisions": replace_divisions,
        "narrow-integers": narrow_integers,
        "split-complex": split_complex,
        "widen-halves": widen_halves,
        "expand-math": expand_math,
        "widen-truths": widen_truths,
    }, f"fuse {_UNFUSED} mem scf shape {_JIT}"),
    Stage("sequence", {
        "sequence": sequence,
        "settle-references": settle_references,
        "merge-dispatches": merge_dispatches,
        # Before buffers are reused: an epilogue writes while the factors are still being read.
        "fuse-epilogues": fuse_epilogues,
        "fuse-contractions": fuse_contractions,
        "tile-attention": tile_attention,
        "fuse-prologues": fuse_prologues,
        "feed-products": feed_products,
        # After those, which leave references alone.
        "densify-reshapes": densify_reshapes,
        # Before strips, which then take a recurrence as any other dispatch.
        "find-recurrences": find_recurrences,
        "strip-temporaries": strip_temporaries,
        "strip-loops": strip_loops,
        "plan-buffers": plan_buffers,
        "grow-outputs": grow_outputs,
        "swap-buffers": swap_buffers,
        "block-steps": block_steps,
        "rearrange-arithmetic": rearrange_arithmetic,
    }, f"{_SEQUENCED} {_JIT}"),
    Stage("loops", {
        "assign-devices": assign_devices,
        "inline-dispatches": inline_dispatches,
        # After the inlining, whose loops need the product by itself.
        "accumulate-products": accumulate_products,
        "simplify-loops": simplify_loops,
        # First, since an index that may wrap, or a sum that may overflow, ties turns together.
        "hoist-checks": hoist_checks,
        "keep-elements": keep_elements,
        "find-dependences": find_dependences,
        "shorten-recurrences": shorten_recurrences,
        "thread-loops": thread_loops,
        # After the threads, each of which needs temporaries of its own.
        "hoist-allocations": hoist_allocations,
    }, f"{_WITH_LOOPS} {_JIT}"),
    # After fusion, so that each region collapses as far as its own arrays allow.
    Stage("specialize", {
        # After the passes on loops, which have nothing to gain from this one.
        "loop-attention": loop_attention,
        "specialize-broadcast": specialize_broadcast,
        "unroll-axes": unroll_axes,
        "cut-at-borders": cut_at_borders,
        # After those two, which show the dispatches that go by columns.
        "turn-temporaries": turn_temporaries,
        # After the unrolling, which gives each channel of a table a gather of its own.
        "find-lookups": find_lookups,
        "specialize-rank": specialize_rank,
        "specialize-layout": specialize_layout,
    }, f"{_WITH_LOOPS} {_JIT}"),
    Stage("schedule", {
        "legalize-to-cpu": legalize_to_cpu,
        "launch-scalar-code": launch_scalar_code,
        "use-gpu-arithmetic": use_gpu_arithmetic,
        "legalize-to-gpu": legalize_to_gpu,
        "guard-launches": guard_launches,
        "outline-gpu-kernels": outline_gpu_kernels,
        # After the kernels are made, so that the copies share them.
        "assign-levels": assign_levels,
        "vectorize-loops": vectorize_loops,
        "branch-on-indices": branch_on_indices,
        "branch-on-bounds": branch_on_bounds,
        "allocate-on-stack": allocate_on_stack,
        "lower-accesses": lower_accesses,
        "specialize-strides": specialize_strides,
        "lower-compaction": lower_compaction,
        "lower-memory": lower_memory,
    }, f"gpu llvm.call llvm.undefined ptr scf seq seqll shape vector {_JIT}"),
    Stage("lower", {
        "lower-sequencer": lower_sequencer,
        "outline-parallel": outline_parallel,
        "leave-on-failure": leave_on_failure,
        "poll-loops": poll_loops,
        "lower-to-library-call": lower_to_library_call,
        "emit-c-interface": emit_c_interface,
        "gpu-to-nvvm": gpu_to_nvvm,
        "gpu-to-rocdl": gpu_to_rocdl,
    }, "gpu.module llvm ptr ral.dispatch scf vector"),
)  # fmt: skip

PASSES = {name: run for stage in STAGES for name, run in stage.passes.items()}


def lower(module: Module, after_pass: Callable[[str], None] = lambda name: None) -> None:
    for function in module.functions:
        for site, op in enumerate(host_ops(function.region), 1):
            op.location = op.location and replace(op.location, site=site)
    for stage in STAGES:
        for name, run in stage.passes.items():
            run(module)
            after_pass(name)
        verify(module)
        require_legal(module, {"arith", "func", *stage.legal.split()}, f"in the {stage.name} stage")
