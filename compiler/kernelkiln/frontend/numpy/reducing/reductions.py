"""NumPy's reductions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from kernelkiln.compose import procedures, scans
from kernelkiln.dialects import arith, hlo
from kernelkiln.dialects.num import Num, nums, select, values
from kernelkiln.frontend import source
from kernelkiln.frontend.handlers import handles
from kernelkiln.frontend.numpy.operands import (
    as_mask,
    as_traced,
    as_value,
    axis_number,
    axis_numbers,
    broadcast_to,
    require,
    scalar_of,
)
from kernelkiln.frontend.numpy.traced import Traced
from kernelkiln.frontend.numpy.ufuncs import (
    call,
    has_op,
    op_for,
    require_whole_powers,
    store,
    store_result,
)
from kernelkiln.frontend.refusals import needs_rank
from kernelkiln.ir import extent as extents
from kernelkiln.ir.core import Op, Region, Value, building, insert
from kernelkiln.ir.extent import ONE, Extent, Lead, Shape
from kernelkiln.ir.types import I64, Scalar, Tensor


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
_WIDENED = (np.add, np.subtract, np.multiply, np.divide, np.logaddexp, np.logaddexp2, np.hypot)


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
    is_narrowed = (
        out is not None and element.kind in "iu" and not np.can_cast(element.dtype, out.dtype)
    )
    if is_narrowed and ufunc.identity is None:
        raise source.error(
            f"NumPy may wrap the steps of this {ufunc.__name__} to {out.dtype}",
            "leave out= out, and convert the result with .astype",
        )
    if initial is None or (initial is _IDENTITY and ufunc.identity is None):
        if where is not True:
            raise source.error(f"np.{ufunc.__name__} with where= needs initial=")
        _require_elements(x.extents, axes, f"the {ufunc.__name__}")
    mask = None if where is True else broadcast_to(as_mask(where), x.extents)
    if not has_op(ufunc, element) or (op := op_for(ufunc.__name__, element)) not in IDENTITIES:
        start = None if initial is None or initial is _IDENTITY else as_value(initial, element)
        value = arith.cast(
            _in_order(ufunc, terms_of(ufunc, x, element), axes, start, mask), element
        )
        return store_result(
            Traced(restore_axes(value, x.extents, axes) if keepdims else value), out, "unsafe"
        )
    value, identity = as_value(x, element), element.dtype.type(IDENTITIES[op](element))
    if ufunc in _OF_MAGNITUDES:
        value = abs(Num(value)).value
    if mask is not None:
        value = as_value(np.where(Traced(mask), Traced(value), identity))
    value = hlo.reduce_by(op, value, axes, identity)
    result = Traced(restore_axes(value, x.extents, axes) if keepdims else value)
    if initial is not None and initial is not _IDENTITY:
        result = ufunc(Traced(as_value(initial, element)), result)
    return store_result(result, out, "unsafe")


def terms_of(ufunc: np.ufunc, x: Traced, element: Scalar) -> Value:
    """Steps of plain arithmetic on 16-bit floats are not rounded to those."""
    terms = as_value(x, element)
    return arith.widened(terms) if element in arith.HALVES and ufunc in _WIDENED else terms


def combiner(ufunc: np.ufunc, element: Scalar) -> procedures.Combine:
    """The ufunc as scalar code. It makes no checks."""
    if has_op(ufunc, element):
        return lambda a, b: [arith.elementwise(op_for(ufunc.__name__, element), *a, *b)]
    return formula_of(ufunc, [element, element])


def formula_of(ufunc: np.ufunc, elements: Sequence[Scalar]) -> procedures.Combine:
    """Likewise, for operands of these types."""
    region = Region(Tensor((), element) for element in elements)
    with building(region):
        result = as_value(call(ufunc, *map(Traced, region.args)))
    return lambda a, b: on_scalars(
        region.ops, dict(zip(region.args, a + b, strict=False)), [result]
    )


def on_scalars(ops: list[Op], scalars: dict[Value, Value], wanted: list[Value]) -> list[Value]:
    """Builds elementwise ops of rank 0 again, on what `scalars` has for their operands."""
    for op in ops:
        if isinstance(op, hlo.Splat):
            scalars[op.result] = scalars[op.operands[0]]
        else:
            copy = insert(op.clone(scalars))
            copy.result.type = op.result.element
    return [scalars[value] for value in wanted]


def _in_order(
    ufunc: np.ufunc, x: Value, axes: list[int], start: Value | None, mask: Value | None
) -> Value:
    """The reduction of a ufunc whose steps cannot be reordered."""
    shape = x.shaped.shape
    if len(axes) > 1:
        raise source.error(f"np.{ufunc.__name__} can reduce only one axis, as its order matters")
    if not axes:
        shape, axes, along = (*shape, ONE), [len(shape)], extents.identity(shape)
        x, mask = hlo.view(x, shape, along), mask and hlo.view(mask, shape, along)
    (number,) = axes
    if shape[number].lead:
        raise needs_rank(f"np.{ufunc.__name__}.reduce")
    space, first = procedures.apart(shape, axes)
    if start is None:
        start = hlo.view(x, space, first)
        rest = tuple(own - int(n == number) for n, own in enumerate(shape))
        x = hlo.view(
            x, rest, [at + int(n == number) for n, at in enumerate(extents.identity(rest))]
        )
    if ufunc is np.power:
        exponents = x if mask is None else select(Num(mask), Num(x), 0).value
        require_whole_powers(Traced(exponents), x.element, x.shaped.shape)
    combine = combiner(ufunc, x.element)

    def step(total: list[Value], own: list[Value]) -> Sequence[Value]:
        (new,) = combine(total, own[:1])
        return [select(Num(own[1]), Num(new), Num(*total)).value if own[1:] else new]

    start = hlo.broadcast(arith.cast(start, x.element), space)
    return scans.fold(start, [x] if mask is None else [x, mask], number, step)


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
    return reduce_ufunc(np.add, as_traced(a).astype(bool), axis, keepdims=keepdims)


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
    if found.op and a.element.kind in "biuf" and a.element not in arith.HALVES:
        found.op.attrs["extreme"] = "maximum" if name == "argmax" else "minimum"
    if out is not None and not np.can_cast(out.dtype, I64.dtype):
        raise source.error(f"{name} cannot store positions in an array of {out.dtype}")
    return store_result(Traced(restore_axes(found, shape, axes) if keepdims else found), out)


handles(np.argmax)(partial(_position_of_extreme, "argmax"))
handles(np.argmin)(partial(_position_of_extreme, "argmin"))
