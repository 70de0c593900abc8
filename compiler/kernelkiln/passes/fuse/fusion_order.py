"""Reorders a fused body in which hundreds of values wait for their use, as in a wide tree.

They would all be spilled, and LLVM takes quadratic time to find them places on the stack.
"""

from __future__ import annotations

from kernelkiln.dialects import arith
from kernelkiln.ir.core import Op, Region, Value
from kernelkiln.ir.order import deepest_first

_CROWD = 256


def thin_out(body: Region) -> None:
    if len(body.ops) > _CROWD and (waiting := _most_waiting(body.ops)) > _CROWD:
        *steps, end = body.ops
        reordered = [*deepest_first(steps, end.uses()), end]
        if _most_waiting(reordered) < waiting:
            body.ops = reordered


def _most_waiting(ops: list[Op]) -> int:
    waiting: set[Value] = set()
    most = 0
    for op in reversed(ops):
        waiting.difference_update(op.results)
        waiting.update(v for v in op.uses() if v.op and not isinstance(v.op, arith.Constant))
        most = max(most, len(waiting))
    return most
