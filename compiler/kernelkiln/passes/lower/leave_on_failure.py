"""Have native code return as soon as its call has failed.

    seqll.check %is_bad, %status, %message
    %data = seqll.alloc %bytes
    ptr.store %x, %data
becomes
    scf.if %is_bad { seqll.check %is_bad, %status, %message; func.leave } {rare = true}
    %data = seqll.alloc %bytes
    scf.if <seqll.has_failed> { func.leave } {rare = true}
    ptr.store %x, %data

After a failure the runtime's functions do nothing, but loads and stores would go on. Checks and
the arithmetic of extents call the runtime only to report. It frees a call's memory at its end.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from kernelkiln.dialects import arith, builtin, gpu, llvm, ptr, ral, scf, seqll
from kernelkiln.dialects.num import Advance, Num, apply, nums
from kernelkiln.ir.core import Op, Region, Value, building, insert

_ARITHMETIC: dict[type[Op], str] = {seqll.ComputeRange: "arith.mul", seqll.AddExtents: "arith.add"}
_NEVER_FAIL = (seqll.Constant, seqll.Dealloc, seqll.HasFailed)


def leave_on_failure(module: builtin.Module) -> None:
    for function in module.functions:
        if function.is_native:
            _guard(function.region, {}, in_loop=False)


@contextmanager
def _leaving_if(condition: Num) -> Iterator[None]:
    with scf.when(condition, rare=True):
        yield
        builtin.Leave.build()


def _guard(region: Region, replaced: dict[Value, Value], *, in_loop: bool) -> None:
    ops, region.ops = region.ops, []
    may_have_failed = has_worked = False
    with building(region) as cursor:
        for op in ops:
            cursor.location = op.location
            op.operands = [replaced.get(value, value) for value in op.operands]
            if may_have_failed and _needs_a_running_call(op):
                # A loop of dispatches or chunks may be long though each is too short to poll.
                _leave_if_failed(polls=in_loop and has_worked)
                may_have_failed = has_worked = False
            if name := _ARITHMETIC.get(type(op)):
                with _leaving_if(apply(f"{name}_overflows", *nums(op.operands))):
                    insert(op)
                replaced[op.result] = apply(name, *nums(op.operands)).value
            elif isinstance(op, seqll.Check | seqll.Assert):
                tested = Num(op.operands[0])
                with _leaving_if(tested.ne(0) if isinstance(op, seqll.Check) else tested < 0):
                    insert(op)
            elif isinstance(op, seqll.Raise):
                insert(op)
                builtin.Leave.build()
            else:
                insert(op)
                for inner in op.regions:
                    _guard(inner, replaced, in_loop=in_loop or not isinstance(op, scf.If))
                if isinstance(op, llvm.Call) or _may_fail(op):
                    may_have_failed = True
                    has_worked |= not isinstance(op, seqll.Alloc)


def _leave_if_failed(*, polls: bool) -> None:
    has_failed = seqll.IsRunning.call(1).eq(0) if polls else seqll.HasFailed.call().ne(0)
    with scf.when(has_failed, rare=True):
        builtin.Leave.build()


def _may_fail(op: Op) -> bool:
    return (
        isinstance(op, ral.RuntimeOp | gpu.LaunchFunc)
        and not op.pure
        and not isinstance(op, _NEVER_FAIL)
    )


def _needs_a_running_call(op: Op) -> bool:
    if isinstance(op, ptr.Store):
        return not _is_on_stack(op.operands[1])
    return bool(op.regions) or isinstance(op, ptr.Load | scf.Yield | llvm.Call)


def _is_on_stack(address: Value) -> bool:
    """At a fixed place there, as the operands of the runtime's functions are."""
    if isinstance(address.op, Advance):
        base, offset = address.op.operands
        return isinstance(base.op, ptr.Stack) and isinstance(offset.op, arith.Constant)
    return isinstance(address.op, ptr.Stack)
