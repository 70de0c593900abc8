"""Reorders a fused body in which hundreds of values wait for their use, as in a wide tree.

They would all be spilled, and LLVM takes quadratic time to find them places on the stack.
"""

from __future__ import annotations

from kernelkiln.dialects import arith
from kernelkiln.ir.core import Op, Region, Value

_CROWD = 256


def thin_out(body: Region) -> None:
    if len(body.ops) > _CROWD and (waiting := _most_waiting(body.ops)) > _CROWD:
        reordered = _deepest_first(body.ops)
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


def _deepest_first(ops: list[Op]) -> list[Op]:
    """Each op just after its operands. The deepest goes first, so that no other waits for it."""
    depths: dict[Op, int] = {}
    sources: dict[Op, list[Op]] = {}
    for op in ops:
        sources[op] = sorted((v.op for v in op.uses() if v.op), key=depths.__getitem__)
        depths[op] = 1 + depths[sources[op][-1]] if sources[op] else 0
    placed: dict[Op, None] = {}
    pending = ops[-1:]
    while pending:
        if unseen := sources[pending[-1]]:
            pending.append(unseen.pop())
        else:
            placed[pending.pop()] = None
    return list(placed)
