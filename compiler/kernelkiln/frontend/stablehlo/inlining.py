"""Calls are inlined, so a short text can stand for a vast program. This refuses it beforehand."""

from __future__ import annotations

from collections.abc import Iterator

from kernelkiln import limits
from kernelkiln.diagnostics import CompileError
from kernelkiln.frontend.stablehlo.program import Block, Operation


def combiners_of(op: Operation) -> Iterator[str]:
    """The functions that a custom call names."""
    if isinstance(named := op.attrs.get("called_computations"), tuple):
        yield from (name for name in named if isinstance(name, str))


def check_inlining(functions: dict[str, Operation], kernel: str) -> None:
    # How many ops each function comes to, and how deep they nest. None while it is being walked.
    measured: dict[str, tuple[int, int] | None] = {}

    def of_function(name: str, caller: Operation, depth: int) -> tuple[int, int]:
        if name not in measured:
            measured[name] = None
            measured[name] = of_block(functions[name].blocks[0], depth)
        if (measure := measured[name]) is None:
            raise CompileError(f"@{name} calls itself, which is not supported", caller.location)
        return measure

    def of_block(block: Block, depth: int) -> tuple[int, int]:
        limits.CALL_DEPTH.check(depth, block.operations[0].location)
        count = height = 0
        for op in block.operations:
            names = (op.attrs.get("callee"), op.attrs.get("decomposition"), *combiners_of(op))
            called = (name for name in names if isinstance(name, str) and name in functions)
            inner = [of_function(name, op, depth + 1) for name in called]
            inner += [of_block(region, depth + 1) for region in op.blocks]
            count += 1 + sum(ops for ops, _ in inner)
            height = max([height, *(levels for _, levels in inner)])
            limits.OPS.check(count, op.location)
            limits.CALL_DEPTH.check(depth + height, op.location)
        return count, height + 1

    of_function(kernel, functions[kernel], 1)
