"""Move the body of each launch into a kernel, whose parameters are the host values that it uses.

    gpu.launch %blocks {kernel = "strided"} { <uses %data and %count> }
becomes
    gpu.launch_func %blocks, %threads, %data, %count {kernel = @axpy_0_strided}
    gpu.module { func.func @axpy_0_strided(%data, %count) {...} }

Launches with equal bodies, as all matrix products of one type have, share one kernel.

Drivers limit a kernel's parameters to 4 KiB. Values beyond that go through device memory, where
small kernels put them first. Unlike a copy from the host, those can be captured in a graph.
"""

from __future__ import annotations

import re
from typing import Any

from kernelkiln.abi import WORD
from kernelkiln.dialects import arith, builtin, gpu, ptr, seqll
from kernelkiln.dialects.num import Num, i64, nums, values
from kernelkiln.ir.core import Region, SymbolRef, Value, building, insert
from kernelkiln.ir.printer import print_ir
from kernelkiln.ir.rewriter import convert_partially
from kernelkiln.ir.types import BOOL, I32

_MAX_PARAMETERS = 448
"""Each takes a word of the 4 KiB. AMD's hidden parameters need room too."""


def outline_gpu_kernels(module: builtin.Module) -> None:
    kernels = Region()
    names: dict[str, str] = {}
    for function in module.functions:
        # PTX allows only ASCII in names.
        prefix = re.sub(r"[^A-Za-z0-9_]", lambda c: f"_u{ord(c[0]):04x}", function.sym_name)

        def outline(op: gpu.Launch, prefix: str = prefix) -> list[Value]:
            used = list(op.region.free_values())
            if len(_passed(used)) > _MAX_PARAMETERS:
                _pass_through_memory(op, _passed(used)[_MAX_PARAMETERS - 1 :])
            else:
                _outline(op, used, f"{prefix}_{len(kernels.ops)}_{op.kernel}", kernels, names)
            return []

        convert_partially(function, {gpu.Launch: outline})
    if kernels.ops:
        with building(module.region):
            gpu.Module.build((), (), [kernels])


def _passed(used: list[Value]) -> list[Value]:
    return [v for v in used if not isinstance(v.op, arith.Constant)]


def _needs(launch: gpu.Launch) -> dict[str, Any]:
    """What it asks of the registers, where that is not the default."""
    needs = {"keeps_rows": launch.keeps_rows} if launch.keeps_rows else {}
    return needs | (
        {"blocks_together": launch.blocks_together} if launch.blocks_together > 1 else {}
    )


def _outline(
    launch: gpu.Launch, used: list[Value], name: str, kernels: Region, names: dict[str, str]
) -> None:
    """`names` has the name of each kernel so far, by its text."""
    passed = _passed(used)
    arguments = [Num(v).to(I32).value if v.type is BOOL else v for v in passed]
    with building(kernels):
        kernel = builtin.function(
            launch.kernel, [a.type for a in arguments + launch.region.args], threads=launch.threads
        )
    kernel.attrs |= _needs(launch)
    mapping = dict(zip(passed + launch.region.args, kernel.region.args, strict=True))
    with building(kernel.region):
        for value in used:
            if isinstance(value.op, arith.Constant):
                insert(value.op.clone(mapping))
            elif value.type is BOOL:
                mapping[value] = Num(mapping[value]).ne(0).value
        for op in launch.region.body:
            insert(op.clone(mapping))
        builtin.Return.build()
    kernel.sym_name = names.setdefault(print_ir(kernel), name)
    if kernel.sym_name != name:
        kernels.ops.pop()
    blocks, *threads = launch.operands
    sizes = [blocks, *(threads or [i64(launch.threads).value])]
    gpu.LaunchFunc.build(sizes + arguments, kernel=SymbolRef(kernel.sym_name))


def _pass_through_memory(launch: gpu.Launch, stored: list[Value]) -> None:
    """Build launches that have few enough parameters, to be outlined in their turn."""
    memory = seqll.Alloc.call(WORD * len(stored))
    words = ptr.cast(memory, gpu.GLOBAL)
    numbered = list(enumerate(stored))
    for start in range(0, len(stored), _MAX_PARAMETERS - 1):
        with gpu.launch("parameters", 1, 1):
            for position, value in numbered[start : start + _MAX_PARAMETERS - 1]:
                ptr.store(Num(value), words + WORD * position, align=WORD)
    blocks, *used = nums(launch.operands)
    threads = next(iter(used), None)
    with gpu.launch(launch.kernel, blocks, launch.threads, threads_used=threads, **_needs(launch)):
        loaded = values(ptr.word_at(value.type, words, position) for position, value in numbered)
        mapping = dict(zip(stored, loaded, strict=True))
        for op in launch.region.body:
            insert(op.clone(mapping))
    seqll.Dealloc.run(memory)
