"""Picks one of the platforms that JAX has exported a function for.

Such a function takes a platform's index first, and branches on it wherever their code differs.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from kernelkiln.frontend.stablehlo.program import Block, Operation
from kernelkiln.frontend.stablehlo.registry import HANDLERS

PLATFORM_INDEX = "_platform_index"
_MOST_PLATFORMS = 8


def chosen_platform(functions: dict[str, Operation], name: str, platforms: Sequence[str]) -> int:
    """One that builds, and of those the CPU. Text names no platforms, but LAPACK tells the CPU."""
    body = functions[name].blocks[0]
    indices = [own for own in body.names if body.global_constants.get(own) == PLATFORM_INDEX]
    branches = (
        len(op.blocks)
        for function in functions.values()
        for op in function.blocks[0].walk()
        if op.name == "stablehlo.case"
    )

    def rank(index: int) -> tuple[bool, bool]:
        targets = set(_Walk(functions).custom_calls(body, dict.fromkeys(indices, index)))
        calls_lapack = any(target.startswith("@lapack_") for target in targets)
        is_cpu = platforms[index] == "cpu" if platforms else calls_lapack
        return not targets <= HANDLERS.keys(), not is_cpu

    # An index that is too large takes the last branch, as the last platform does.
    return min(range(len(platforms) or min(max(branches, default=1), _MOST_PLATFORMS)), key=rank)


class _Walk:
    """Follows the integers that are known, by their names, into calls and branches."""

    def __init__(self, functions: dict[str, Operation]) -> None:
        self._functions = functions

    def custom_calls(self, block: Block, known: dict[str, int]) -> Iterator[str]:
        for op in block.operations:
            numbers = [known.get(name) for name in op.operands]
            callee = op.attrs.get("callee")
            if op.name == "stablehlo.custom_call":
                yield f"@{op.attrs.get('call_target_name')}"
            elif isinstance(callee, str) and callee in self._functions:
                body = self._functions[callee].blocks[0]
                yield from self.custom_calls(body, _bound(body.names, numbers))
            elif op.name == "stablehlo.case" and op.blocks and numbers and numbers[0] is not None:
                taken = op.blocks[numbers[0] if 0 <= numbers[0] < len(op.blocks) else -1]
                inner = dict(known)
                yield from self.custom_calls(taken, inner)
                known |= _bound(op.results, [inner.get(name) for name in taken.returned])
            elif op.blocks:
                for region in op.blocks:
                    yield from self.custom_calls(region, dict(known))
            else:
                known |= _bound(op.results, [_folded(op, numbers)])


def _bound(names: Sequence[str], numbers: Sequence[int | None]) -> dict[str, int]:
    return {name: n for name, n in zip(names, numbers, strict=False) if n is not None}


def _folded(op: Operation, numbers: list[int | None]) -> int | None:
    match op.name, numbers, op.attrs.get("value"):
        case "stablehlo.constant", [], np.ndarray(shape=()) as value if value.dtype.kind == "i":
            return int(value)
        case "stablehlo.convert", [number], _:
            return number
        case "stablehlo.clamp", [int(low), int(number), int(high)], _:
            return min(max(number, low), high)
    return None
