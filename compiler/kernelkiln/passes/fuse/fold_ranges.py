"""Turn an index that rises evenly, such as `np.arange(n)`, into part of a view.

    %y = mem.gather <%x at [%positions, %labels]>
becomes
    %y = mem.gather <%x at [$0, %labels]>

A gather with no other index becomes the view itself. The tests that such an index is in range go
too, where its extents decide them. This must not run once a `mem.note` could be dropped with them.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from kernelkiln.compose import movement
from kernelkiln.compose.index_bounds import exactly
from kernelkiln.dialects import arith, builtin, hlo, mem
from kernelkiln.dialects.num import Num, as_num
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import ONE, Extent, Shape, axis, range_of
from kernelkiln.ir.rewriter import convert_partially
from kernelkiln.ir.types import BOOL, I64, Tensor
from kernelkiln.passes.fuse.simplify import simplify
from kernelkiln.passes.fusion_facts import is_short
from kernelkiln.passes.gathers import steps_of

_DEEPEST = 6
_LARGEST = 1 << 31
"""Of a constant, so that no sum of such terms wraps around."""
_LINEAR = {"arith.add": operator.add, "arith.sub": operator.sub}


def fold_ranges(module: builtin.Module) -> None:
    if module.region.find(mem.Gather):
        convert_partially(module, {arith.Elementwise: _decided, mem.Gather: _folded})
        simplify(module)


def _decided(op: arith.Elementwise) -> list[Value] | None:
    first, last = op.operands[0], op.operands[-1]
    match op.name if isinstance(op.result.type, Tensor) else "":
        case "arith.select" if (truth := hlo.splat_number(first)) is not None:
            return [op.operands[1] if truth else last] if op.result.element is I64 else None
        case "arith.and" if op.result.element is BOOL:
            return (
                [last] if hlo.splat_number(first) else [first] if hlo.splat_number(last) else None
            )
        case "arith.mul" if hlo.splat_number(last) == 1 and _entry_of(first) is not None:
            return [first]
        case "arith.lt" | "arith.ge":
            is_less = _is_less(_entry_of(first), _entry_of(last), op.result.shaped.shape)
            if is_less is not None:
                return [as_num(is_less == (op.name == "arith.lt"), op.result.type).value]
    return None


def _folded(op: mem.Gather) -> list[Value] | None:
    if op.has_borders or not (found := steps_of(op)):
        return None
    (table, index, steps), shape, valid = found, op.result.shaped.shape, op.operands[0]
    moved, left = list(index), {}
    for number, own in steps.items():
        entry = _entry_of(own)
        if entry is not None and _suits_a_view(index[number] + entry, table, number, shape):
            moved[number] += entry
        else:
            left[number] = Num(own)
    if left and len(left) < len(steps):
        return [movement.gather(table, shape, moved, left, Num(valid))]
    return [hlo.view(table, shape, moved)] if not left and hlo.splat_number(valid) else None


def _suits_a_view(entry: Extent, table: Value, along: int, space: Shape) -> bool:
    """Along a short axis it stays a step, for `split-channels` to make a constant of."""
    bounds = (-ONE, entry), (entry, table.shaped.shape[along])
    is_in_range = all(_is_less(*pair, space) for pair in bounds)
    return is_in_range and not any(is_short(space[number]) for number in entry.axes())


def _is_less(a: Extent | None, b: Extent | None, space: Shape) -> bool | None:
    """None unless it is known to be the same everywhere."""
    gaps = None if a is None or b is None else range_of(b - a, space)
    if gaps is None:
        return None
    return True if (gaps[0] - 1).never_negative else False if (-gaps[1]).never_negative else None


def _entry_of(tensor: Value, depth: int = _DEEPEST) -> Extent | None:
    """Each of its elements, in terms of its own axes."""
    op = tensor.op
    if op is None or not depth or tensor.element is not I64 or tensor.shaped.lead:
        return None
    if isinstance(op, hlo.Splat):
        number = exactly(tensor)
        return number if number is not None and _is_modest(number) else None
    if isinstance(op, hlo.Positions):
        return axis(0) if len(tensor.shaped.shape) == 1 else None
    if isinstance(op, hlo.Constant):
        return _progression(op.value)
    if isinstance(op, hlo.View):
        entry = _entry_of(op.operands[0], depth - 1)
        return None if entry is None else entry.at(op.index)
    if op.name in _LINEAR:
        a, b = (_entry_of(operand, depth - 1) for operand in op.operands)
        return None if a is None or b is None else _LINEAR[op.name](a, b)
    return None


def _is_modest(number: Extent) -> bool:
    """Not a variable or a product, which may be of any size."""
    if number.static is not None:
        return abs(number.static) <= _LARGEST
    return bool(number.atom) and not (number.variables() or number.lead)


def _progression(numbers: np.ndarray[Any, Any]) -> Extent | None:
    if numbers.ndim != 1 or len(numbers) < 2 or max(map(abs, numbers[:2].tolist())) > _LARGEST:
        return None
    first, steps = int(numbers[0]), np.diff(numbers)
    return axis(0) * int(steps[0]) + first if (steps == steps[0]).all() else None
