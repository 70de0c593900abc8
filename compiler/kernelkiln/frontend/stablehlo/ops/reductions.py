"""Reductions, with the program's own combiners."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from kernelkiln.compose import movement, scans
from kernelkiln.compose.procedures import Combine
from kernelkiln.dialects import arith, hlo
from kernelkiln.dialects.arith import cast
from kernelkiln.dialects.hlo import splat_number
from kernelkiln.dialects.num import Num, as_num, nums, select, values
from kernelkiln.frontend.numpy.reducing.reductions import IDENTITIES
from kernelkiln.frontend.stablehlo.importer import Step
from kernelkiln.frontend.stablehlo.ops.any_order import commutes, picks_by_position
from kernelkiln.frontend.stablehlo.ops.elementwise import FORMULAS
from kernelkiln.frontend.stablehlo.ops.movement import transposed
from kernelkiln.frontend.stablehlo.program import Block
from kernelkiln.frontend.stablehlo.registry import imports
from kernelkiln.ir.core import Region, Value, building, inline
from kernelkiln.ir.extent import ONE, axis, product
from kernelkiln.ir.types import BOOL, Scalar, Tensor, integer

# The ops whose identities they share, on numbers and on bools.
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
        self._simple = _simple_op(block) if len(firsts) == 1 else None
        if self._simple:
            self.combine(self.firsts, self.firsts)  # Only to have the block's types checked.

    @property
    def widens(self) -> bool:
        """Whether it works in f32, since a sum in 16 bits would soon stop growing."""
        return bool(self._simple) and self.elements[0] in arith.HALVES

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
        if not (commutes(self.combine, tensors) or picks_by_position(self.combine, tensors, axes)):
            return self._reduce_in_order(tensors, axes)
        everywhere = as_num(True, Tensor(tensors[0].shaped.shape, BOOL))
        totals, exist = reduce_present(tensors, everywhere, axes, self.combine)
        pairs = zip(self._after_firsts(totals), self.firsts_like(totals[0]), strict=True)
        return [select(exist, Num(total), Num(first)).value for total, first in pairs]

    def scan(self, tensors: Sequence[Value], along: int, *, reverse: bool) -> list[Value]:
        combine = self._combine_simply if self._simple else self.combine

        def in_order(total: list[Value], following: list[Value]) -> Sequence[Value]:
            return combine(following, total) if reverse else combine(total, following)

        totals = scans.scan(self._widened(tensors), along, in_order, reverse=reverse)
        return self._after_firsts(self.promoted(totals))

    def fills(self) -> list[Value]:
        """For a window's padding, which XLA leaves out. Only a simple op has a known identity."""
        if self._simple not in ("stablehlo.add", "stablehlo.multiply", "stablehlo.xor"):
            return self.firsts
        return [as_num(self._identity(self.elements[0]), Tensor((), self.elements[0])).value]

    def firsts_like(self, tensor: Value) -> list[Value]:
        return [hlo.broadcast(first, tensor.shaped.shape) for first in self.firsts]

    def _reduce_in_order(self, tensors: Sequence[Value], axes: Sequence[int]) -> list[Value]:
        """The end of a scan of each row, with the initial value at its start."""
        own = tensors[0].shaped.shape
        others = [number for number in range(len(own)) if number not in axes]
        kept, length = tuple(own[n] for n in others), product(own[n] for n in axes)
        rows = []
        for tensor, first in zip(tensors, self.firsts, strict=True):
            row = movement.reshape(transposed(tensor, others + sorted(axes)), (*kept, length))
            rows.append(movement.concatenate([hlo.broadcast(first, (*kept, ONE)), row], len(kept)))
        ends = [*map(axis, range(len(kept))), length]
        return [hlo.view(t, kept, ends) for t in scans.scan(rows, len(kept), self.combine)]

    def _after_firsts(self, totals: Sequence[Value]) -> list[Value]:
        number = splat_number(self.firsts[0])
        if self._simple and number is not None and number == self._identity(self.elements[0]):
            return list(totals)
        return list(self.combine(self.firsts_like(totals[0]), list(totals)))

    def _identity(self, element: Scalar) -> Any:
        return IDENTITIES[_SIMPLE[self._simple or ""][element is BOOL]](element)

    def _combine_simply(self, first: list[Value], second: list[Value]) -> list[Value]:
        return [FORMULAS[self._simple or ""](*nums(first + second)).value]

    def _widened(self, tensors: Sequence[Value]) -> list[Value]:
        return [arith.widened(tensor) if self.widens else tensor for tensor in tensors]


def _simple_op(block: Block) -> str | None:
    """The op that the block is, if it is one whose identity is known."""
    op = block.operations[0]
    is_whole = op.results == block.returned and sorted(op.operands) == sorted(block.names)
    return op.name if op.name in _SIMPLE and is_whole and len(op.operands) == 2 else None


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

    *totals, exist = _reduce_with_captures([*tensors, flags.value], axes, combine_present)
    return totals, Num(exist).ne(0)


def _reduce_with_captures(
    tensors: list[Value], axes: Sequence[int], combine: Combine
) -> list[Value]:
    """With identities of 0. The host's words that the combiner uses go along as more operands."""
    count, shape = len(tensors), tensors[0].shaped.shape
    region = Region([tensor.element for tensor in tensors] * 2)
    with building(region):
        hlo.Yield.build(combine(region.args[:count], region.args[count:]))
    words = region.free_values()

    def closed(first: list[Value], second: list[Value]) -> list[Value]:
        own = values(Num(a) | Num(b) for a, b in zip(first[count:], second[count:], strict=True))
        copy = region.clone(dict(zip(words, own, strict=True)))
        return inline(copy, first[:count] + second[:count]) + own

    carried = tensors + [hlo.splat(word, shape) for word in words]
    return hlo.reduce(carried, axes, [0] * len(carried), closed)[:count]


@imports("reduce")
def _reduce(step: Step) -> list[Value]:
    count = len(step.op.types)
    folder = Folder(step, step.op.blocks[0], step.operands[count:])
    tensors = folder.promoted(step.alike(step.operands[:count]))
    return folder.reduce(tensors, step.axes("dimensions", len(tensors[0].shaped.shape)))
