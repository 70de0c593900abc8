"""Proves that indices are in range from how they are computed, so that they need no check."""

from __future__ import annotations

from dataclasses import dataclass

from kernelkiln.compose.ranges import Range, Ranges
from kernelkiln.dialects import arith, hlo
from kernelkiln.dialects.shape import ExtentOf
from kernelkiln.ir.core import Op, Value
from kernelkiln.ir.extent import ZERO, Extent, product
from kernelkiln.ir.types import I64

_DEEPEST = 10

_Bound = Extent | None


def are_in_range(indices: Value, extent: Extent, *, from_either_end: bool = True) -> bool:
    """Of an axis of this extent, unless that is 0."""
    while isinstance(indices.op, hlo.View) or _fills_its_base(indices.op):
        assert indices.op
        indices = indices.op.operands[-1]
    low = -extent if from_either_end else ZERO
    prover = _Prover(extent, Ranges.behind(indices, _DEEPEST))
    return prover.within(indices, low, extent - 1, _DEEPEST)


def _fills_its_base(op: Op | None) -> bool:
    """As the update does that merges axes."""
    return isinstance(op, hlo.Update) and len({product(v.shaped.shape) for v in op.operands}) == 1


@dataclass(frozen=True)
class _Prover:
    positive: Extent
    ranges: Ranges

    def within(self, value: Value, low: _Bound, high: _Bound, depth: int) -> bool:
        """Whether all its elements are. None is no bound."""
        if value.element.kind not in "biu":
            return False
        known = self.ranges[value]
        low = None if self._holds(low, Extent.of(known.low)) else low
        high = None if self._holds(Extent.of(known.high), high) else high
        if low is None and high is None:
            return True
        if (number := exactly(value)) is not None:
            return self._holds(low, number) and self._holds(number, high)
        return bool(value.op and depth and self._by_op(value, value.op, low, high, depth - 1))

    def _holds(self, lesser: _Bound, greater: _Bound) -> bool:
        if lesser is None or greater is None:
            return True
        gap = greater - lesser
        return gap.never_negative or (gap - self.positive + 1).never_negative

    def _by_op(self, value: Value, op: Op, low: _Bound, high: _Bound, depth: int) -> bool:
        def within(own: Value, low: _Bound = low, high: _Bound = high) -> bool:
            return self.within(own, low, high, depth)

        if isinstance(op, hlo.Positions):
            return self._holds(low, ZERO) and self._holds(product(value.shaped.shape) - 1, high)
        if isinstance(op, hlo.View | hlo.Reshape | hlo.Splat):
            return within(op.operands[0])
        if isinstance(op, hlo.Reduce):
            # NumPy refuses to look for a position among no elements.
            return bool(op.extreme) and op.results[1:] == [value] and within(op.operands[1])
        match op.name, op.operands:
            case "math.cast", [source]:
                # It keeps only what fits.
                room = Range.of_type(value.element)
                return within(source) and within(source, Extent.of(room.low), Extent.of(room.high))
            case "arith.select", [_, a, b]:
                return within(a) and within(b)
            case "math.minimum", [a, b]:
                is_below = within(a, low=None) or within(b, low=None)
                return is_below and within(a, high=None) and within(b, high=None)
            case "math.maximum", [a, b]:
                is_above = within(a, high=None) or within(b, high=None)
                return is_above and within(a, low=None) and within(b, low=None)
            case "arith.and", masks if self._holds(low, ZERO):
                return any(within(mask, low=ZERO) for mask in masks)
            case "math.remainder", [_, divisor] if (size := exactly(divisor)) is not None:
                is_positive = size == self.positive or (size - 1).never_negative
                return is_positive and self._holds(low, ZERO) and self._holds(size - 1, high)
            case "arith.add" | "arith.sub", [a, b] if (step := exactly(b)) is not None:
                # With both bounds, the sum cannot have wrapped.
                if value.element is I64 and low is not None and high is not None:
                    step = step if op.name == "arith.add" else -step
                    return within(a, low - step, high - step)
            case "arith.mul", [a, b] if exactly(b) == Extent.of(1):
                return within(a)
        return False


def exactly(value: Value) -> Extent | None:
    """The one number that all its elements are."""
    while isinstance(value.op, hlo.Splat | hlo.View):
        value = value.op.operands[0]
    if isinstance(value.op, ExtentOf):
        return value.op.value
    number = arith.constant_of(value)
    return None if number is None else Extent.of(int(number))
