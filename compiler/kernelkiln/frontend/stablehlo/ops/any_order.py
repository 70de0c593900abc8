"""Which combiners may meet their operands in any order. StableHLO asks only for associativity."""

from __future__ import annotations

from collections.abc import Sequence

from kernelkiln.compose.procedures import Combine
from kernelkiln.dialects import arith, hlo
from kernelkiln.ir.core import Region, Value, building
from kernelkiln.ir.extent import ZERO

_SYMMETRIC = (
    "arith.add", "arith.mul", "arith.and", "arith.or", "arith.xor", "arith.eq", "arith.ne",
    "math.maximum", "math.minimum",
)  # fmt: skip


def _on_scalars(combine: Combine, tensors: Sequence[Value]) -> tuple[Region, Sequence[Value]]:
    trial = Region([tensor.element for tensor in tensors] * 2)
    with building(trial):
        return trial, combine(trial.args[: len(tensors)], trial.args[len(tensors) :])


def commutes(combine: Combine, tensors: Sequence[Value]) -> bool:
    """True only if swapping its two sides leaves the same formulas."""
    trial, results = _on_scalars(combine, tensors)
    formulas: dict[object, int] = {}

    def numbered(arguments: Sequence[Value]) -> list[object]:
        numbers = {value: -1 - place for place, value in enumerate(arguments)}

        def number(value: Value) -> int:
            return numbers.get(value) or formulas.setdefault(value, len(formulas) + 1)

        for op in trial.ops:
            operands = list(map(number, op.operands))
            if isinstance(op, arith.Constant):
                formula: object = op.result.type, op.value.tobytes()
            elif isinstance(op, arith.Elementwise):
                in_order = sorted(operands) if op.name in _SYMMETRIC else operands
                formula = op.name, op.result.type, *in_order
            else:
                formula = object()
            for place, result in enumerate(op.results):
                numbers[result] = formulas.setdefault((formula, place), len(formulas) + 1)
        return list(map(number, results))

    count = len(tensors)
    return numbered(trial.args) == numbered(trial.args[count:] + trial.args[:count])


def picks_by_position(combine: Combine, tensors: Sequence[Value], axes: Sequence[int]) -> bool:
    """Whether it picks one of its sides, and the last tensor tells which comes first: an argmax."""
    if len(tensors) < 2 or len(axes) != 1 or not _counts_along(tensors[-1], axes[0]):
        return False
    trial, results = _on_scalars(combine, tensors)
    sides = zip(trial.args[: len(tensors)], trial.args[len(tensors) :], strict=True)
    return all(
        result.op and result.op.name == "arith.select" and set(result.op.operands[1:]) == set(pair)
        for result, pair in zip(results, sides, strict=True)
    )


def _counts_along(tensor: Value, along: int) -> bool:
    while (op := tensor.op) and tensor.element.kind in "iu" and tensor.element.bits >= 32:
        if isinstance(op, hlo.View):
            moving = [n for n, entry in enumerate(op.index) if entry.step(along) != ZERO]
            if len(moving) != 1 or (op.index[moving[0]].step(along).static or 0) < 1:
                return False
            along = moving[0]
        elif op.name not in ("math.cast", "arith.convert"):
            return isinstance(op, hlo.Positions)
        tensor = op.operands[0]
    return False
