"""Differences and integrals of sampled functions."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import implements
from kernelkiln.frontend.numpy.additions import asarray, full
from kernelkiln.frontend.numpy.intrinsics import is_static, shifted
from kernelkiln.frontend.numpy.operands import axis_numbers
from kernelkiln.frontend.routines.axes import (
    along,
    from_end,
    is_vector,
    laid_along,
    require_at_least,
    require_same,
)

_EARLIER, _LATER = slice(None, -1), slice(1, None)
_NEIGHBOURS = slice(None, -2), slice(1, -1), slice(2, None)
"""Before, at and after each point that has both."""


@implements(np.gradient)
def gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Any:
    f = asarray(f)
    axes = axis_numbers(list(range(f.ndim)) if axis is None else axis, f.extents)
    spacings = varargs or (1.0,)
    if len(spacings) == 1 and not np.ndim(spacings[0]):
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise TypeError("np.gradient takes one spacing, or one for each axis")
    if edge_order not in (1, 2):
        raise ValueError("the edge_order of np.gradient must be 1 or 2")
    f = f.astype(np.float64) if f.dtype.kind in "iu" else f
    slopes = tuple(
        _slopes(f, number - len(f.extents), spacing, edge_order)
        for number, spacing in zip(axes, spacings, strict=True)
    )
    return slopes[0] if len(slopes) == 1 else slopes


def _slopes(f: Any, axis: int, spacing: Any, order: int) -> Any:
    require_at_least(f.shape[axis], order + 1, f"np.gradient needs {order + 1} points on each axis")
    if order == 1 and not np.ndim(spacing):
        return _central(f, axis, spacing)
    if np.ndim(spacing):
        steps = _steps(asarray(spacing), f.shape[axis])
        # NumPy takes equal steps as one number, and then leaves a point's own value out.
        both = _of_even(f, axis, steps[0], order), _of_uneven(f, axis, steps, order)
        is_even = np.all(steps == steps[0])
        parts = [np.where(is_even, even, uneven) for even, uneven in zip(*both, strict=True)]
    else:
        parts = _of_even(f, axis, spacing, order)
    slopes = np.empty_like(f)
    for place, part in zip((0, _NEIGHBOURS[1], -1), parts, strict=True):
        slopes[along(axis, place)] = part
    return slopes


def _central(f: Any, axis: int, step: Any) -> Any:
    """One formula serves the ends too, so it can fuse with what uses the slopes."""
    rise = shifted(f, axis, 1) - shifted(f, axis, -1)
    has_inverse = is_static(step) and f.dtype.kind == "f" and step in (0.25, 0.5, 1, 2, 4)
    ends, within = (1 / step, 0.5 / step) if has_inverse else (step, 2.0 * step)
    sizes = full(f.shape[axis], within, np.result_type(rise, within))
    sizes[0] = sizes[-1] = ends
    laid = laid_along(axis, sizes)
    return (rise * laid if has_inverse else rise / laid).astype(f.dtype)


def _steps(coordinates: Any, count: Any) -> Any:
    if coordinates.ndim != 1:
        raise ValueError("a spacing must be a number or a vector of coordinates")
    require_same(len(coordinates), count, "np.gradient needs a coordinate for each point")
    return np.diff(coordinates.astype(float) if coordinates.dtype.kind in "iu" else coordinates)


def _weighted(f: Any, axis: int, places: Any, weights: Any) -> Any:
    a, b, c = (w * f[along(axis, place)] for w, place in zip(weights, places, strict=True))
    return a + b + c


def _chords(f: Any, axis: int, first_step: Any, last_step: Any) -> tuple[Any, Any]:
    a, b, y, z = (f[along(axis, place)] for place in (0, 1, -2, -1))
    return (b - a) / first_step, (z - y) / last_step


def _of_even(f: Any, axis: int, step: Any, order: int) -> list[Any]:
    """The slopes at the first point, within, and at the last."""
    before, _, after = (f[along(axis, place)] for place in _NEIGHBOURS)
    if order == 1:
        first, last = _chords(f, axis, step, step)
    else:
        first = _weighted(f, axis, (0, 1, 2), (-1.5 / step, 2.0 / step, -0.5 / step))
        last = _weighted(f, axis, (-3, -2, -1), (0.5 / step, -2.0 / step, 1.5 / step))
    return [first, (after - before) / (2.0 * step), last]


def _of_uneven(f: Any, axis: int, steps: Any, order: int) -> list[Any]:
    """Those of the parabola through three points, which are `g` and then `h` apart."""
    g, h = laid_along(axis, steps[:-1]), laid_along(axis, steps[1:])
    weights = -h / (g * (g + h)), (h - g) / (g * h), g / (h * (g + h))
    inner = _weighted(f, axis, _NEIGHBOURS, weights)
    if order == 1:
        first, last = _chords(f, axis, steps[0], steps[-1])
    else:
        first = _weighted(f, axis, (0, 1, 2), _at_first_point(steps[0], steps[1]))
        last = -_weighted(f, axis, (-1, -2, -3), _at_first_point(steps[-1], steps[-2]))
    return [first, inner, last]


def _at_first_point(g: Any, h: Any) -> tuple[Any, ...]:
    return -(2.0 * g + h) / (g * (g + h)), (g + h) / (g * h), -g / (h * (g + h))


@implements(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y = asarray(y)
    own = from_end(axis, y)
    if x is not None:
        x = asarray(x)
        dx = laid_along(own, np.diff(x)) if is_vector(x) else np.diff(x, axis=axis)
    return (dx * (y[along(own, _LATER)] + y[along(own, _EARLIER)]) / 2.0).sum(axis)


@implements(np.ediff1d)
def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    line = np.ravel(ary)
    parts = [np.ravel(p) for p in (to_begin, line[1:] - line[:-1], to_end) if p is not None]
    return np.concatenate(parts, dtype=line.dtype)


@implements(np.unwrap)
def unwrap(p: Any, discont: Any = None, axis: int = -1, *, period: Any = 2 * np.pi) -> Any:
    p = asarray(p)
    axis = from_end(axis, p)
    steps = np.diff(p, axis=axis)
    dtype = np.result_type(steps, period)
    half = period // 2 if dtype.kind in "iu" else period / 2
    wrapped = np.mod(steps - -half, period) + -half
    # A step of half a period keeps its direction.
    is_halfway = (wrapped == -half) & (steps > 0) & (dtype.kind not in "iu" or period % 2 == 0)
    jumps = np.where(is_halfway, half, wrapped) - steps
    jumps = np.where(abs(steps) < (period / 2 if discont is None else discont), 0, jumps)
    unwrapped = p.astype(dtype)
    unwrapped[along(axis, _LATER)] = p[along(axis, _LATER)] + jumps.cumsum(axis)
    return unwrapped


@implements(np.geomspace)
def geomspace(
    start: Any, stop: Any, num: Any = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0
) -> Any:
    start, stop = asarray(start), asarray(stop)
    if np.any(start == 0) | np.any(stop == 0):
        raise ValueError("Geometric sequence cannot include zero")
    own = np.result_type(start, stop, 1.0, np.dtype(dtype))
    # Turned so that it starts on the positive axis, where a logarithm has no cut.
    sign = np.sign(start.astype(own))
    first, last = start.astype(own) / sign, stop.astype(own) / sign
    points = np.logspace(np.log10(first), np.log10(last), num, endpoint)
    at = laid_along(-points.ndim, np.arange(len(points)))
    points = np.where((at == num - 1) & bool(endpoint), last, points)
    return np.moveaxis(np.where(at == 0, first, points) * sign, 0, axis).astype(dtype or own)
