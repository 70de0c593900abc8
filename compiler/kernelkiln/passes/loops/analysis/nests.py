"""Tells the loops of scalar code from those that order dispatches."""

from __future__ import annotations

from dataclasses import dataclass

from kernelkiln.dialects import arith, builtin, memref, scf, seq, shape
from kernelkiln.ir.core import Op
from kernelkiln.ir.types import Scalar
from kernelkiln.passes.effects import host_ops

_OF_SCALAR_CODE = (
    memref.Access, scf.For, scf.While, scf.If, scf.Yield, seq.AllocHeap, seq.Dealloc, seq.Release,
    shape.Assert, shape.Bind,
)  # fmt: skip


@dataclass(frozen=True)
class Obstacle:
    """Why a loop's turns must run one by one, in a user's words."""

    text: str
    """Each `{}` stands for the source of one of the ops."""
    ops: tuple[Op, ...] = ()


def static_turns(loop: Op) -> int | None:
    bounds = [int(n) for n in map(arith.constant_of, loop.operands[:3]) if n is not None]
    if not isinstance(loop, scf.For) or len(bounds) < 3:
        return None
    return max(0, -((bounds[0] - bounds[1]) // bounds[2]))


def is_loop(op: Op) -> bool:
    return isinstance(op, scf.For | scf.While)


def within(op: Op) -> list[Op]:
    return [inner for region in op.regions for inner in host_ops(region)]


def is_scalar_code(loop: Op, besides: tuple[type[Op], ...] = ()) -> bool:
    """It gives no work to the runtime, such as a dispatch or a matrix product."""
    return all(
        op.pure
        or isinstance(op, _OF_SCALAR_CODE + besides)
        or op.name.startswith("mem.")
        or (isinstance(op, seq.Check) and isinstance(op.operands[0].type, Scalar))
        for op in within(loop)
    )


def looping_programs(module: builtin.Module) -> list[builtin.Func]:
    """The host programs with a loop that computes on scalars, or takes slices."""

    def computes(loop: Op) -> bool:
        carries = any(isinstance(result.type, Scalar) for result in loop.results)
        return carries or any(isinstance(op, memref.Access | shape.Bind) for op in within(loop))

    return [
        function
        for function in module.functions
        if function.device and any(is_loop(op) and computes(op) for op in host_ops(function.region))
    ]
