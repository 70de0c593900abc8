"""New arrays of a given shape, and arrays and scalars made from what the spec has."""

from __future__ import annotations

from enum import Enum
from functools import partial
from typing import Any

import numpy as np

from kernelkiln.dialects import hlo
from kernelkiln.frontend import source
from kernelkiln.frontend.handlers import dispatch, handles
from kernelkiln.frontend.numpy.aliases import ViewOrCopy, as_alias
from kernelkiln.frontend.numpy.assembly import at_least, stack
from kernelkiln.frontend.numpy.layouts import is_flat, unless_copied
from kernelkiln.frontend.numpy.new_arrays import order_letter
from kernelkiln.frontend.numpy.operands import (
    as_constant,
    as_shape,
    as_value,
    broadcast_to,
    holds_traced,
    scalar_of,
)
from kernelkiln.frontend.numpy.traced import Number, OpenShape, Order, Traced
from kernelkiln.frontend.numpy.ufuncs import in_order
from kernelkiln.frontend.refusals import needs_rank
from kernelkiln.ir.types import SCALAR_OF_DTYPE, Scalar


@handles(np.asarray, np.asanyarray)
def asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None) -> Traced:
    if isinstance(copy, Enum):  # NumPy's old `_CopyMode`.
        copy = {"ALWAYS": True, "NEVER": False}.get(copy.name)
    if isinstance(a, tuple | list) and holds_traced(a):
        return in_order(stack([asarray(part, dtype) for part in a]), order or "C")
    element = None if dtype is None else scalar_of(dtype)
    is_same = isinstance(a, Traced | np.ndarray) and element in (None, scalar_of(a.dtype))
    if is_same and not copy:
        return _laid_out(as_alias(a), order)
    if copy is False:
        raise source.error("this array cannot be made without a copy", "leave copy=False out")
    return in_order(Traced(as_value(_fitting(a, element), element)).as_array(), order)


def _laid_out(array: Traced, order: Any) -> Traced:
    """NumPy copies an array only if its strides are not as asked."""
    letter = order_letter(order or "K")
    is_as_asked = array.order is Order.CONTIGUOUS and (letter == "C" or is_flat(array))
    if letter in "AK" or not array.extents:
        return array
    if is_as_asked or (letter == "F" and array.is_fortran):
        return unless_copied(array, array)
    return in_order(ViewOrCopy(array, array.value), order)


def _fitting(given: Any, element: Scalar | None) -> Any:
    """A Python number must fit an integer type, also within a list."""
    if element is None or element.kind not in "iu":
        return given
    if isinstance(given, Number):
        return dispatch(int, given)
    is_list = isinstance(given, tuple | list) and as_constant(given).dtype.kind in "iu"
    return np.asarray(given, element.dtype) if is_list else given


@handles(np.array)
def array(
    object: Any, dtype: Any = None, *, copy: Any = True, order: Any = "K", ndmin: int = 0
) -> Traced:
    made = asarray(object, dtype, order, copy=copy)
    if made.has_lead and ndmin >= len(made.extents):
        raise needs_rank(f"making it at least {ndmin}-dimensional")
    return at_least(ndmin, made) if ndmin > len(made.extents) else made


def _in_order(order: str, a: Any, dtype: Any = None) -> Traced:
    """A `...` that turns out empty stays of rank 0, since a result's rank cannot depend on that."""
    made = array(a, dtype, copy=None, order=order)
    return made if made.extents else at_least(1, made)


handles(np.ascontiguousarray)(partial(_in_order, "C"))
handles(np.asfortranarray)(partial(_in_order, "F"))


def _each_at_least(rank: int, *arrays: Any) -> Any:
    raised = tuple(array(a, copy=None, ndmin=rank) for a in arrays)
    return raised[0] if len(raised) == 1 else raised


handles(np.atleast_1d)(partial(_each_at_least, 1))
handles(np.atleast_2d)(partial(_each_at_least, 2))


def _scalar(dtype: np.dtype[Any], given: Any, /) -> Traced:
    """What `np.float32(x)` and its kin do. Of an array they give an array."""
    made = asarray(given, dtype)
    return made if made.extents else Traced(made.value)


for _dtype in (*SCALAR_OF_DTYPE, np.dtype(np.longlong), np.dtype(np.ulonglong)):
    handles(_dtype.type)(partial(_scalar, _dtype))


@handles(np.full)
def full(shape: Any, fill_value: Any, dtype: Any = None, order: str = "C") -> Traced:
    value = broadcast_to(asarray(fill_value, dtype).value, as_shape(shape))
    return in_order(Traced(value).as_array(), order)


@handles(np.zeros)
def zeros(shape: Any, dtype: Any = None, order: str = "C") -> Traced:
    return full(shape, 0, np.dtype(dtype), order)


@handles(np.ones)
def ones(shape: Any, dtype: Any = None, order: str = "C") -> Traced:
    return full(shape, 1, np.dtype(dtype), order)


@handles(np.empty)
def empty(shape: Any, dtype: Any = None, order: str = "C") -> Traced:
    return in_order(Traced(hlo.empty(as_shape(shape), scalar_of(dtype))).as_array(), order)


handles(np.ndarray)(lambda shape, dtype=None, *, order="C": empty(shape, dtype, order))


def _like(model: Any, dtype: Any, shape: Any) -> tuple[Any, Any]:
    """The shape and the type."""
    if not isinstance(model, Traced):
        model = asarray(model)
    return OpenShape(model.extents) if shape is None else shape, dtype or model.dtype


@handles(np.full_like)
def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
) -> Traced:
    shape, dtype = _like(a, dtype, shape)
    return full(shape, fill_value, dtype, order)


@handles(np.zeros_like)
def zeros_like(
    a: Any, dtype: Any = None, order: str = "K", subok: bool = True, shape: Any = None
) -> Traced:
    return zeros(*_like(a, dtype, shape), order)


@handles(np.ones_like)
def ones_like(
    a: Any, dtype: Any = None, order: str = "K", subok: bool = True, shape: Any = None
) -> Traced:
    return ones(*_like(a, dtype, shape), order)


@handles(np.empty_like)
def empty_like(
    a: Any, dtype: Any = None, order: str = "K", subok: bool = True, shape: Any = None
) -> Traced:
    return empty(*_like(a, dtype, shape), order)
