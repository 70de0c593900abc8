"""Means and variances, and the reductions that skip NaN, in terms of plain reductions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from kernelkiln.abi import Status
from kernelkiln.compose.control import fail_if
from kernelkiln.dialects.arith import computed_in
from kernelkiln.dialects.num import Num
from kernelkiln.frontend import source
from kernelkiln.frontend.handlers import handles
from kernelkiln.frontend.numpy.operands import (
    as_traced,
    as_value,
    axis_numbers,
    broadcast_to,
    common_type,
    require_equal,
    scalar_of,
)
from kernelkiln.frontend.numpy.reducing.reductions import reduce_ufunc
from kernelkiln.frontend.numpy.traced import Traced, size
from kernelkiln.frontend.numpy.ufuncs import store_result
from kernelkiln.frontend.refusals import unsupported
from kernelkiln.ir.extent import product


def _widened(a: Traced, dtype: Any = None, out: Any = None) -> tuple[Any, np.dtype[Any]]:
    """The array in the type to compute in, and the type to round the answer to, once."""
    answer = scalar_of(dtype or (np.float64 if a.element.kind in "biu" else a.dtype))
    wide = computed_in(answer).dtype
    if out is not None and dtype is None:
        wide = np.result_type(wide, out.dtype)
    return a.astype(wide), answer.dtype


def _delivered(result: Any, answer: np.dtype[Any], out: Any) -> Traced:
    """An `out` of floats gets the digits that the answer's own type has no room for."""
    keeps_digits = out is not None and out.dtype.kind not in "biu"
    return store_result(result if keeps_digits else result.astype(answer), out)


def _real(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.finfo(dtype).dtype if dtype.kind == "c" else dtype


def _squared_magnitude(x: Any) -> Any:
    return x.real * x.real + x.imag * x.imag if x.dtype.kind == "c" else x * x


def _adapted(number: Any, to: Traced) -> Traced:
    """As a Python number would, it takes the type of the floats that it meets."""
    return Traced(as_value(number, to.element if to.element.kind in "fc" else None))


def _count(x: Traced, axis: Any, keepdims: bool, where: Any) -> Any:
    """How many elements go into each result."""
    if where is True:
        return size(product(x.extents[number] for number in axis_numbers(axis, x.extents)))
    return np.sum(np.ones_like(x, np.int64), axis, keepdims=keepdims, where=where)


@handles(np.mean)
def mean(
    a: Traced,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Traced:
    x, answer = _widened(a, dtype, out)
    total = x.sum(axis, x.dtype, keepdims=keepdims, where=where)
    return _delivered(total / _adapted(_count(x, axis, keepdims, where), total), answer, out)


def _spread(
    finish: Callable[[Any], Any],
    a: Traced,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: Any = None,
    skips_nan: bool = False,
) -> Traced:
    """The variance, in two passes, which do not cancel."""
    x, answer = _widened(a, dtype, out)
    if x.element.kind not in "fc":
        raise unsupported(f"a variance in {x.dtype}")
    skips_nan = skips_nan and a.element.kind in "fc"
    where = _without_nan(x, where) if skips_nan else where
    if correction is not None and (isinstance(ddof, Traced) or ddof):
        raise source.error("ddof= and correction= cannot both be given")
    deviations = x - (np.mean(x, axis, keepdims=True, where=where) if mean is None else mean)
    count = _count(x, axis, keepdims, where)
    squares = _squared_magnitude(deviations).sum(axis, keepdims=keepdims, where=where)
    if mean is None:
        # The mean's own rounding error adds its square to every term. The same pass measures it.
        error = deviations.sum(axis, keepdims=keepdims, where=where) / _adapted(count, x)
        corrected = np.maximum(squares - _squared_magnitude(error) * _adapted(count, squares), 0)
        squares = np.where(squares < np.inf, corrected, squares)
    elif dtype is None and not skips_nan and a.element.kind in "fc":
        answer = common_type(a, mean).dtype
    freedom = count - (ddof if correction is None else correction)
    too_few = np.nan if skips_nan else 0.0
    freedom = _adapted(np.where(freedom > 0.0, freedom, too_few), squares)
    return _delivered(finish(squares / freedom), _real(answer), out)


handles(np.var)(lambda *args, **named: _spread(np.positive, *args, **named))
handles(np.std)(lambda *args, **named: _spread(np.sqrt, *args, **named))
handles(np.nanvar)(lambda *args, **named: _spread(np.positive, *args, **named, skips_nan=True))
handles(np.nanstd)(lambda *args, **named: _spread(np.sqrt, *args, **named, skips_nan=True))


@handles(np.average)
def average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    x: Any = as_traced(a)
    if weights is None:
        result = mean(x, axis, keepdims=keepdims)
        if not returned:
            return result
        count = as_value(_count(x, axis, keepdims, True), result.element)
        return result, Traced(broadcast_to(count, result.extents))
    w: Any = as_traced(weights)
    complaint = "the weights must have the array's shape, or that of its one `axis`"
    if len(w.extents) == len(x.extents) and w.has_lead == x.has_lead:
        for pair in zip(w.value.shaped.named_shape, x.value.shaped.named_shape, strict=True):
            require_equal(*pair, complaint)
    else:
        axes = axis_numbers(axis, x.extents)
        if axis is None or len(axes) != 1 or len(w.extents) != 1 or w.has_lead:
            raise source.error(complaint)
        require_equal(w.extents[0], x.extents[axes[0]], complaint)
        w = w[(..., *[None] * (len(x.extents) - 1 - axes[0]))]
    x, answer = _widened(x, np.result_type(x, w, *[np.float64] * (x.element.kind in "biu")))
    x, w = np.broadcast_arrays(x, w.astype(x.dtype))
    scale = w.sum(axis, keepdims=keepdims)
    fail_if(Num(scale.value).eq(0), Status.ZERO_DIVISION, "the weights of np.average sum to zero")
    result = ((x * w).sum(axis, keepdims=keepdims) / scale).astype(answer)
    return (result, scale.astype(answer)) if returned else result


def _without_nan(x: Any, where: Any) -> Any:
    return ~np.isnan(x) & where if x.element.kind in "fc" else where


def _skipping_nan(function: Callable[..., Any]) -> Callable[..., Any]:
    def skipping(a: Traced, *args: Any, where: Any = True, **named: Any) -> Any:
        return function(a, *args, where=_without_nan(a, where), **named)

    return skipping


def _extreme_skipping_nan(ufunc: np.ufunc) -> Callable[..., Any]:
    return lambda a, axis=None, *args, **named: reduce_ufunc(ufunc, a, axis, None, *args, **named)


def _position_skipping_nan(position: Callable[..., Any], worst: float) -> Callable[..., Any]:
    def skipping(a: Traced, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> Any:
        if a.element.kind not in "fc":
            return position(a, axis, out, keepdims=keepdims)
        is_nan = np.isnan(a)
        complaint = f"nan{position.__name__} has found nothing but NaN"
        fail_if(Num(as_value(is_nan.all(axis))), Status.BAD_VALUE, complaint)
        return position(np.where(is_nan, a.dtype.type(worst), a), axis, out, keepdims=keepdims)

    return skipping


handles(np.nansum)(_skipping_nan(np.sum))
handles(np.nanprod)(_skipping_nan(np.prod))
handles(np.nanmean)(_skipping_nan(np.mean))
handles(np.nanmax)(_extreme_skipping_nan(np.fmax))
handles(np.nanmin)(_extreme_skipping_nan(np.fmin))
handles(np.nanargmax)(_position_skipping_nan(np.argmax, -math.inf))
handles(np.nanargmin)(_position_skipping_nan(np.argmin, math.inf))
