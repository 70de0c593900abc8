"""What NumPy's results are besides their values: arrays or scalars, and in which order in memory.

The first decides what `+=` changes, and the second whether a reshape is a view.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from kernelkiln.diagnostics import CompileError
from kernelkiln.frontend import source
from kernelkiln.frontend.numpy.aliases import order_of_constant
from kernelkiln.frontend.numpy.layouts import is_flat, ordered_by
from kernelkiln.frontend.numpy.traced import Order, Traced

_GIVE_ARRAYS = {
    np.broadcast_arrays, np.broadcast_to, np.copy, np.empty_like, np.expand_dims, np.full_like,
    np.lib.stride_tricks.sliding_window_view, np.ones_like, np.pad, np.roll, np.tensordot, np.tile,
    np.where, np.zeros_like,
}  # fmt: skip
"""Also at rank 0, where most functions give scalars."""
_KEEP_ARRAYS = {np.astype, np.imag, np.moveaxis, np.real, np.reshape, np.squeeze, np.transpose}
"""Of an array they give an array, and of a scalar a scalar."""
_IN_C_ORDER = {np.dot, np.inner, np.outer, np.repeat, np.take, np.tensordot}
_LAID_OUT_ALIKE = {
    (np.ufunc, "__call__"), np.array, np.asarray, np.astype, np.copy, np.empty_like, np.full_like,
    np.ones_like, np.zeros_like,
}  # fmt: skip


def settle(function: Any, args: tuple[Any, ...], named: dict[str, Any], returned: Any) -> Any:
    """What a call returns to the spec, with these facts filled in."""
    operands = list(_arrays_in([args, list(named.values())]))
    if _is_method_of_scalar(function, operands) and any(returned is own for own in operands[1:]):
        return returned if returned.extents else Traced(returned.value)  # Not its `out` itself.
    for result in _arrays_in(returned):
        if not isinstance(result, Traced) or any(result is operand for operand in operands):
            continue
        if function in _GIVE_ARRAYS or (function in _KEEP_ARRAYS and operands[0].is_array):
            result.as_array()
        if result.order is None:
            # NumPy lays most results out as their operands lie.
            is_product = (
                any(own is np.matmul for own in args[:1])
                and len(result.extents) == 2
                and not result.has_lead
            )
            is_fixed = is_product or function in _IN_C_ORDER or is_flat(result)
            is_plain = is_fixed or all(map(_is_row_major, operands))
            result.order = Order.CONTIGUOUS if is_plain else Order.UNKNOWN
            leaders = [] if is_fixed else [x for x in operands if isinstance(x, Traced)]
            result.follows = frozenset().union(*map(ordered_by, leaders))
            is_alike = function in _LAID_OUT_ALIKE and not _is_product(args)
            result.is_fortran = is_alike and not is_plain and _are_fortran(operands, result)
    return returned


def order_letter(order: Any) -> str:
    if not isinstance(order, str) or order.upper() not in ("C", "F", "A", "K"):
        raise source.error(f"there is no order {order!r}", "use C, F, A or K")
    return order.upper()


def unknown_layout() -> CompileError:
    return source.error(
        "NumPy's layout of this array is not known here", "take np.ascontiguousarray of it"
    )


def _are_fortran(operands: list[Any], result: Traced) -> bool:
    arrays = (each for each in operands if not isinstance(each, Traced) or each.extents)
    return all(
        isinstance(x, Traced) and x.is_fortran and x.extents == result.extents for x in arrays
    )


def _is_product(args: tuple[Any, ...]) -> bool:
    return any(type(own) is np.ufunc and own.signature for own in args[:1])


def _is_method_of_scalar(function: Any, operands: list[Any]) -> bool:
    is_method = hasattr(np.generic, getattr(function, "__name__", ""))
    return is_method and isinstance(operands[0], Traced) and not operands[0].is_array


def _arrays_in(given: Any) -> Iterator[Any]:
    if isinstance(given, tuple | list):
        for part in given:
            yield from _arrays_in(part)
    elif isinstance(given, Traced | np.ndarray):
        yield given


def _is_row_major(array: Any) -> bool:
    if isinstance(array, Traced):
        return is_flat(array) or bool(array.order)
    return bool(order_of_constant(array))
