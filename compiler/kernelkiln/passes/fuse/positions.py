"""Reads integer tensors that rise evenly, such as `np.arange(n)`, as the entries of an index."""

from __future__ import annotations

import operator

import numpy as np

from kernelkiln.dialects import arith, hlo
from kernelkiln.dialects.shape import ExtentOf
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import ZERO, Extent, Shape, axis, range_of
from kernelkiln.ir.types import I64

_DEEPEST = 6
_LARGEST = 1 << 31
"""Of a constant, so that no sum of such terms wraps around."""
_LINEAR = {"arith.add": operator.add, "arith.sub": operator.sub}


def entry_of(tensor: Value, depth: int = _DEEPEST) -> Extent | None:
    """Each of its elements, in terms of its own axes."""
    op = tensor.op
    if op is None or not depth or tensor.element is not I64 or tensor.shaped.lead:
        return None
    if isinstance(op, hlo.Splat):
        return _number(op.operands[0])
    if isinstance(op, hlo.Positions):
        return axis(0) if len(tensor.shaped.shape) == 1 else None
    if isinstance(op, hlo.Constant):
        return _progression(op.value)
    if isinstance(op, hlo.View):
        entry = entry_of(op.operands[0], depth - 1)
        return None if entry is None else entry.at(op.index)
    if op.name in _LINEAR:
        a, b = (entry_of(operand, depth - 1) for operand in op.operands)
        return None if a is None or b is None else _LINEAR[op.name](a, b)
    return None


def is_below(lesser: Extent, greater: Extent, space: Shape) -> bool:
    """Whether it is known to be so everywhere."""
    gaps = range_of(greater - lesser - 1, space)
    return gaps is not None and gaps[0].never_negative


def _number(scalar: Value) -> Extent | None:
    """Not a variable, which may be of any size."""
    if isinstance(scalar.op, ExtentOf):
        extent = scalar.op.value
        return extent if extent.atom and not (extent.variables() or extent.lead) else None
    number = arith.constant_of(scalar)
    return None if number is None or abs(int(number)) > _LARGEST else Extent.of(int(number))


def _progression(numbers: np.ndarray[tuple[int, ...], np.dtype[np.int64]]) -> Extent | None:
    if (
        numbers.ndim != 1
        or len(numbers) < 2
        or not -_LARGEST < numbers.min() <= numbers.max() < _LARGEST
    ):
        return None
    first, steps = int(numbers[0]), np.diff(numbers)
    return ZERO + first + axis(0) * int(steps[0]) if (steps == steps[0]).all() else None
