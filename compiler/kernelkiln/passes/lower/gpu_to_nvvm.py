"""Lower the GPU kernels for NVIDIA. The conversion is full.

    %thread = gpu.thread_id : i32
becomes
    %thread = llvm.call {callee = "llvm.nvvm.read.ptx.sreg.tid.x"} : i32
"""

from __future__ import annotations

from functools import partial

from kernelkiln.dialects import builtin, gpu, llvm, ptr, vector
from kernelkiln.dialects.num import Num, as_num, nums, values
from kernelkiln.ir.core import Value, types_of
from kernelkiln.ir.types import I32
from kernelkiln.passes.lower.gpu_lowering import Vendor, lower_kernels, words_of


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


def _multiply(op: gpu.MatrixProduct) -> list[Value]:
    core, (a, b, sums) = op.core, op.operands
    operands = [*words_of(a, core.word), *words_of(b, core.word), *words_of(sums, core.total)]
    results = llvm.call_for_struct(core.intrinsic, [core.total] * 4, *operands)
    return [vector.from_elements(results).value]


def _load_matrices(op: gpu.LoadMatrices) -> list[Value]:
    name = f"llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4{'.trans' * op.transposed}.b16.p3"
    return [vector.from_elements(llvm.call_for_struct(name, [I32] * 4, *nums(op.operands))).value]


def _start_group_product(op: gpu.StartGroupProduct) -> list[Value]:
    """One instruction takes a quarter of the slabs' depth."""
    left, right, *sums = nums(op.operands)
    count, factors = len(sums), [name.replace("i", "s") for name in op.factors]
    if sums[0].element is I32:
        types, modifiers = "k32.s32", ""
    else:
        turned = (str(int(not own)) for own in op.along_depth)
        types, modifiers = "k16.f32", f", 1, 1, {', '.join(turned)}"
    text = (
        f"wgmma.mma_async.sync.aligned.m64n{2 * count}{types}.{'.'.join(factors)} "
        f"{{{', '.join(f'${n}' for n in range(count))}}}, ${2 * count}, ${2 * count + 1}, "
        f"1{modifiers};"
    )
    _call("wgmma.fence.sync.aligned")
    results = values(sums)
    for quarter in range(4):
        places = map(partial(_descriptor, quarter), (left, right), op.along_depth)
        results = llvm.Assembly.build(
            results + values(places), types_of(results), text=text
        ).results
    _call("wgmma.commit_group.sync.aligned")
    return results


def _descriptor(quarter: int, slab: Num, along_depth: bool) -> Num:
    """Of rows of 128 swizzled bytes: the distances of their panels, and of their groups of 8."""
    panel, eight_rows = 64 * 128, 8 * 128
    layout = 1 << 62 | eight_rows // 16 << 32 | panel // 16 << 16
    step = (128 if along_depth else panel) // 4
    return ((ptr.as_integer(slab) & 0x3FFFF) >> 4) + (layout + quarter * step // 16)


def _await_group_products(op: gpu.AwaitGroupProducts) -> list[Value]:
    """Not the intrinsic, above which LLVM could move a use of the sums."""
    text = "wgmma.wait_group.sync.aligned 0;"
    return llvm.Assembly.build(op.operands, types_of(op.results), text=text).results


def _call(name: str, *operands: Num) -> list[Value]:
    llvm.call_void(f"llvm.nvvm.{name}", *operands)
    return []


_NVVM = Vendor(
    name="NVVM",
    device="cuda",
    thread_id="llvm.nvvm.read.ptx.sreg.tid.x",
    block_id="llvm.nvvm.read.ptx.sreg.ctaid.x",
    whole_device="device",
    barrier=_barrier,
    shuffle_xor=_shuffle_xor,
    own_patterns={
        ptr.Stack: _stack,
        gpu.MatrixProduct: _multiply,
        gpu.StartGroupProduct: _start_group_product,
        gpu.AwaitGroupProducts: _await_group_products,
        gpu.ShowCopies: lambda op: _call("fence.proxy.async.shared_cta"),
        gpu.LoadMatrices: _load_matrices,
        gpu.CopyAsync: lambda op: _call("cp.async.cg.shared.global.16.s", *nums(op.operands)),
        gpu.CommitCopies: lambda op: _call("cp.async.commit.group"),
        gpu.AwaitCopies: lambda op: _call("cp.async.wait.group", as_num(op.pending, I32)),
    },
)
