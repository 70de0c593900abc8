"""Running totals and sorts, which go through an axis in order."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from kernelkiln.compose import movement, scans, sorting
from kernelkiln.dialects import arith
from kernelkiln.dialects.num import Num
from kernelkiln.frontend.handlers import handles
from kernelkiln.frontend.numpy.operands import as_traced, axis_number
from kernelkiln.frontend.numpy.reducing.reductions import combiner, folded_in, terms_of
from kernelkiln.frontend.numpy.traced import Traced
from kernelkiln.frontend.numpy.ufuncs import require_whole_powers, store_result
from kernelkiln.frontend.numpy.views import flattened
from kernelkiln.ir.core import Value

_ASSOCIATIVE = {
    np.add, np.multiply, np.maximum, np.minimum, np.fmax, np.fmin, np.logaddexp, np.logaddexp2,
    np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.logical_and, np.logical_or, np.logical_xor,
}  # fmt: skip


@handles((np.ufunc, "accumulate"))
def accumulate(
    ufunc: np.ufunc, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None
) -> Traced:
    x = as_traced(array)
    out = out[0] if isinstance(out, tuple) else out
    element, along = folded_in(ufunc, x, dtype, out), axis_number(axis, x.extents)
    if ufunc is np.power:
        exponents = x[..., 1:, *[slice(None)] * (len(x.extents) - along - 1)]
        require_whole_powers(exponents, element, exponents.extents)
    terms = terms_of(ufunc, x, element)
    combine = combiner(ufunc, terms.element)
    # A part's product may overflow, though a zero or a small number comes before it.
    regroups = ufunc in _ASSOCIATIVE and not (ufunc is np.multiply and element.kind in "fc")
    (totals,) = scans.scan([terms], along, combine, associative=regroups)
    return store_result(Traced(arith.cast(totals, element)), out, "unsafe")


def _running(
    ufunc: np.ufunc, a: Traced, axis: Any = None, dtype: Any = None, out: Any = None
) -> Traced:
    if axis is None or not a.extents:
        a, axis = flattened(a), 0
    return accumulate(ufunc, a, axis, dtype, out)


def _running_without_nan(ufunc: np.ufunc, a: Any, *more: Any, **named: Any) -> Traced:
    return _running(
        ufunc, as_traced(np.where(np.isnan(a), a.dtype.type(ufunc.identity), a)), *more, **named
    )


handles(np.cumsum)(partial(_running, np.add))
handles(np.cumprod)(partial(_running, np.multiply))
handles(np.nancumsum)(partial(_running_without_nan, np.add))
handles(np.nancumprod)(partial(_running_without_nan, np.multiply))


@handles(np.argsort)
def argsort(a: Traced, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Traced:
    """It is stable whatever the kind."""
    if axis is None or not a.extents:
        a, axis = flattened(a), 0
    return Traced(sorting.stable_order(_keys(a), axis_number(axis, a.extents)).value)


@handles(np.sort)
def sort(a: Traced, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Traced:
    if axis is None:
        a, axis = flattened(a), 0
    along = axis_number(axis, a.extents)
    # Equal floats can be told apart, by the sign of a zero or the bits of a NaN.
    shows_order = a.element.kind == "f" and (stable or kind in ("stable", "mergesort"))
    if not (shows_order or a.element.kind == "c"):
        return Traced(sorting.sorted_values(a.value, along))
    order = Num(argsort(a, axis).value)
    return Traced(
        movement.take_along(a.value, order, along, movement.is_within(order, a.extents[along]))
    )


def _keys(x: Any) -> list[Value]:
    """The most significant first. NumPy sorts complex numbers by which parts are NaN at first."""
    if x.element.kind != "c":
        return [x.value]
    gaps = np.isnan(x.real).astype(np.int8) * 2 + np.isnan(x.imag)
    return [gaps.value, x.real.value, x.imag.value]


def order_by(keys: list[Traced], axis: int) -> Traced:
    """The stable order by arrays of one shape, the most significant first."""
    parts = [part for key in keys for part in _keys(key)]
    return Traced(sorting.stable_order(parts, axis_number(axis, keys[0].extents)).value)
