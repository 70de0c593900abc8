"""A ufunc's `reduceat`."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.abi import Status
from kernelkiln.compose import movement, scans
from kernelkiln.compose.control import fail_if
from kernelkiln.dialects import arith
from kernelkiln.dialects.num import Num, larger, select
from kernelkiln.frontend import source
from kernelkiln.frontend.handlers import handles
from kernelkiln.frontend.numpy import positions
from kernelkiln.frontend.numpy.operands import as_traced, as_value, axis_number
from kernelkiln.frontend.numpy.reducing.reductions import combiner, folded_in, terms_of
from kernelkiln.frontend.numpy.traced import Traced
from kernelkiln.frontend.numpy.ufuncs import require_whole_powers, store_result
from kernelkiln.ir.extent import ZERO
from kernelkiln.ir.types import I64


@handles((np.ufunc, "reduceat"))
def reduceat(
    ufunc: np.ufunc, array: Any, indices: Any, axis: Any = 0, dtype: Any = None, out: Any = None
) -> Traced:
    x, given = as_traced(array), as_traced(indices)
    out = out[0] if isinstance(out, tuple) else out
    along, element = axis_number(axis, x.extents), folded_in(ufunc, x, dtype, out)
    is_integer = isinstance(indices, tuple | list) or np.can_cast(given.dtype, I64.dtype)
    if given.require_rank("`reduceat`") != 1 or not is_integer:
        raise source.error("the indices of reduceat must be a vector of integers")
    starts, length = Num(as_value(given, I64)), x.extents[along]
    fail_if(~movement.is_within(starts, length), Status.BAD_INDEX, positions.out_of_range(length))
    stops = _stops(starts, movement.filled(given.extents, length))
    if ufunc is np.power and element.kind == "i":
        # An exponent is any element of a segment but its first.
        lowest = scans.fold_segments(
            as_value(x, element), along, starts + 1, stops, combiner(np.minimum, element)
        )
        axes = [None] * (len(x.extents) - along - 1)
        has_any = Traced((stops > starts + 1).value)[(..., *axes)]
        exponents = as_traced(np.where(has_any, Traced(lowest), 0))
        require_whole_powers(exponents, element, exponents.extents)
    terms = terms_of(ufunc, x, element)
    totals = scans.fold_segments(
        terms, along, starts, stops, combiner(ufunc, terms.element), in_blocks=ufunc is np.add
    )
    return store_result(Traced(arith.cast(totals, element)), out, "unsafe")


def _stops(starts: Num, length: Num) -> Num:
    """A segment ends where the next one starts, but has at least one element."""
    shape = starts.value.shaped.shape
    following = movement.iota(shape, 0) + 1
    has_next = movement.is_within(following, shape[0])
    next_start = Num(movement.gather(starts.value, shape, [ZERO], {0: following}, has_next))
    return larger(select(has_next, next_start, length), starts + 1)
