"""Lower the GPU kernels for NVIDIA. The conversion is full.

    %thread = gpu.thread_id : i32
becomes
    %thread = llvm.call {callee = "llvm.nvvm.read.ptx.sreg.tid.x"} : i32
"""

from __future__ import annotations

from kernelkiln.dialects import builtin, gpu, llvm, ptr
from kernelkiln.dialects.num import Num, as_num
from kernelkiln.ir.core import Value
from kernelkiln.ir.types import I32
from kernelkiln.passes.lower.gpu_lowering import Vendor, lower_kernels


def gpu_to_nvvm(module: builtin.Module) -> None:
    lower_kernels(module, _NVVM)


def _barrier() -> None:
    llvm.call_void("llvm.nvvm.barrier.cta.sync.aligned.all", as_num(0, I32))


def _shuffle_xor(value: Num, distance: Num) -> Num:
    every_lane, last_lane = as_num(-1, I32), as_num(31, I32)
    return llvm.call("llvm.nvvm.shfl.sync.bfly.i32", I32, every_lane, value, distance, last_lane)


def _stack(op: ptr.Stack) -> list[Value] | None:
    """LLVM's passes for NVPTX expect a generic `alloca`, and may abort on any other."""
    if op.result.type != gpu.PRIVATE:
        return None
    return [ptr.cast(ptr.stack(op.bytes), gpu.PRIVATE).value]


_NVVM = Vendor(
    name="NVVM",
    device="cuda",
    thread_id="llvm.nvvm.read.ptx.sreg.tid.x",
    block_id="llvm.nvvm.read.ptx.sreg.ctaid.x",
    barrier=_barrier,
    shuffle_xor=_shuffle_xor,
    workarounds={ptr.Stack: _stack},
)
