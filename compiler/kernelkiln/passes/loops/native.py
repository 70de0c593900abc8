"""Which host programs compute on the CPU themselves, and do not only order dispatches."""

from __future__ import annotations

from kernelkiln.dialects import arith, builtin, memref, scf
from kernelkiln.ir.core import Op, Region
from kernelkiln.ir.types import Scalar


def is_native(function: builtin.Func) -> bool:
    return function.device == "cpu" and _computes(function.region)


def native_programs(module: builtin.Module) -> list[builtin.Func]:
    """After `assign-levels`: each copy for an ISA level."""
    return [function for function in module.functions if function.device and function.level]


def _computes(region: Region) -> bool:
    return any(
        _is_scalar_work(op) or (not op.isolated and any(map(_computes, op.regions)))
        for op in region.ops
    )


def _is_scalar_work(op: Op) -> bool:
    if isinstance(op, scf.For | scf.While):
        return any(isinstance(result.type, Scalar) for result in op.results)
    return isinstance(op, memref.Access | arith.Has | scf.Parallel)
