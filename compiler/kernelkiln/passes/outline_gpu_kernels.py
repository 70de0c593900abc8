"""Move the body of each launch into a kernel, whose parameters are the host values that it uses.

    gpu.launch %blocks {kernel = "strided"} { <uses %data and %count> }
becomes
    gpu.launch_func %blocks, %data, %count {kernel = @axpy_0_strided}
    gpu.module { func.func @axpy_0_strided(%data, %count) {...} }
"""

from __future__ import annotations

import re

from kernelkiln.dialects import arith, builtin, gpu
from kernelkiln.dialects.num import Num
from kernelkiln.ir.core import Region, SymbolRef, Value, building, insert
from kernelkiln.ir.rewriter import convert_partially
from kernelkiln.ir.types import BOOL, I32


def outline_gpu_kernels(module: builtin.Module) -> None:
    kernels = Region()
    for function in module.functions:
        # PTX allows only ASCII in names.
        prefix = re.sub(r"[^A-Za-z0-9_]", lambda c: f"_u{ord(c[0]):04x}", function.sym_name)

        def outline(op: gpu.Launch, prefix: str = prefix) -> list[Value]:
            name = f"{prefix}_{len(kernels.ops)}_{op.kernel}"
            used = op.region.free_values()
            passed = [value for value in used if not isinstance(value.op, arith.Constant)]
            arguments = [Num(v).to(I32).value if v.type is BOOL else v for v in passed]
            with building(kernels):
                kernel = builtin.function(name, [a.type for a in arguments], threads=op.threads)
            with building(kernel.region):
                _copy_body(op, used, dict(zip(passed, kernel.region.args, strict=True)))
            gpu.LaunchFunc.build(
                op.operands + arguments, kernel=SymbolRef(name), threads=op.threads
            )
            return []

        convert_partially(function, {gpu.Launch: outline})
    if kernels.ops:
        with building(module.region):
            gpu.Module.build((), (), [kernels])


def _copy_body(launch: gpu.Launch, used: list[Value], mapping: dict[Value, Value]) -> None:
    for value in used:
        if isinstance(value.op, arith.Constant):
            insert(value.op.clone(mapping))
        elif value.type is BOOL:
            mapping[value] = Num(mapping[value]).ne(0).value
    for op in launch.region.body:
        insert(op.clone(mapping))
    builtin.Return.build()
