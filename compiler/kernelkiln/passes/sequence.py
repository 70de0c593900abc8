"""Give every tensor a buffer, and turn each fused region into a dispatch over views of them.

    %y = fuse.region %x {reads = [[$1, $0]], writes = [[$0, $1]]} {...}
    func.return %y
becomes
    %y = seq.output {index = 0}
    %0 = seq.view %x {index = [$1, $0]}
    %1 = seq.view %y {index = [$0, $1]}
    seq.dispatch %0, %1 {access = ["read", "write"]} {...}
    func.return %y

All checks and all outputs come before the first dispatch, so a refused call writes nothing.
"""

from __future__ import annotations

from kernelkiln.dialects import builtin, fuse, hlo, seq, shape
from kernelkiln.ir.core import Value, building
from kernelkiln.ir.rewriter import convert_partially
from kernelkiln.ir.types import MemRef, Tensor


def sequence(module: builtin.Module) -> None:
    for function in module.functions:
        _sequence(function)


def _sequence(function: builtin.Func) -> None:
    region = function.region
    for argument in region.args:
        if isinstance(argument.type, Tensor):
            argument.type = _memref(argument)
    returned = region.yielded
    work = [op for op in region.ops if not isinstance(op, shape.Assert)]
    region.ops = [op for op in region.ops if isinstance(op, shape.Assert)]
    with building(region, function.location):
        outputs = {
            value: seq.Output.build((), [_memref(value)], index=index).result
            for index, value in enumerate(returned)
        }
    region.ops += work

    def dispatch(op: fuse.Fused) -> list[Value]:
        written = [
            outputs.get(value) or seq.AllocHeap.build((), [_memref(value)]).result
            for value in op.results
        ]
        views = [
            seq.View.build([buffer], [MemRef(op.space, buffer.element)], index=index).result
            for buffer, index in zip(op.tensors + written, op.reads + op.writes, strict=True)
        ]
        access = ["position" if isinstance(v.op, seq.Positions) else "read" for v in op.tensors]
        access += ["write"] * len(written)
        seq.Dispatch.build(
            views + op.scalars, (), op.regions, access=tuple(access), reduced=op.reduced
        )
        return written

    convert_partially(
        function,
        {
            fuse.Fused: dispatch,
            hlo.Constant: lambda op: (
                seq.Constant.build((), [_memref(op.result)], **op.attrs).results
            ),
            hlo.Positions: lambda op: seq.Positions.build((), [_memref(op.result)]).results,
        },
    )


def _memref(tensor: Value) -> MemRef:
    return MemRef(tensor.shaped.shape, tensor.element)
