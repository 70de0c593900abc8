"""Take the least or the greatest first, and apply to that a step that keeps the order.

    %r = arith.sqrt %x
    %m = hlo.reduce %r { math.minimum }
becomes
    %least = hlo.reduce %x { math.minimum }
    %m = arith.sqrt %least

Rounding keeps the order too, so the result is the same, but for which of two zeros it is.
"""

from __future__ import annotations

import math
from collections import defaultdict
from functools import partial

from kernelkiln.dialects import arith, builtin, hlo
from kernelkiln.ir.core import Op, Value, insert
from kernelkiln.ir.rewriter import convert_partially, remove_dead_ops
from kernelkiln.ir.types import F32, F64

_Step = tuple[Op, int]
"""With the number of the operand that it rises with."""
_IDENTITIES = {"math.minimum": (math.inf,), "math.maximum": (-math.inf,)}


def reduce_first(module: builtin.Module) -> None:
    users: dict[Value, list[Op]] = defaultdict(list)
    for op in module.region.walk():
        for value in op.operands:
            users[value].append(op)
    extremes = filter(_extreme_of, module.region.find(hlo.Reduce))
    if found := {op: steps for op in extremes if (steps := _steps_before(op, users))}:
        convert_partially(module, {hlo.Reduce: partial(_rewrite, found)})
        remove_dead_ops(module.region)


def _extreme_of(op: Op) -> str:
    if not isinstance(op, hlo.Reduce) or len(op.region.body) != 1:
        return ""
    name = op.region.body[0].name
    is_plain = op.operands[0].element in (F32, F64) and not op.of_softmax
    return name if is_plain and op.identities == _IDENTITIES.get(name) else ""


def _steps_before(op: hlo.Reduce, users: dict[Value, list[Op]]) -> list[_Step]:
    """From the last, and only those that nothing but such reductions needs."""

    def is_only_reduced(value: Value) -> bool:
        return all(
            is_only_reduced(own.result) if isinstance(own, hlo.View) else _extreme_of(own)
            for own in users[value]
        )

    terms, steps = op.operands[0], list[_Step]()
    terms = terms.op.operands[0] if isinstance(terms.op, hlo.View) else terms
    is_spared = is_only_reduced(terms)
    while is_spared and terms.op and (side := _rising_in(terms.op, op)) >= 0:
        steps.append((terms.op, side))
        terms = terms.op.operands[side]
        is_spared = len(users[terms]) == 1
    return steps


def _rewrite(found: dict[hlo.Reduce, list[_Step]], op: hlo.Reduce) -> list[Value] | None:
    if not (steps := found.get(op)):
        return None
    first, side = steps[-1]
    terms = first.operands[side]
    if isinstance(view := op.operands[0].op, hlo.View):
        terms = hlo.view(terms, view.result.shaped.shape, view.index)
    result = insert(op.clone({op.operands[0]: terms})).result
    for step, side in reversed(steps):
        constants = (own.op.operands[0] for own in step.operands[1 - side :][:1] if own.op)
        operands = [hlo.splat(own, result.shaped.shape) for own in constants]
        operands.insert(side, result)
        result = arith.elementwise(step.name, *operands)
    return [result]


def _rising_in(step: Op, reduction: hlo.Reduce) -> int:
    """The operand with which it never falls, and which alone makes it NaN or infinite; or -1."""
    if step.name == "arith.sqrt":
        # The root of a negative least is the NaN too, but a greatest would hide it.
        return 0 if _extreme_of(reduction) == "math.minimum" else -1
    sides = {"arith.add": (0, 1), "arith.mul": (0, 1), "arith.sub": (0,), "arith.div": (0,)}
    for side in sides.get(step.name, ()):
        other = step.operands[1 - side].op
        number = arith.constant_of(other.operands[0]) if isinstance(other, hlo.Splat) else None
        lowest = 0 if step.name in ("arith.mul", "arith.div") else -math.inf
        if number is not None and lowest < number < math.inf:
            return side
    return -1
