"""Print each deferred region as a module, which holds all that is needed to compile it.

    %callable = jit.compile {...}
becomes
    %callable = jit.compile_from_str {format_version = 1, code = "
      builtin.module @f attributes {options = {...}, targets = [...]} {
        func.func @f(...) attributes {llvm.emit_c_interface = true} {...}
      }"}

Every option is spelt out, since a later release may have other defaults. Source positions are left
out, so that moving a kernel changes neither the library nor its entries in the cache.
"""

from __future__ import annotations

from kernelkiln.dialects import builtin, jit
from kernelkiln.ir.core import Region, Value, building, inline, types_of
from kernelkiln.ir.printer import print_ir
from kernelkiln.ir.rewriter import convert_partially


def pack_jit(module: builtin.Module) -> None:
    for function in module.functions:

        def pack(op: jit.Compile, owner: builtin.Func = function) -> list[Value]:
            code = print_ir(_as_module(op.region, owner, module))
            return jit.CompileFromStr.build(
                (), [jit.CALLABLE], code=code, format_version=jit.FORMAT_VERSION
            ).results

        convert_partially(function, {jit.Compile: pack})


def _as_module(cluster: Region, owner: builtin.Func, parent: builtin.Module) -> builtin.Module:
    name = owner.sym_name
    options = parent.options.undeferred().as_attribute()
    with building(Region()):
        module = builtin.Module.build(
            (), (), [Region()], sym_name=name, options=options, targets=parent.targets.names
        )
    with building(module.region):
        entry = builtin.function(name, types_of(cluster.args), **{"llvm.emit_c_interface": True})
    if "written" in owner.attrs:
        entry.attrs["written"] = owner.attrs["written"]
    with building(entry.region):
        builtin.Return.build(inline(cluster, entry.region.args))
    return module
