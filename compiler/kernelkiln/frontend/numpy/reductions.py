"""NumPy's reductions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from kernelkiln.dialects import arith, hlo
from kernelkiln.dialects.num import Num, nums, select, values
from kernelkiln.frontend import source
from kernelkiln.frontend.handlers import handles
from kernelkiln.frontend.numpy.operands import (
    as_traced,
    as_value,
    axis_number,
    axis_numbers,
    broadcast_to,
    require,
    scalar_of,
)
from kernelkiln.frontend.numpy.traced import Traced
from kernelkiln.frontend.numpy.ufuncs import op_for, store, store_result
from kernelkiln.frontend.refusals import unsupported
from kernelkiln.ir import extent as extents
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import ONE, Extent, Lead, Shape
from kernelkiln.ir.types import BOOL, I64, Scalar


def _extremes(element: Scalar) -> tuple[Any, Any]:
    if element.kind in "iu":
        return np.iinfo(element.dtype).min, np.iinfo(element.dtype).max
    top = complex(np.inf, np.inf) if element.kind == "c" else np.inf
    return (False, True) if element.kind == "b" else (-top, top)


def _lowest(element: Scalar) -> Any:
    return _extremes(element)[0]


def _highest(element: Scalar) -> Any:
    return _extremes(element)[1]


IDENTITIES: dict[str, Callable[[Scalar], Any]] = {
    "arith.add": lambda element: 0,
    "arith.mul": lambda element: 1,
    "arith.or": lambda element: 0,
    "arith.xor": lambda element: 0,
    "arith.and": lambda element: ~element.dtype.type(0),
    "math.maximum": _lowest,
    "math.minimum": _highest,
    "math.fmax": lambda element: np.nan if element.kind in "fc" else _lowest(element),
    "math.fmin": lambda element: np.nan if element.kind in "fc" else _highest(element),
    "math.logaddexp": _lowest,
    "math.logaddexp2": _lowest,
    "math.hypot": lambda element: 0,
    "math.gcd": lambda element: 0,
}
_OF_MAGNITUDES = (np.hypot, np.gcd)
"""Their identity leaves a number unchanged only if that is not negative."""


def restore_axes(reduced: Value, shape: Shape, axes: Sequence[int]) -> Value:
    """What `keepdims` does."""

    def unit(extent: Extent) -> Extent:
        lead = extent.lead
        return Extent.of(Lead(()) | Lead((), lead.sized + lead.ranked)) if lead else ONE

    kept = [extents.axis(number) for number in range(len(shape)) if number not in axes]
    restored = tuple(unit(e) if number in axes else e for number, e in enumerate(shape))
    return hlo.view(reduced, restored, kept)


def _require_elements(shape: Shape, axes: Sequence[int], what: str) -> None:
    for number in axes:
        if not shape[number].is_unit:
            name = "an axis of `...`" if shape[number].lead else shape[number]
            require(shape[number] - 1, f"{what} needs at least one element, but {name} is 0")


_IDENTITY = object()
"""The default of `initial`. None would say that there is no initial value at all."""


def folded_in(ufunc: np.ufunc, x: Traced, dtype: Any, out: Any) -> Scalar:
    """The type in which NumPy reduces or accumulates. A wider `out` widens it."""
    if dtype is not None or out is None or ufunc.__name__.startswith("logical_"):
        return scalar_of(ufunc.reduce(np.ones(1, x.dtype), dtype=dtype).dtype)
    given = out.dtype, x.dtype, None
    return scalar_of(ufunc.resolve_dtypes(given, reduction=True, casting="unsafe")[0])


@handles((np.ufunc, "reduce"))
def reduce_ufunc(
    ufunc: np.ufunc,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = _IDENTITY,
    where: Any = True,
) -> Traced:
    x = as_traced(array)
    axes = axis_numbers(None if not x.extents and axis in (0, -1) else axis, x.extents)
    out = out[0] if isinstance(out, tuple) else out
    element = folded_in(ufunc, x, dtype, out)
    op = op_for(ufunc.__name__, element)
    is_narrowed = (
        out is not None and element.kind in "iu" and not np.can_cast(element.dtype, out.dtype)
    )
    if is_narrowed and ufunc.identity is None:
        raise source.error(
            f"NumPy may wrap the steps of this {ufunc.__name__} to {out.dtype}",
            "leave out= out, and convert the result with .astype",
        )
    if op not in IDENTITIES:
        if len(axes) != 1 or initial is not _IDENTITY or where is not True:
            raise unsupported(f"np.{ufunc.__name__}.reduce with several axes, initial= or where=")
        _require_elements(x.extents, axes, f"np.{ufunc.__name__}.reduce")
        steps = ufunc.accumulate(x, axes[0] - len(x.extents), dtype)
        last: Any = np.take(steps, [-1] if keepdims else -1, axes[0] - len(x.extents))
        return store_result(last, out)
    identity = element.dtype.type(IDENTITIES[op](element))
    if initial is None or (initial is _IDENTITY and ufunc.identity is None):
        if where is not True:
            raise source.error(f"np.{ufunc.__name__} with where= needs initial=")
        _require_elements(x.extents, axes, f"the {ufunc.__name__}")
    value = as_value(x, element)
    if ufunc in _OF_MAGNITUDES:
        value = abs(Num(value)).value
    if where is not True:
        if isinstance(where, Traced | np.ndarray) and where.dtype != bool:
            raise source.error(f"where= must be bool, not {where.dtype}", "compare it with 0")
        mask = Traced(broadcast_to(as_value(where, BOOL), x.extents))
        value = as_value(np.where(mask, Traced(value), identity))
    value = hlo.reduce_by(op, value, axes, identity)
    result = Traced(restore_axes(value, x.extents, axes) if keepdims else value)
    if initial is not None and initial is not _IDENTITY:
        result = ufunc(Traced(as_value(initial, element)), result)
    return store_result(result, out)


def _handle_as(ufunc: np.ufunc, *functions: object) -> None:
    """These reduce every axis by default, and only `sum` and `prod` take a dtype."""

    @handles(*functions)
    def reduce_all_by_default(a: Any, axis: Any = None, *more: Any, **named: Any) -> Traced:
        skipped: list[Any] = [None] if more and ufunc not in (np.add, np.multiply) else []
        return reduce_ufunc(ufunc, a, axis, *skipped, *more, **named)


_handle_as(np.add, np.sum)
_handle_as(np.multiply, np.prod)
_handle_as(np.maximum, np.max, np.amax)
_handle_as(np.minimum, np.min, np.amin)
_handle_as(np.logical_or, np.any)
_handle_as(np.logical_and, np.all)


@handles(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Traced:
    return reduce_ufunc(np.add, a != 0, axis, keepdims=keepdims)


@handles(np.ptp)
def peak_to_peak(a: Any, axis: Any = None, out: Any = None, keepdims: bool = False) -> Traced:
    greatest = a.max(axis, out, keepdims)
    return store(greatest - a.min(axis, keepdims=keepdims), out)


def _position_of_extreme(
    name: str, a: Traced, axis: Any = None, out: Any = None, *, keepdims: bool = False
) -> Traced:
    """As in NumPy, a NaN beats every number, and the first of equals wins."""
    shape = a.extents
    if axis is None:
        axes, positions = list(range(len(shape))), hlo.positions(shape)
    else:
        axes = [axis_number(axis, shape)]
        positions = hlo.view(hlo.positions((shape[axes[0]],)), shape, [extents.axis(axes[0])])
    _require_elements(shape, axes, name)

    def holds_against(x: Num, y: Num) -> Num:
        return (x >= y if name == "argmax" else x <= y) | x.ne(x)

    def combine(first: list[Value], second: list[Value]) -> list[Value]:
        (x, i), (y, j) = nums(first), nums(second)
        is_earlier = i < j
        wins = is_earlier & holds_against(x, y) | ~is_earlier & ~holds_against(y, x)
        return values([select(wins, x, y), select(wins, i, j)])

    worst = _lowest(a.element) if name == "argmax" else _highest(a.element)
    _, found = hlo.reduce([a.value, positions], axes, [worst, _highest(I64)], combine)
    if found.op and a.element.kind in "iuf" and a.element not in arith.HALVES:
        found.op.attrs["extreme"] = "maximum" if name == "argmax" else "minimum"
    if out is not None and not np.can_cast(out.dtype, I64.dtype):
        raise source.error(f"{name} cannot store positions in an array of {out.dtype}")
    return store_result(Traced(restore_axes(found, shape, axes) if keepdims else found), out)


handles(np.argmax)(partial(_position_of_extreme, "argmax"))
handles(np.argmin)(partial(_position_of_extreme, "argmin"))
