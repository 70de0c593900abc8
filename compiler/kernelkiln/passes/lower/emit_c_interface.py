"""Describe the variant to the runtime, and wrap it in its exported entry points.

    func.func @axpy.cpu(%ctx: !ral.context) attributes {argument_types = [f32, memref<...>]}
gains
    ptr.global {sym_name = "kk_variant.axpy", words = [<its signature and programs>]}
    func.func @_mlir_ciface_demo_axpy(%results: !llvm.ptr, %ctx: !llvm.ptr, %a: f32, %x: !llvm.ptr)
    func.func @demo_axpy(%ctx: !llvm.ptr, %a: f32, %x: !llvm.ptr, %out: !llvm.ptr, %batch: i64)

An entry point only lists its arguments in an array. The runtime checks them against the table.
"""

from __future__ import annotations

from typing import Any

from kernelkiln import abi
from kernelkiln.dialects import arith, builtin, gpu, llvm, ptr
from kernelkiln.dialects.num import nums
from kernelkiln.ir.core import SymbolRef, building
from kernelkiln.ir.types import BOOL, I8, I32, I64, PTR, SCALARS, Scalar, Shaped, Type, element_of


def emit_c_interface(module: builtin.Module) -> None:
    programs: dict[str, list[builtin.Func]] = {}
    for function in module.functions:
        if function.device:
            programs.setdefault(function.attrs["variant"], []).append(function)
    for name, by_device in programs.items():
        with building(module.region, by_device[0].location):
            table = abi.variant_symbol(name)
            ptr.Global.build(sym_name=table, words=_variant(name, by_device, module), linked=True)
            attrs = by_device[0].attrs
            types, results = attrs["argument_types"], len(attrs["result_types"])
            if attrs.get("has_flat_entry", True):
                _flat_entry(f"{module.library}_{name}", table, types, results)
            _entry_point(f"_mlir_ciface_{module.library}_{name}", table, types, results)


def _variant(name: str, programs: list[builtin.Func], module: builtin.Module) -> tuple[Any, ...]:
    attrs = programs[0].attrs
    arguments, results = attrs["argument_types"], attrs["result_types"]
    names = attrs.get("parameters") or [f"arg{number}" for number in range(len(arguments))]
    symbols: list[str] = []
    parameters: tuple[Any, ...] = ()
    written = attrs.get("written", ())
    for number, (own, type_) in enumerate(zip(names, arguments, strict=True)):
        parameters += _parameter(own, type_, _extents(type_, symbols), number in written)
    for number, type_ in enumerate(results):
        parameters += _parameter(f"out[{number}]" if len(results) > 1 else "out", type_, ())
    by_device = {program.device: SymbolRef(program.sym_name) for program in programs}
    if "host" in by_device:
        by_device = dict.fromkeys(module.targets.devices, by_device["host"])
    has_images = any(isinstance(op, gpu.Module) for op in module.region.ops)
    with_images = module.targets.gpu_devices if has_images else ()
    modules = {device: SymbolRef(abi.gpu_module_symbol(device)) for device in with_images}
    return abi.VARIANT.words(
        name=name,
        parameter_count=len(arguments),
        result_count=len(results),
        parameters=parameters,
        symbol_count=len(symbols),
        symbols=tuple(symbols),
        programs=tuple(by_device.get(device, 0) for device in abi.DEVICES),
        modules=tuple(modules.get(device, 0) for device in abi.DEVICES),
        written_count=len(written),
        sized_by=_sizing(attrs),
    )


def _sizing(attrs: dict[str, Any]) -> abi.Sizing:
    if attrs.get("data_sized") or not attrs.get("has_flat_entry", True):
        return abi.Sizing.DATA
    results = attrs["result_types"]
    has_variables = any(extent.variables() for result in results for extent in result.shape)
    return abi.Sizing.VALUES if has_variables else abi.Sizing.SHAPES


def _parameter(
    name: str, type_: Type, extents: tuple[int, ...], is_written: bool = False
) -> tuple[Any, ...]:
    passing, rank = abi.Passing.SCALAR, 0
    if isinstance(type_, Shaped):
        passing = abi.Passing.UNRANKED if type_.lead else abi.Passing.RANKED
        rank = len(type_.named_shape)
    number = SCALARS.index(element_of(type_))
    return abi.PARAMETER.words(
        name=name, type=number, passing=passing, rank=rank, extents=extents, is_written=is_written
    )


def _extents(type_: Type, symbols: list[str]) -> tuple[int, ...]:
    """Adds the symbols that appear for the first time."""
    encoded = []
    for extent in type_.named_shape if isinstance(type_, Shaped) else ():
        if extent.static is None and str(extent) not in symbols:
            symbols.append(str(extent))
        encoded.append(-1 - symbols.index(str(extent)) if extent.static is None else extent.static)
    return tuple(encoded)


def _entry_point(symbol: str, table: str, arguments: tuple[Type, ...], count: int) -> None:
    types = [*[PTR] * bool(count), PTR, *map(_in_c, arguments)]
    function = builtin.function(symbol, types, exported=True)
    with building(function.region):
        given = nums(function.region.args)
        results, context, *rest = given if count else [ptr.null(), *given]
        llvm.call_void(
            "kk_call_ciface", ptr.address_of_symbol(table), context, results, ptr.words(rest)
        )
        builtin.Return.build()


def _flat_entry(symbol: str, table: str, arguments: tuple[Type, ...], results: int) -> None:
    symbols: list[str] = []
    for type_ in arguments:
        _extents(type_, symbols)
    has_batch = any(isinstance(type_, Shaped) and type_.lead for type_ in arguments)
    types = [PTR, *map(_in_c, arguments), *[PTR] * results, *[I64] * (has_batch + len(symbols))]
    function = builtin.function(symbol, types, exported=True)
    with building(function.region):
        context, *rest = nums(function.region.args)
        table_address = ptr.address_of_symbol(table)
        status = llvm.call("kk_call_flat", I32, table_address, context, ptr.words(rest))
        builtin.Return.build([status.value])


def _in_c(type_: Type) -> Type:
    if type_ is BOOL:
        return I8  # C promises only the low byte of a bool.
    # Compilers pass halves and complex numbers differently or not at all: they go by address.
    is_by_value = isinstance(type_, Scalar) and type_ not in (*arith.HALVES, *arith.PARTS)
    return type_ if is_by_value else PTR
