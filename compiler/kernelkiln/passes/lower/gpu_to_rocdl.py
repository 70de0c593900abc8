"""Lower the GPU kernels for AMD, once for each wave size. The conversion is full.

    %thread = gpu.thread_id : i32
becomes
    %thread = llvm.call {callee = "llvm.amdgcn.workitem.id.x"} : i32
"""

from __future__ import annotations

from kernelkiln.dialects import builtin, llvm
from kernelkiln.dialects.num import Num, as_num
from kernelkiln.ir.types import I32
from kernelkiln.passes.lower.gpu_lowering import Vendor, lower_kernels


def gpu_to_rocdl(module: builtin.Module) -> None:
    lower_kernels(module, _ROCDL)


def _barrier() -> None:
    # Unlike NVIDIA's, this barrier orders no memory by itself.
    llvm.Fence.build(scope="workgroup", ordering="release")
    llvm.call_void("llvm.amdgcn.s.barrier")
    llvm.Fence.build(scope="workgroup", ordering="acquire")


def _shuffle_xor(value: Num, distance: Num) -> Num:
    every_lane = as_num(-1, I32)
    low = llvm.call("llvm.amdgcn.mbcnt.lo", I32, every_lane, as_num(0, I32))
    lane = llvm.call("llvm.amdgcn.mbcnt.hi", I32, every_lane, low)
    return llvm.call("llvm.amdgcn.ds.bpermute", I32, (lane ^ distance) * 4, value)


_ROCDL = Vendor(
    name="ROCDL",
    device="hip",
    thread_id="llvm.amdgcn.workitem.id.x",
    block_id="llvm.amdgcn.workgroup.id.x",
    barrier=_barrier,
    shuffle_xor=_shuffle_xor,
)
