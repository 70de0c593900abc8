"""An order for ops without effects in which few values wait for their use."""

from __future__ import annotations

from kernelkiln.ir.core import Op, Value


def depths_of(ops: list[Op]) -> dict[Op | None, int]:
    """The length of the longest chain among `ops` that ends in each."""
    depths: dict[Op | None, int] = {}
    for op in ops:
        depths[op] = 1 + max((depths.get(value.op, 0) for value in op.uses()), default=0)
    return depths


def deepest_first(ops: list[Op], wanted: list[Value]) -> list[Op]:
    """Those that `wanted` needs, each just before its first use. An op's longest chain is first."""
    uses, depths = {op: op.uses() for op in ops}, depths_of(ops)

    def sources(values: list[Value]) -> list[Op]:
        """The one to start with is last."""
        found = [value.op for value in reversed(values) if value.op and value.op in uses]
        return sorted(found, key=depths.__getitem__)

    ordered: dict[Op, None] = {}
    waiting = sources(wanted)
    while waiting:
        if missing := [op for op in sources(uses[waiting[-1]]) if op not in ordered]:
            waiting += missing
        else:
            ordered[waiting.pop()] = None
    return list(ordered)
