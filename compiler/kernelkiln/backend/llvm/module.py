"""Lowered modules as LLVM IR text: one for the host, and one for each set of GPU kernels."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from kernelkiln.abi import CACHE_LINE
from kernelkiln.backend.llvm.function import RARE_METADATA, UNROLL_METADATA, FunctionEmitter
from kernelkiln.backend.llvm.memory import STREAMING_METADATA
from kernelkiln.backend.llvm.types import symbol, type_name
from kernelkiln.backend.llvm.writer import ModuleWriter
from kernelkiln.dialects import builtin, gpu, ptr
from kernelkiln.options import Options
from kernelkiln.targets.cpus import CPU_LEVELS, CpuLevel
from kernelkiln.targets.gpus import GPUS
from kernelkiln.targets.matrix_cores import MATRIX_CORES


@dataclass(frozen=True)
class GpuDialect:
    triple: str
    calling_convention: str
    block_size: str
    """The attribute that promises a block's size, with {0} in place of the number."""
    intrinsics: frozenset[str]
    metadata: str = ""
    unpromised_threads: int = 0
    """A block this small always has registers enough, and is better off without the promise."""
    blocks_together: str = ""
    """The attribute that limits its registers, so that {0} blocks fit."""


GPU_DIALECTS = {
    "cuda": GpuDialect(
        "nvptx64-nvidia-cuda",
        "ptx_kernel",
        '"nvvm.maxntid"="{0}"',
        frozenset({
            "llvm.nvvm.read.ptx.sreg.tid.x",
            "llvm.nvvm.read.ptx.sreg.ctaid.x",
            "llvm.nvvm.barrier.cta.sync.aligned.all",
            "llvm.nvvm.shfl.sync.bfly.i32",
            "llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.b16.p3",
            "llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.trans.b16.p3",
            "llvm.nvvm.cp.async.cg.shared.global.16.s",
            "llvm.nvvm.cp.async.commit.group",
            "llvm.nvvm.cp.async.wait.group",
            "llvm.nvvm.fence.proxy.async.shared_cta",
            "llvm.nvvm.wgmma.fence.sync.aligned",
            "llvm.nvvm.wgmma.commit_group.sync.aligned",
        }),
        # Given a block's size, ptxas takes up to twice the registers, which halves occupancy.
        unpromised_threads=256,
        blocks_together=' "nvvm.minctasm"="{0}"',
    ),
    "hip": GpuDialect(
        "amdgcn-amd-amdhsa",
        "amdgpu_kernel",
        '"amdgpu-flat-work-group-size"="1,{0}" "uniform-work-group-size"="true"',
        frozenset({
            "llvm.amdgcn.workitem.id.x",
            "llvm.amdgcn.workgroup.id.x",
            "llvm.amdgcn.s.barrier",
            "llvm.amdgcn.mbcnt.lo",
            "llvm.amdgcn.mbcnt.hi",
            "llvm.amdgcn.ds.bpermute",
        }),
        # LLVM's default, version 6, needs ROCm 6.3.
        '!llvm.module.flags = !{!2}\n!2 = !{i32 1, !"amdhsa_code_object_version", i32 500}',
    ),
}  # fmt: skip

_STACK_ALIGNMENT = 16


def host_text(module: builtin.Module) -> str:
    targets = module.targets
    baseline, system = targets.host, targets.system
    tables = [op for op in module.region.ops if isinstance(op, ptr.Global)]
    out = ModuleWriter({op.attrs["sym_name"] for op in [*tables, *module.functions]})
    for table in tables:
        linkage = "hidden" if table.linked else "internal"
        kind = "global" if table.writable else "constant"
        words = out.words(table.words)
        place = f'section "{table.section}", align {CACHE_LINE}' if table.section else "align 8"
        out.definitions.append(f"{symbol(table.sym_name)} = {linkage} {kind} {words}, {place}")
    for function in module.functions:
        level = CPU_LEVELS[function.level] if function.level else baseline
        emitter = FunctionEmitter(out, level.masked_sizes, partial(_may_call, level))
        attributes = f'uwtable "target-cpu"="{level.llvm_cpu}"{system.function_attributes}'
        if function.extension:
            attributes += f' "target-features"="+{function.extension}"'
        if level.architecture == "x86_64":
            # Else LLVM splits 512-bit vectors in two, to spare the clock speed of old Xeons.
            bits = 8 * level.vector_bytes
            attributes += f' "prefer-vector-width"="{bits}" "min-legal-vector-width"="{bits}"'
            attributes += system.object_format.stack_probes
            if function.level and level.vector_bytes > _STACK_ALIGNMENT:
                # Only then does LLVM align its spills. One across two pages can halve the speed.
                attributes += ' "frame-pointer"="all"'
        if function.device in GPU_DIALECTS and not function.has_scalar_code:
            # It only sizes launches, which take far longer. Optimising it is a sixth of a build.
            attributes += " noinline optnone"
        linkage = system.object_format.exported if function.exported else "internal"
        _define(out, emitter, function, linkage, attributes)
    out.definitions.append(UNROLL_METADATA)
    return _whole(targets.triple, out)


def _may_call(level: CpuLevel, name: str) -> bool:
    return not name.startswith("llvm.") or name in (level.pair_dots, level.byte_dots)


def gpu_text(kernels: gpu.Module, options: Options) -> str:
    target = GPUS[kernels.targets[0]]
    dialect = GPU_DIALECTS[target.device]
    cores = (core for core in MATRIX_CORES.values() if core.family in target.cores)
    intrinsics = dialect.intrinsics.union(core.intrinsic for core in cores)
    out = ModuleWriter(set())
    for function in kernels.functions:
        attributes, threads = "convergent", function.attrs["threads"]
        together = function.attrs.get("blocks_together")
        if options.tile_size or together or threads > dialect.unpromised_threads:
            attributes += " " + dialect.block_size.format(threads)
        if together:
            attributes += dialect.blocks_together.format(together)
        if options.enable_ftz:
            attributes += ' "denormal-fp-math-f32"="preserve-sign,preserve-sign"'
        emitter = FunctionEmitter(out, frozenset(), intrinsics.__contains__)
        _define(out, emitter, function, dialect.calling_convention, attributes)
    return _whole(dialect.triple, out, dialect.metadata)


def _define(
    out: ModuleWriter, emitter: FunctionEmitter, function: builtin.Func, prefix: str, suffix: str
) -> None:
    parameters, blocks = emitter.emit(function)
    returned = function.region.yielded
    result = type_name(returned[0].type) if returned else "void"
    signature = f"{result} {symbol(function.sym_name)}({', '.join(map(str, parameters))})"
    out.definitions.append(f"\ndefine {prefix} {signature} nounwind {suffix} {{\n{blocks}\n}}")


def _whole(triple: str, out: ModuleWriter, metadata: str = "") -> str:
    parts = f'target triple = "{triple}"', out.text(), RARE_METADATA, STREAMING_METADATA, metadata
    return "\n".join(parts) + "\n"
