"""Compute single numbers on the host, in a function that has host loops or changes arrays.

    %a = hlo.splat %x : (f64) -> tensor<f64>
    %b = hlo.view %t {index = [3]} : (tensor<8xf64>) -> tensor<f64>
    %c = arith.mul %a, %b : tensor<f64>
    %y = memref.load %c : (tensor<f64>) -> f64
becomes
    %0 = memref.load %t, <3> : (tensor<8xf64>, i64) -> f64
    %y = arith.mul %x, %0 : f64

Each number is computed where its tensor was. A tensor of rank 0 that the host never asks for stays
a tensor, so a device need not be waited for, unless it is an element of an array in memory.
"""

from __future__ import annotations

from functools import partial

from kernelkiln.dialects import arith, builtin, hlo, memref, shape
from kernelkiln.dialects.num import Num
from kernelkiln.ir.core import Op, Value, insert
from kernelkiln.ir.rewriter import convert_partially
from kernelkiln.ir.types import Tensor
from kernelkiln.passes.aliases import base_of
from kernelkiln.passes.effects import host_ops, is_imperative


def scalarize(module: builtin.Module) -> None:
    for function in filter(is_imperative, module.functions):
        function.attrs["imperative"] = True
        wanted = _wanted_on_host(host_ops(function.region))
        convert_partially(
            function,
            {
                arith.Elementwise: partial(_elementwise, wanted),
                hlo.View: partial(_view, wanted),
                hlo.Extract: lambda op: [_number(op.operands[0])],
                hlo.Check: _check,
                memref.Load: lambda op: [_number(op.array)] if _is_splat(op.array) else None,
            },
        )


def on_scalars(op: Op, operands: list[Value]) -> Value:
    """Build an elementwise op for one element."""
    types = [op.result.element]
    return insert(type(op)(op.name, operands, types, dict(op.attrs), (), op.location)).result


def _wanted_on_host(ops: list[Op]) -> set[Value]:
    wanted: set[Value] = set()
    for op in reversed(ops):
        if isinstance(op, memref.Load | hlo.Extract) and _has_rank_0(op.operands[0]):
            wanted.add(op.operands[0])
        elif isinstance(op, arith.Elementwise | hlo.View) and op.result in wanted:
            wanted.update(filter(_has_rank_0, op.operands))
    return wanted


def _elementwise(wanted: set[Value], op: arith.Elementwise) -> list[Value] | None:
    if op.result not in wanted and not all(map(_is_splat, op.operands)):
        return None
    return [hlo.splat(on_scalars(op, list(map(_number, op.operands))), op.result.shaped.shape)]


def _view(wanted: set[Value], op: hlo.View) -> list[Value] | None:
    (source,) = op.operands
    if _is_splat(source):
        return [hlo.splat(_number(source), op.result.shaped.shape)]
    is_stored = _has_rank_0(op.result) and isinstance(base_of(source).op, memref.Read)
    if source.shaped.lead or not (is_stored or op.result in wanted):
        return None
    indices = [Num(shape.extent_value(entry)) for entry in op.index]
    return [hlo.splat(memref.load(source, indices).value, ())]


def _check(op: hlo.Check) -> list[Value] | None:
    if not _is_splat(op.operands[0]):
        return None
    return hlo.Check.build([_number(op.operands[0]), *op.operands[1:]], **op.attrs).results


def _number(tensor: Value) -> Value:
    """What fills a splat, or a tensor of rank 0."""
    if isinstance(tensor.op, hlo.Splat):
        return tensor.op.operands[0]
    return memref.load(tensor, ()).value


def _is_splat(value: Value) -> bool:
    return isinstance(value.op, hlo.Splat)


def _has_rank_0(value: Value) -> bool:
    return isinstance(value.type, Tensor) and not value.type.shape
