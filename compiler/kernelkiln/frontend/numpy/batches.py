"""A batch of any rank, `...` included, as one axis that a routine can loop over.

Neither way copies an argument or an output that is contiguous.
"""

from __future__ import annotations

from typing import Any

from kernelkiln.compose import movement
from kernelkiln.dialects import hlo
from kernelkiln.frontend import variables
from kernelkiln.frontend.handlers import dispatch, handles, is_nested
from kernelkiln.frontend.numpy.operands import as_traced
from kernelkiln.frontend.numpy.traced import Traced
from kernelkiln.ir.extent import product


def stacked(a: Any, rank: int) -> Any:
    """The values of `a`, with one axis before its last `rank`. Copy it before you change it."""
    return dispatch(stacked, a, rank)


def unstacked(items: Any, like: Any, rank: int) -> Any:
    """`items`, whose first axis gives way to those that `stacked(like, rank)` has merged."""
    return dispatch(unstacked, items, like, rank)


@handles(stacked)
def _stacked(a: Any, rank: int) -> Traced:
    array = as_traced(a)
    own, split = array.extents, len(array.extents) - rank
    shape = (product(map(variables.counted, own[:split])), *own[split:])
    # Within a loop a view or a plain copy is better, since threads and vectors can run those.
    is_plain = not array.has_lead and (is_nested() or movement.only_splits(own, shape))
    return Traced((movement.reshape if is_plain else hlo.reshape)(array.value, shape))


@handles(unstacked)
def _unstacked(items: Any, like: Any, rank: int) -> Traced:
    model, array = as_traced(like), as_traced(items)
    shape = (*model.extents[: len(model.extents) - rank], *array.extents[1:])
    # What is not yet in memory can still fuse into its consumers, through a view.
    is_plain = not model.has_lead and (is_nested() or not movement.is_stored(array.value))
    return Traced((movement.reshape if is_plain else hlo.reshape)(array.value, shape))
