"""Sorts with the program's own comparator, and selections of the best. All are stable."""

from __future__ import annotations

from collections.abc import Sequence

from kernelkiln.compose import movement, procedures
from kernelkiln.dialects.num import Num
from kernelkiln.frontend.stablehlo.elementwise import total_order
from kernelkiln.frontend.stablehlo.facts import respelled
from kernelkiln.frontend.stablehlo.importer import Step
from kernelkiln.frontend.stablehlo.program import Block, Malformed
from kernelkiln.frontend.stablehlo.registry import imports
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import Extent
from kernelkiln.ir.types import I32


def _axis(step: Step, name: str, tensor: Value) -> int:
    (number,), rank = step.integers(name, [-1]), len(tensor.shaped.shape)
    if not -rank <= number < rank:
        raise Malformed(f"{name} = {number} is no axis of a tensor of rank {rank}")
    return number % rank


def _order(step: Step, comparator: Block, tensors: Sequence[Value], along: int) -> Num:
    is_less = step.predicate(comparator)

    def less(first: list[Value], second: list[Value]) -> Value:
        return is_less([value for pair in zip(first, second, strict=True) for value in pair])

    return procedures.argsort(tensors, along, less)


def _head(step: Step, order: Num, along: int, count: Extent) -> Num:
    shape = list(order.value.shaped.shape)
    step.facts.require(
        shape[along] - count, f"there are no {count} best of {shape[along]} elements"
    )
    shape[along] = count
    return Num(respelled(order.value, step.shape(shape)))


@imports("sort")
def _sort(step: Step) -> list[Value]:
    tensors = step.alike(step.operands)
    along = _axis(step, "dimension", tensors[0])
    order = _order(step, step.op.blocks[0], tensors, along)
    return [movement.take_along(tensor, order, along) for tensor in tensors]


@imports("chlo.top_k", "@mhlo.topk", "@stablehlo.dynamic_top_k")
def _top_k(step: Step) -> list[Value]:
    x, *given = step.operands
    (count,) = step.extents(given[0]) if given else step.sizes("k")
    along, keys = _axis(step, "axis", x), total_order(Num(x)).value
    is_better = Num.__gt__ if step.attribute("largest", True) else Num.__lt__
    order = procedures.argsort([keys], along, lambda a, b: is_better(Num(*a), Num(*b)).value)
    best = _head(step, order, along, count)
    return [movement.take_along(x, best, along), best.to(I32).value]


@imports("@ApproxTopK", "@stablehlo.dynamic_approx_top_k")
def _approximate_top_k(step: Step) -> list[Value]:
    """Exact, as XLA's is on a CPU. After the tensors come their initial values, and perhaps k."""
    tensors, given = (
        step.alike(step.operands[: len(step.op.types)]),
        step.operands[2 * len(step.op.types) :],
    )
    along = _axis(step, "reduction_dim", tensors[0])
    (count,) = step.extents(given[0]) if given else step.sizes("top_k")
    # Without aggregate_to_topk, the result may hold more than k candidates.
    if (declared := step.op.types[0].sizes[along]) is not None:
        count = Extent.of(declared)
    best = _head(step, _order(step, step.function(), tensors, along), along, count)
    return [movement.take_along(tensor, best, along) for tensor in tensors]
