"""Turn everything that leaves the compiled code into a call of the runtime.

    %data = seqll.alloc %bytes
becomes, in the program for CUDA,
    %data = ral.dispatch %ctx, %bytes {callee = "ral_alloc___cuda___i64___ptr", device = "cuda",
                                       has_side_effect = true, target = "alloc"}

Each GPU vendor gets its own copy of the GPU program here. The copies of a native program
become plain functions, behind one that chooses by the machine's ISA level.
"""

from __future__ import annotations

import operator
from functools import reduce

from kernelkiln import abi
from kernelkiln.dialects import builtin, gpu, jit, llvm, ptr, ral, scf, seqll
from kernelkiln.dialects.num import as_num, i64, nums, values
from kernelkiln.ir.core import OP_CLASSES, Op, Region, SymbolRef, Value, building, types_of
from kernelkiln.ir.rewriter import Pattern, convert_fully
from kernelkiln.ir.types import BOOL, I64, Pointer, Type
from kernelkiln.passes.loops.native import native_programs
from kernelkiln.targets.cpus import CPU_LEVELS

_LEGAL = ("arith", "func", "llvm.call", "ptr", "ral.dispatch", "scf", "vector")


def lower_to_library_call(module: builtin.Module) -> None:
    kernels = [
        function.sym_name
        for kernels in module.region.find(gpu.Module)[:1]
        for function in kernels.functions
    ]
    _add_choosers(module)
    ops, module.region.ops = module.region.ops, []
    for op in ops:
        if isinstance(op, builtin.Func) and op.native:
            _lower(op, "cpu", kernels, module)
        if not (isinstance(op, builtin.Func) and op.device):
            module.region.ops.append(op)
            continue
        for device in module.targets.gpu_devices if op.device == "gpu" else [op.device]:
            program = op.clone({})
            program.device = device
            _lower(program, device, kernels, module)
            program.attrs["variant"] = op.sym_name
            program.sym_name = f"{op.sym_name}.{device}"
            module.region.ops.append(program)


def _add_choosers(module: builtin.Module) -> None:
    copies: dict[str, list[builtin.Func]] = {}
    for function in native_programs(module):
        copies.setdefault(function.sym_name, []).append(function)
    for name, by_level in copies.items():
        attrs = {key: value for key, value in by_level[0].attrs.items() if key != "level"}
        with building(module.region, by_level[0].location):
            chooser = builtin.Func.build((), (), [Region([ral.CONTEXT])], **attrs)
        with building(chooser.region, chooser.location):
            level = seqll.CpuLevel.call()
            for copy in by_level:
                copy.attrs = {"sym_name": f"{name}.{copy.level}", "level": copy.level}
                copy.native = True
                with scf.when(level.eq(CPU_LEVELS[copy.level].level)):
                    llvm.call_void(copy.sym_name, *nums(chooser.region.args))
            builtin.Return.build()


def _lower(program: builtin.Func, on: str, kernels: list[str], module: builtin.Module) -> None:
    context, numbers = program.region.args[0], {name: n for n, name in enumerate(kernels)}

    def dispatch(target: str, operands: list[Value], results: list[Type]) -> list[Value]:
        function = abi.RUNTIME[target]
        device = on if on in function.devices else "host"
        kinds = [_kind(type_) for type_ in types_of(operands)]
        return ral.Dispatch.build(
            [context, *operands],
            results,
            target=target,
            device=device,
            has_side_effect=function.has_effect,
            callee=abi.mangle(target, device, kinds, _kind(results[0]) if results else "void"),
        ).results

    def launch(op: gpu.LaunchFunc) -> list[Value]:
        blocks, threads, *arguments = nums(op.operands)
        images = ptr.address_of_symbol(abi.gpu_module_symbol(program.device))
        sizes = [i64(numbers[op.kernel.name]), blocks, threads, i64(len(arguments))]
        return dispatch("launch", values([images, *sizes, ptr.words(arguments)]), [])

    def target_has(op: gpu.TargetHas) -> list[Value]:
        answers = [op.feature in own.features for own in module.targets.images(on).values()]
        if len(set(answers)) == 1:
            return [as_num(answers[0], BOOL).value]
        images = ptr.address_of_symbol(abi.gpu_module_symbol(program.device))
        (number,) = nums(dispatch("image_number", [images.value], [I64]))
        having = i64(sum(answer << place for place, answer in enumerate(answers)))
        return [(having >> number & 1).ne(0).value]

    def embed(op: jit.CompileFromStr) -> list[Value]:
        compiled = SymbolRef(f"{program.sym_name}.compiled")
        with building(module.region):
            ptr.Global.build(sym_name=compiled.name, words=(0,), writable=True)
        words = abi.DEFERRED.words(
            format_version=op.format_version, code=op.code, compiled=compiled
        )
        return [ptr.address_of(words).value]

    def call(op: ral.RuntimeOp) -> list[Value]:
        return dispatch(op.target, op.operands, types_of(op.results))

    patterns: dict[type[Op], Pattern] = {
        cls: call for cls in OP_CLASSES.values() if issubclass(cls, ral.RuntimeOp)
    }
    patterns |= {gpu.LaunchFunc: launch, seqll.ComputeOffset: _compute_offset}
    patterns |= {
        gpu.TargetHas: target_has,
        jit.CompileFromStr: embed,
        jit.Execute: lambda op: dispatch("jit_execute", op.operands, []),
    }
    convert_fully(program, patterns, _LEGAL, "to a library call")


def _kind(type_: Type) -> str:
    return "ptr" if isinstance(type_, Pointer) else str(type_)


def _compute_offset(op: seqll.ComputeOffset) -> list[Value]:
    operands = nums(op.operands)
    products = map(operator.mul, operands[::2], operands[1::2])
    return [reduce(operator.add, products, i64(0)).value]
