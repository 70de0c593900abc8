"""The least and the greatest value that each integer of a region may have."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import permutations, product

import numpy as np

from kernelkiln.dialects import arith, hlo
from kernelkiln.ir.core import Op, Value
from kernelkiln.ir.extent import product as size_of
from kernelkiln.ir.types import BOOL, Scalar

# Each is monotonic in either operand, so its extremes are at the corners.
_MONOTONIC: dict[str, Callable[..., int]] = {
    "arith.add": operator.add,
    "arith.sub": operator.sub,
    "arith.mul": operator.mul,
    "arith.neg": operator.neg,
    "math.maximum": max,
    "math.minimum": min,
    "math.floor_divide": operator.floordiv,
    "math.left_shift": operator.lshift,
    "math.right_shift": operator.rshift,
}
_FOLLOWED = (arith.Constant, arith.Elementwise, hlo.Reduce, hlo.Splat, hlo.View)


@dataclass(frozen=True)
class Range:
    low: int
    high: int

    @staticmethod
    def of_type(element: Scalar) -> Range:
        if element is BOOL:
            return Range(0, 1)
        return Range(int(np.iinfo(element.dtype).min), int(np.iinfo(element.dtype).max))

    def fits(self, element: Scalar) -> bool:
        limits = Range.of_type(element)
        return limits.low <= self.low and self.high <= limits.high


class Ranges:
    """Of scalars, and of the elements of tensors. Where nothing is proved, it is the type's."""

    def __init__(self, ops: Iterable[Op]) -> None:
        self._proved: dict[Value, Range] = {}
        for op in ops:
            if isinstance(op, _FOLLOWED) and is_of_integers(op):
                found = self._range_of(op)
                if found and found.fits(op.results[0].element):
                    self._proved[op.result] = found

    @staticmethod
    def behind(value: Value, depth: int) -> Ranges:
        """Of a value, and of those that it is computed from in so many steps."""
        levels: list[dict[Value, None]] = [{value: None}]
        for _ in range(depth):
            ops = (own.op for own in levels[-1] if isinstance(own.op, _FOLLOWED))
            levels.append({operand: None for op in ops for operand in op.operands})
        return Ranges(own.op for level in reversed(levels) for own in level if own.op)

    def __getitem__(self, value: Value) -> Range:
        return self._proved.get(value) or Range.of_type(value.element)

    def _range_of(self, op: Op) -> Range | None:
        if isinstance(op, arith.Constant):
            return Range(int(op.value), int(op.value))
        if isinstance(op, hlo.Reduce):
            return self._of_sum(op)
        operands = [self[value] for value in op.operands[op.name == "arith.select" :]]
        if isinstance(op, arith.Elementwise):
            return self._of_blend(op) or _of_step(op.name, operands)
        return operands[0]

    def _of_sum(self, op: hlo.Reduce) -> Range | None:
        """It also holds every partial sum."""
        count = size_of(op.operands[0].shaped.shape[number] for number in op.axes).static
        if count is None or not op.is_sum:
            return None
        term = self[op.operands[0]]
        return Range(count * min(term.low, 0), count * max(term.high, 0))

    def _of_blend(self, op: Op) -> Range | None:
        """`a * w + b * (c - w)` is at most `c` times the greater of `a` and `b`."""
        terms = [own.op.operands for own in op.operands if own.op and own.op.name == "arith.mul"]
        if op.name != "arith.add" or len(terms) != 2:
            return None
        for first, second in permutations(terms):
            for (a, share), (b, rest) in product(permutations(first), permutations(second)):
                is_rest = rest.op and rest.op.name == "arith.sub" and rest.op.operands[1] is share
                is_plain = rest in self._proved and min(self[v].low for v in (*first, *second)) >= 0
                if rest.op and is_rest and is_plain:
                    return Range(
                        0, self[rest.op.operands[0]].high * max(self[a].high, self[b].high)
                    )
        return None


def is_of_integers(op: Op) -> bool:
    return all(value.element.kind in "biu" for value in op.operands + op.results)


def _of_step(name: str, operands: list[Range]) -> Range | None:
    low, high = min(each.low for each in operands), max(each.high for each in operands)
    first, last = operands[0], operands[-1]
    match name:
        case "math.left_shift" | "math.right_shift" if not 0 <= last.low <= last.high < 16:
            return None
        case "math.floor_divide" if last.low <= 0:
            return None
        case _ if name in _MONOTONIC:
            corners = product(*((each.low, each.high) for each in operands))
            found = [_MONOTONIC[name](*corner) for corner in corners]
            return Range(min(found), max(found))
        case "arith.select" | "math.cast":
            return Range(low, high)
        case "arith.abs":
            return Range(0, max(-low, high))
        case "math.square":
            return Range(0, max(-low, high) ** 2)
        case "arith.and" if low >= 0:
            return Range(0, min(first.high, last.high))
        case "arith.or" | "arith.xor" if low >= 0:
            return Range(0, (1 << high.bit_length()) - 1)
    return None
