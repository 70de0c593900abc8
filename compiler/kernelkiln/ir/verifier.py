"""Checks that IR is well formed, and that it holds only the ops that are legal at a stage."""

from __future__ import annotations

from collections.abc import Collection
from functools import lru_cache

from kernelkiln.diagnostics import CompileError
from kernelkiln.ir.core import Op, Value


def verify(op: Op) -> None:
    _verify(op, set())


def is_listed(op: Op, names: Collection[str]) -> bool:
    """Whether `names` holds the op's own name, or its dialect's."""
    return op.name in names or op.name.partition(".")[0] in names


def require_legal(root: Op, legal: Collection[str], when: str) -> None:
    passed = set()
    for region in root.regions:
        for op in region.walk():
            if op.name not in passed:
                op.require(is_listed(op, legal), f"has no lowering {when}")
                passed.add(op.name)


def _verify(op: Op, visible: set[Value]) -> None:
    op.require(visible.issuperset(op.operands), "uses a value that is not defined before it")
    if complaint := _miscount((len(op.operands), len(op.results), len(op.regions)), op.arity):
        op.require(False, complaint)
    for name in op.required:
        if name not in op.attrs:
            op.require(False, f"needs the attribute '{name}'")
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


@lru_cache(maxsize=1024)
def _miscount(counts: tuple[int, ...], arity: tuple[int | None, ...]) -> str | None:
    for what, count, wanted in zip(("operands", "results", "regions"), counts, arity, strict=True):
        if wanted not in (None, count):
            return f"has {count} {what}, not {wanted}"
    return None
