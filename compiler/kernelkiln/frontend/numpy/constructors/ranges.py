"""Evenly spaced numbers, and grids of them. Floats take NumPy's steps, so they round alike."""

from __future__ import annotations

import math
import operator
from functools import partial
from typing import Any

import numpy as np

from kernelkiln.abi import Status
from kernelkiln.compose.control import fail_if
from kernelkiln.dialects import hlo
from kernelkiln.dialects.num import Num
from kernelkiln.frontend import source
from kernelkiln.frontend.handlers import dispatch, handles
from kernelkiln.frontend.numpy import views
from kernelkiln.frontend.numpy.assembly import concatenate, stack
from kernelkiln.frontend.numpy.constructors.arrays import asarray
from kernelkiln.frontend.numpy.operands import as_shape, as_traced, as_value, common_type
from kernelkiln.frontend.numpy.traced import Order, Traced, extent_of, is_weak, size
from kernelkiln.frontend.refusals import unsupported
from kernelkiln.ir.extent import ZERO, Extent, call
from kernelkiln.ir.types import BOOL, I64


def _positions(count: Any) -> Any:
    return Traced(hlo.positions(as_shape(count)))


def _pythons(kind: type, number: Any) -> Any:
    return dispatch(kind, number) if isinstance(number, Traced) else kind(number)


@handles(np.arange)
def arange(start: Any = 0, stop: Any = None, step: Any = None, dtype: Any = None) -> Traced:
    start, stop = (0, start) if stop is None else (start, stop)
    step = 1 if step is None else step
    own = common_type(np.int64(0), start, stop, step)
    if own.kind == "c":
        raise unsupported("a range of complex numbers")
    if not isinstance(step, Traced) and step == 0:
        raise source.error("the step of a range cannot be 0")
    dtype = own.dtype if dtype is None else dtype
    if any(common_type(number).kind == "f" for number in (start, stop, step)):
        return _float_range(start, stop, step, dtype)
    ends = common_type(start, stop)
    if ends.kind in "iu" and ends is not I64 and (isinstance(start, Traced) or start != 0):
        # NumPy subtracts them in their own type, which wraps.
        start, stop = _pythons(int, start), _pythons(int, start) + _pythons(int, stop - start)
    if isinstance(step, Traced):
        start, stop, step = (_pythons(int, number) for number in (start, stop, step))
        length = call("max", extent_of(-((start - stop) // step)), ZERO)
    else:
        step = operator.index(step)
        distance = (extent_of(stop) - extent_of(start)) * (1 if step > 0 else -1)
        rounded_up = call("max", distance, ZERO) + (abs(step) - 1)
        length = call("floordiv", rounded_up, Extent.of(abs(step)))
    return asarray(_positions(size(length)) * step + Traced(as_value(start, I64)), dtype)


def _float_range(start: Any, stop: Any, step: Any, dtype: Any) -> Traced:
    """NumPy stores the first two elements, and goes on by their difference."""
    steps = _pythons(float, (stop - start) / step)
    is_endless = np.logical_not(abs(steps) < 2.0**63)
    fail_if(Num(as_value(is_endless, BOOL)), Status.BAD_VALUE, "arange: cannot compute length")
    at = _positions(size(call("max", extent_of(dispatch(math.ceil, steps)), ZERO)))
    first, second = (Traced(asarray(number, dtype).value) for number in (start, start + step))
    later = at.astype(dtype) * np.subtract(second, first) + first
    return asarray(np.where(at == 0, first, np.where(at == 1, second, later)))


@handles(np.linspace)
def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    start, stop = (end if is_weak(end) else asarray(end) for end in (start, stop))
    element = common_type(start, stop, 1.0)
    first, last = (Traced(as_value(end, element)) for end in (start, stop))
    span, at = np.subtract(last, first), _positions(num)
    gaps = at.size - bool(endpoint)
    at = at[(..., *[None] * as_traced(span).require_rank("np.linspace"))]
    divisor = Traced(as_value(np.maximum(gaps, 1), element))
    step, counts = span / divisor, at.astype(element.dtype)
    points = np.where(np.any(step == 0), counts / divisor * span, counts * step) + first
    if endpoint:
        points = np.where(at == np.maximum(gaps, 1), last, points)
    if dtype is not None:
        points = (np.floor(points) if np.issubdtype(dtype, np.integer) else points).astype(dtype)
    points = views.moveaxis(points, 0, axis) if axis else points
    return (points, np.where(gaps > 0, step, np.nan)[()]) if retstep else points


@handles(np.logspace)
def logspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    if not (is_weak(base) or np.ndim(base) == 0):
        start, stop, base = views.broadcast_arrays(start, stop, base)
    powers = asarray(np.power(base, linspace(start, stop, num, endpoint)), dtype)
    return views.moveaxis(powers, 0, axis) if axis else powers


def _open_grid(lines: list[Traced], places: list[int] | None = None) -> list[Traced]:
    """Each line along an axis of its own."""
    axes = range(len(lines))
    return [
        views.rearranged(line, [0 if number == place else None for number in axes])
        for line, place in zip(lines, places or axes, strict=True)
    ]


def _copies(arrays: Any) -> tuple[Traced, ...]:
    copies = tuple(Traced(array.value) for array in arrays)
    for copy in copies:
        copy.order = Order.CONTIGUOUS
    return copies


@handles(np.meshgrid)
def meshgrid(
    *xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[Traced, ...]:
    if indexing not in ("xy", "ij"):
        raise source.error("the indexing of np.meshgrid must be 'xy' or 'ij'")
    places = [1, 0, *range(2, len(xi))] if indexing == "xy" and len(xi) > 1 else None
    grid = tuple(_open_grid([views.flattened(asarray(x)) for x in xi], places))
    grid = grid if sparse else views.broadcast_arrays(*grid)
    return _copies(grid) if copy else grid


@handles(np.ix_)
def open_mesh(*lines: Any) -> tuple[Traced, ...]:
    arrays = map(asarray, lines)
    return tuple(
        _open_grid([dispatch(np.flatnonzero, x) if x.element is BOOL else x for x in arrays])
    )


@handles(np.indices)
def indices(dimensions: Any, dtype: Any = int, sparse: bool = False) -> Any:
    grid = _open_grid([asarray(_positions(count), dtype) for count in dimensions])
    return _copies(grid) if sparse else stack(views.broadcast_arrays(*grid))


def _sliced(line: slice, in_grid: bool) -> Any:
    """A complex step is a count of points, with both ends."""
    start, step = 0 if line.start is None else line.start, 1 if line.step is None else line.step
    if common_type(step).kind == "c":
        count = _pythons(int, abs(step))
        if not in_grid:
            return linspace(start, line.stop, count)
        return _positions(count) * ((line.stop - start) / np.maximum(count - 1, 1)) + start
    numbers = arange(start, line.stop, step)
    is_rounded = in_grid and numbers.element.kind == "f"
    return _positions(numbers.size) * np.multiply(step, 1.0) + start if is_rounded else numbers


def _grid(is_open: bool, _: Any, key: Any) -> Any:
    if not isinstance(key, tuple):
        return _sliced(key, in_grid=key.step is not None and common_type(key.step).kind == "c")
    lines = [_sliced(line, in_grid=True) for line in key]
    grid = _open_grid([asarray(line, common_type(*lines).dtype) for line in lines])
    return _copies(grid) if is_open else stack(views.broadcast_arrays(*grid))


handles((type(np.mgrid), "__getitem__"))(partial(_grid, False))
handles((type(np.ogrid), "__getitem__"))(partial(_grid, True))


def _pieces(key: Any) -> list[Traced]:
    entries = key if isinstance(key, tuple) else (key,)
    if isinstance(entries[0], str):
        raise unsupported("np.r_ or np.c_ with a directive")
    parts = [_sliced(e, in_grid=False) if isinstance(e, slice) else e for e in entries]
    parts = [part if is_weak(part) else asarray(part) for part in parts]
    dtype = common_type(*parts).dtype
    return [dispatch(np.atleast_1d, asarray(part, dtype)) for part in parts]


@handles((type(np.r_), "__getitem__"))
def _joined(_: Any, key: Any) -> Traced:
    return concatenate(_pieces(key))


@handles((type(np.c_), "__getitem__"))
def _side_by_side(_: Any, key: Any) -> Traced:
    return concatenate([x[:, None] if x.ndim == 1 else x for x in _pieces(key)], -1)


def _window(terms: tuple[float, ...], M: Any) -> Any:
    """A sum of cosines."""
    count: Any = size(call("max", extent_of(M), ZERO))
    n = (2 * _positions(count) + 1 - count).astype(np.float64)
    waves = (term * np.cos(k * np.pi * n / (count - 1)) for k, term in enumerate(terms[1:], 1))
    return np.where(count == 1, 1.0, sum(waves, terms[0]))


handles(np.hanning)(partial(_window, (0.5, 0.5)))
handles(np.hamming)(partial(_window, (0.54, 0.46)))
handles(np.blackman)(partial(_window, (0.42, 0.5, 0.08)))
