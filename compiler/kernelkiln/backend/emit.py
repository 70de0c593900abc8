"""One lowered variant to its files: GPU images, and a host object that embeds them."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from kernelkiln import abi
from kernelkiln.backend import tools
from kernelkiln.backend.llvm import codegen
from kernelkiln.backend.llvm.module import GPU_DIALECTS, gpu_text, host_text
from kernelkiln.backend.llvm.shares import compile_in_shares
from kernelkiln.dialects import builtin, gpu, ptr, ral
from kernelkiln.ir.core import SymbolRef, building
from kernelkiln.targets.gpus import GPUS, Gpu

_FEWEST_SHARED_LINES, _FEWEST_SHARED_PLAIN_LINES = 12_000, 40_000
"""Of LLVM's text. So many take it about two seconds: with loops of the user's, and without."""


@dataclass
class Emitted:
    object_code: bytes = b""
    files: dict[str, bytes] = field(default_factory=dict)
    """By their paths in the library's folder."""
    resources: dict[str, Any] = field(default_factory=dict)
    """By target, then by GPU kernel."""


def emit(module: builtin.Module) -> Emitted:
    emitted = Emitted()
    images: dict[str, dict[str, bytes]] = defaultdict(dict)
    names: list[str] = []
    for kernels in module.region.find(gpu.Module):
        text = gpu_text(kernels, module.options)
        names = [function.sym_name for function in kernels.functions]
        for target in map(GPUS.__getitem__, kernels.targets):
            emitted.files[f"llvm/{module.sym_name}.{target.name}.ll"] = text.encode()
            build = _nvidia_images if target.device == "cuda" else _amd_images
            images[target.device] |= build(text, target, module.sym_name, emitted)
    multiplies = any(op.target == "gemm" for op in module.region.find(ral.Dispatch))
    with building(module.region):
        for device, by_target in images.items():
            in_order = {name: by_target[name] for name in module.targets.images(device)}
            _embed(device, in_order, names, multiplies)
    emitted.object_code = host_object(module)
    return emitted


def host_object(module: builtin.Module) -> bytes:
    targets, text = module.targets, host_text(module)
    in_order = module.has_long_chains and targets.host.architecture == "x86_64"
    has_loops = any(function.native for function in module.functions)
    compile_ = partial(
        codegen.compile_to_object,
        text,
        targets.triple,
        targets.host.llvm_cpu,
        in_order=in_order,
        has_loops=has_loops,
    )
    fewest = _FEWEST_SHARED_LINES if has_loops else _FEWEST_SHARED_PLAIN_LINES
    if text.count("\n") < fewest or not targets.system.object_format.joins_objects:
        return compile_()
    sizes = {each.sym_name: sum(1 for _ in each.region.walk()) for each in module.functions}
    return compile_in_shares(compile_, sizes, f"{module.sym_name}:")


def _nvidia_images(text: str, target: Gpu, variant: str, emitted: Emitted) -> dict[str, bytes]:
    ptx = codegen.compile_to_assembly(text, GPU_DIALECTS["cuda"].triple, target.processor)
    cubin, emitted.resources[target.name] = tools.assemble_ptx(ptx, target.processor)
    emitted.files[f"ptx/{variant}.{target.name}.ptx"] = ptx.encode()
    images = {target.images[0]: ptx.encode()}
    if not target.ptx_only:
        images[target.name] = emitted.files[f"cubin/{variant}.{target.name}.cubin"] = cubin
    return images


def _amd_images(text: str, target: Gpu, variant: str, emitted: Emitted) -> dict[str, bytes]:
    from kernelkiln.backend import amd  # Slow to import, and most builds have no use for it.

    code = codegen.compile_to_object(text, GPU_DIALECTS["hip"].triple, target.processor)
    hsaco, emitted.resources[target.name] = amd.link(code)
    emitted.files[f"hsaco/{variant}.{target.name}.hsaco"] = hsaco
    return {target.name: hsaco}


def _embed(device: str, images: dict[str, bytes], kernels: list[str], multiplies: bool) -> None:
    listed = (
        abi.IMAGE.words(target=target, data=np.frombuffer(data + b"\0", np.uint8), size=len(data))
        for target, data in images.items()
    )
    name = abi.gpu_module_symbol(device)
    ptr.Global.build(sym_name=f"{name}.loaded", words=(0,), writable=True)
    ptr.Global.build(
        sym_name=name,
        words=abi.GPU_MODULE.words(
            image_count=len(images),
            images=sum(listed, ()),
            kernel_count=len(kernels),
            kernels=tuple(kernels),
            loaded=SymbolRef(f"{name}.loaded"),
            multiplies=multiplies,
        ),
    )
