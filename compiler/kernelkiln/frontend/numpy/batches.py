"""A batch of any rank, `...` included, as one axis that a routine can loop over."""

from __future__ import annotations

from typing import Any

from kernelkiln.compose import batches, movement
from kernelkiln.dialects.shape import extent_value
from kernelkiln.frontend import variables
from kernelkiln.frontend.handlers import dispatch, handles
from kernelkiln.frontend.numpy.operands import as_traced
from kernelkiln.frontend.numpy.traced import Traced
from kernelkiln.ir.extent import Extent, product


def stacked(a: Any, rank: int) -> Any:
    """The values of `a`, with one axis before its last `rank`. Copy it before you change it."""
    return dispatch(stacked, a, rank)


def unstacked(items: Any, like: Any, rank: int) -> Any:
    """`items`, whose first axis gives way to those that `stacked(like, rank)` has merged."""
    return dispatch(unstacked, items, like, rank)


def _count(lead: Extent) -> Extent:
    return variables.remembered(
        ("count", lead), lambda: variables.bind(variables.new_variable(), extent_value(lead))
    )


@handles(stacked)
def _stacked(a: Any, rank: int) -> Traced:
    array = as_traced(a)
    value = array.value
    if array.has_lead:
        value = batches.without_lead(value, _count(array.extents[0]))
    shape = value.shaped.shape
    split = len(shape) - rank
    return Traced(movement.reshape(value, (product(shape[:split]), *shape[split:])))


@handles(unstacked)
def _unstacked(items: Any, like: Any, rank: int) -> Traced:
    model, value = as_traced(like), as_traced(items).value
    batch, item = model.extents[: len(model.extents) - rank], value.shaped.shape[1:]
    if not model.has_lead:
        return Traced(movement.reshape(value, (*batch, *item)))
    value = movement.reshape(value, (_count(batch[0]), *batch[1:], *item))
    return Traced(batches.with_lead(value, batch[0]))
