"""A deferred variant as a shared object with no runtime of its own.

It calls its parent library's runtime through that library's table, so the two share one thread pool
and one set of devices. Such an object needs no C compiler, and links in a few milliseconds.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kernelkiln import abi
from kernelkiln.backend import emit, zig
from kernelkiln.backend.llvm import codegen
from kernelkiln.backend.llvm import module as llvm_module
from kernelkiln.backend.llvm.types import symbol
from kernelkiln.diagnostics import CompileError
from kernelkiln.dialects import builtin, ral


def emit_deferred(module: builtin.Module, runtime_symbols: Sequence[str]) -> emit.Emitted:
    """Of a lowered module with one target. Its `object_code` is the whole shared object."""
    entry_points = [function for function in module.functions if function.exported]
    module.region.ops = [op for op in module.region.ops if op not in entry_points]
    host = module.targets.host
    glue = "\n".join([*_attach(module), *_forwarders(module, runtime_symbols)])
    emitted = emit.emit(module)
    emitted.object_code = _link(
        emitted.object_code,
        codegen.compile_to_object(glue, llvm_module.host_triple(host), host.llvm_cpu),
    )
    return emitted


def _attach(module: builtin.Module) -> Iterator[str]:
    """The one export. It takes the table's functions, and gives the program."""
    (device,) = (function.device for function in module.functions if function.device)
    variant = symbol(abi.variant_symbol(module.sym_name))
    yield f"""
        target triple = "{llvm_module.host_triple(module.targets.host)}"
        @functions = internal global ptr null
        {variant} = external hidden global i8
        define ptr @{abi.ATTACH_SYMBOL}(ptr %functions) nounwind {{
          store ptr %functions, ptr @functions
          %field = getelementptr ptr, ptr {variant}, i64 {abi.VARIANT.index("programs")}
          %programs = load ptr, ptr %field
          %slot = getelementptr ptr, ptr %programs, i64 {abi.DEVICES.index(device)}
          %program = load ptr, ptr %slot
          ret ptr %program
        }}"""


def _forwarders(module: builtin.Module, runtime_symbols: Sequence[str]) -> Iterator[str]:
    for callee, call in {op.callee: op for op in module.region.find(ral.Dispatch)}.items():
        if callee not in runtime_symbols:
            raise CompileError(f"the library's runtime is too old to have {callee}")
        function = abi.RUNTIME[call.target]
        kinds = ["ptr", *map(abi.kind_of, function.parameters)]
        parameters = ", ".join(f"{kind} %p{number}" for number, kind in enumerate(kinds))
        result = function.result_kind
        assign, returned = ("", "void") if result == "void" else ("%r = ", f"{result} %r")
        yield f"""
            define hidden {result} {symbol(callee)}({parameters}) nounwind {{
              %functions = load ptr, ptr @functions
              %slot = getelementptr ptr, ptr %functions, i64 {runtime_symbols.index(callee)}
              %function = load ptr, ptr %slot
              {assign}musttail call {result} %function({parameters})
              ret {returned}
            }}"""


def _link(*objects: bytes) -> bytes:
    """`memcpy` and its kin stay undefined, and come from the libc that is already loaded."""
    return zig.link(["ld.lld", "-shared", "-s", "--eh-frame-hdr"], objects)
