"""Give each reshape a dense buffer: its own if the strides allow, and a temporary if not.

    %flat = seq.reshape %x
becomes
    %is_dense = seq.is_dense %x
    %dense = scf.if %is_dense { scf.yield %x } else {
      %0 = seq.alloc_heap
      seq.dispatch <copies %x to %0>
      scf.yield %0
    }
    %flat = seq.reshape %dense

The temporary of one that is `written` is copied the other way, at the end of the region.
"""

from __future__ import annotations

from kernelkiln.dialects import builtin, scf, seq
from kernelkiln.dialects.num import Num
from kernelkiln.ir.core import Region, Value, building, insert
from kernelkiln.ir.types import BOOL
from kernelkiln.passes.buffers import allocate, clone, copy


def densify_reshapes(module: builtin.Module) -> None:
    for function in module.functions:
        _densify(function.region)


def _densify(region: Region) -> None:
    ops, region.ops = region.ops, []
    owed: list[tuple[Num, Value, Value]] = []
    with building(region) as cursor:
        for op in ops:
            cursor.location = op.location
            for inner in () if op.isolated else op.regions:
                _densify(inner)
            if isinstance(op, seq.Reshape) and not seq.is_known_dense(buffer := op.operands[0]):
                is_dense = Num(seq.IsDense.build([buffer], [BOOL]).result)
                op.operands = [_dense(buffer, is_dense, is_written=op.written)]
                owed += [(is_dense, op.operands[0], buffer)] * op.written
            for is_dense, temporary, destination in owed if op is ops[-1] else ():
                with scf.when(~is_dense):
                    copy(temporary, destination)
            insert(op)


def _dense(buffer: Value, is_dense: Num, *, is_written: bool) -> Value:
    own, other = Region(), Region()
    with building(own):
        scf.Yield.build([buffer])
    with building(other):
        scf.Yield.build([allocate(buffer) if is_written else clone(buffer)])
    return scf.If.build([is_dense.value], [buffer.type], [own, other]).result
