"""Reductions and sorts, with the program's own combiners and comparators."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from kernelkiln.compose import movement, procedures
from kernelkiln.compose.procedures import Combine
from kernelkiln.dialects import arith, hlo
from kernelkiln.dialects.num import Num, as_num, nums, select, values
from kernelkiln.frontend.reductions import IDENTITIES
from kernelkiln.frontend.stablehlo.elementwise import cast, total_order
from kernelkiln.frontend.stablehlo.facts import respelled
from kernelkiln.frontend.stablehlo.importer import Step, splat_number
from kernelkiln.frontend.stablehlo.program import Block
from kernelkiln.frontend.stablehlo.registry import imports
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import Extent
from kernelkiln.ir.types import BOOL, F32, I32, Scalar, Tensor, integer

# Each as an op on numbers and on bools.
_SIMPLE = {
    "stablehlo.add": ("arith.add", "arith.or"),
    "stablehlo.multiply": ("arith.mul", "arith.and"),
    "stablehlo.maximum": ("math.maximum", "arith.or"),
    "stablehlo.minimum": ("math.minimum", "arith.and"),
    "stablehlo.and": ("arith.and", "arith.and"),
    "stablehlo.or": ("arith.or", "arith.or"),
    "stablehlo.xor": ("arith.xor", "arith.xor"),
}


class Folder:
    """A combiner and its initial values, which need not be identities: they count once."""

    def __init__(self, step: Step, block: Block, firsts: Sequence[Value]) -> None:
        self.elements = [declared.element for declared in step.op.types]
        self.firsts = [step.facts.conform(first, ()) for first in self.promoted(firsts)]
        self.combine = step.combiner(block)
        self._simple = _simple_op(block, self.elements[0]) if len(firsts) == 1 else None

    def promoted(self, tensors: Sequence[Value]) -> list[Value]:
        return [cast(*pair) for pair in zip(tensors, self.elements, strict=True)]

    def reduce(self, tensors: Sequence[Value], axes: Sequence[int]) -> list[Value]:
        if not axes:
            return self._after_firsts(tensors)
        if self._simple:
            wide = self._widened(tensors)
            identity = self._identity(wide[0].element)
            totals = hlo.reduce(wide, axes, [identity], self._combine_simply)
            return self._after_firsts(self.promoted(totals))
        everywhere = as_num(True, Tensor(tensors[0].shaped.shape, BOOL))
        totals, exist = reduce_present(tensors, everywhere, axes, self.combine)
        pairs = zip(self._after_firsts(totals), self.firsts_like(totals[0]), strict=True)
        return [select(exist, Num(total), Num(first)).value for total, first in pairs]

    def scan(self, tensors: Sequence[Value], along: int, *, reverse: bool) -> list[Value]:
        combine = self._combine_simply if self._simple else self.combine
        totals = procedures.scan(self._widened(tensors), along, combine, reverse=reverse)
        return self._after_firsts(self.promoted(totals))

    def firsts_like(self, tensor: Value) -> list[Value]:
        return [hlo.broadcast(first, tensor.shaped.shape) for first in self.firsts]

    def _after_firsts(self, totals: Sequence[Value]) -> list[Value]:
        number = splat_number(self.firsts[0])
        if self._simple and number is not None and number == self._identity(self.elements[0]):
            return list(totals)
        return list(self.combine(self.firsts_like(totals[0]), list(totals)))

    def _identity(self, element: Scalar) -> Any:
        return IDENTITIES[self._simple or ""](element)

    def _combine_simply(self, first: list[Value], second: list[Value]) -> list[Value]:
        return [arith.elementwise(self._simple or "", *first, *second)]

    def _widened(self, tensors: Sequence[Value]) -> list[Value]:
        """A long sum in 16 bits would stop growing."""
        is_half = self._simple and self.elements[0] in arith.HALVES
        return [cast(tensor, F32) if is_half else tensor for tensor in tensors]


def _simple_op(block: Block, element: Scalar) -> str | None:
    """The op that the block is, if it is one whose identity is known."""
    op = block.operations[0]
    is_whole = op.results == block.returned and sorted(op.operands) == sorted(block.names)
    if op.name in _SIMPLE and is_whole and len(op.operands) == 2:
        return _SIMPLE[op.name][element is BOOL]
    return None


def reduce_present(
    tensors: Sequence[Value], present: Num, axes: Sequence[int], combine: Combine
) -> tuple[list[Value], Num]:
    """Fold the elements that are `present`, with no identity. Also tells where there were any.

    Partial results meet in any order, but argmax and pooling break ties by their arguments' order.
    They carry a position as a last operand, so the one with the lower position goes first.
    """
    # As wide as the data, since masks of another width are slow in vectors.
    flags = present.to(integer(8 * min(tensors[0].element.size, 8)))
    has_positions = len(tensors) > 1 and tensors[-1].element.kind in "iu"

    def combine_present(first: list[Value], second: list[Value]) -> list[Value]:
        (*a, has_a), (*b, has_b) = nums(first), nums(second)
        earlier, later = a, b
        if has_positions:
            is_swapped = b[-1] < a[-1]
            earlier = [select(is_swapped, y, x) for x, y in zip(a, b, strict=True)]
            later = [select(is_swapped, x, y) for x, y in zip(a, b, strict=True)]
        both = nums(combine(values(earlier), values(later)))
        chosen = [
            select(has_a.ne(0), select(has_b.ne(0), xy, x), y)
            for xy, x, y in zip(both, a, b, strict=True)
        ]
        return values([*chosen, has_a | has_b])

    carried = [*tensors, flags.value]
    *totals, exist = hlo.reduce(carried, axes, [0] * len(carried), combine_present)
    return totals, Num(exist).ne(0)


def truth_of(step: Step, block: Block, arguments: Sequence[Value]) -> Value:
    results = step.pointwise(block, arguments)
    if [result.element for result in results] != [BOOL]:
        raise ValueError("its comparison must return one i1")
    return results[0]


@imports("reduce")
def _reduce(step: Step) -> list[Value]:
    count = len(step.op.types)
    folder = Folder(step, step.op.blocks[0], step.operands[count:])
    tensors = folder.promoted(step.alike(step.operands[:count]))
    return folder.reduce(tensors, step.axes("dimensions", len(tensors[0].shaped.shape)))


@imports("sort")
def _sort(step: Step) -> list[Value]:
    tensors = step.alike(step.operands)
    rank = len(tensors[0].shaped.shape)
    along = int(np.lib.array_utils.normalize_axis_index(step.attribute("dimension", -1), rank))

    def less(first: list[Value], second: list[Value]) -> Value:
        interleaved = [value for pair in zip(first, second, strict=True) for value in pair]
        return truth_of(step, step.op.blocks[0], interleaved)

    order = procedures.argsort(tensors, along, less)
    return [movement.take_along(tensor, order, along) for tensor in tensors]


@imports("chlo.top_k", "@mhlo.topk", "@stablehlo.dynamic_top_k")
def _top_k(step: Step) -> list[Value]:
    x, *given = step.operands
    (count,) = step.shape(step.extents(given[0]) if given else [Extent.of(step.attribute("k"))])
    *rows, length = x.shaped.shape
    step.facts.require(length - count, f"there are no {count} largest of {length} elements")
    keys = total_order(Num(x)).value
    order = procedures.argsort([keys], len(rows), lambda a, b: (Num(*a) > Num(*b)).value)
    best = Num(respelled(order.value, (*rows, count)))
    return [movement.take_along(x, best, len(rows)), best.to(I32).value]
