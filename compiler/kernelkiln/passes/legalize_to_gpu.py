"""Turn each dispatch of the GPU program into launches, and the host code that sizes them.

    seq.dispatch_nest %nest {...}
becomes
    %count = seqll.nest_count %nest, ...
    %blocks = <enough for %count>
    gpu.launch %blocks {threads = 256} {
      <a loop over this thread's elements>
    }
"""

from __future__ import annotations

from kernelkiln.dialects import builtin, matmul, seq
from kernelkiln.ir.core import Value, insert
from kernelkiln.ir.rewriter import convert_partially, remove_dead_ops
from kernelkiln.schedules import gpu_elementwise, gpu_matmul, gpu_reduce, gpu_serial


def legalize_to_gpu(module: builtin.Module) -> None:
    options = module.options

    def launch(op: seq.DispatchNest) -> list[Value]:
        pattern = gpu_serial if op.serial else gpu_reduce if op.has_rows else gpu_elementwise
        pattern.schedule(op, options)
        return []

    def multiply(op: matmul.OfNest) -> list[Value]:
        gpu_matmul.schedule(op)
        for epilogue in op.region.body:
            insert(epilogue)
        return []

    for function in module.functions:
        if function.device == "gpu":
            convert_partially(function, {seq.DispatchNest: launch, matmul.OfNest: multiply})
            remove_dead_ops(function.region)
