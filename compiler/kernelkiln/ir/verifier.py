"""Checks that IR is well formed, and that it holds only the ops that are legal at a stage."""

from __future__ import annotations

from collections.abc import Collection

from kernelkiln.diagnostics import CompileError
from kernelkiln.ir.core import Op, Value


def verify(op: Op) -> None:
    _verify(op, set())


def is_listed(op: Op, names: Collection[str]) -> bool:
    """Whether `names` holds the op's own name, or its dialect's."""
    return op.name in names or op.name.partition(".")[0] in names


def require_legal(root: Op, legal: Collection[str], when: str) -> None:
    for region in root.regions:
        for op in region.walk():
            if not is_listed(op, legal):
                raise CompileError(f"'{op.name}' has no lowering {when}", op.location)


def _verify(op: Op, visible: set[Value]) -> None:
    op.require(visible.issuperset(op.operands), "uses a value that is not defined before it")
    counts = len(op.operands), len(op.results), len(op.regions)
    if counts != op.arity:
        for what, count, wanted in zip(_COUNTED, counts, op.arity, strict=True):
            op.require(wanted in (None, count), f"has {count} {what}, not {wanted}")
    for name in op.required:
        op.require(name in op.attrs, f"needs the attribute '{name}'")
    for region in op.regions:
        inside = set() if op.isolated else visible
        inside.update(region.args)
        for inner in region.ops:
            _verify(inner, inside)
            inside.update(inner.results)
        inside.difference_update(region.args, *(inner.results for inner in region.ops))
        if op.terminator:
            ends = [inner for inner in region.ops if inner.name == op.terminator]
            op.require(ends and ends == region.ops[-1:], f"must end in one '{op.terminator}'")
    try:
        op.verify()
    except (TypeError, ValueError, LookupError, AttributeError) as fault:
        # Text can put any type or attribute anywhere; `verify` methods assume the usual kinds.
        raise CompileError(f"'{op.name}' is malformed: {fault}", op.location) from fault


_COUNTED = ("operands", "results", "regions")
