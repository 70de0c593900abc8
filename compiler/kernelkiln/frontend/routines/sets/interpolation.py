"""Piecewise linear interpolation."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import implements
from kernelkiln.frontend.numpy import complex_parts
from kernelkiln.frontend.numpy.additions import asarray
from kernelkiln.frontend.numpy.intrinsics import (
    channels_at,
    is_gpu,
    is_static,
    nearest,
    refuse_if,
    shaped,
    vector,
    with_next,
)
from kernelkiln.frontend.routines.axes import (
    require_at_least,
)
from kernelkiln.frontend.routines.sets.searching import places_in

_FEW_SAMPLES, _KEYS_PER_SAMPLE = 256, 8


@implements(np.interp)
def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    x, xp, fp = asarray(x), vector(xp), vector(fp)
    if "c" in (x.dtype.kind, xp.dtype.kind):
        raise TypeError("np.interp takes no complex numbers as x or xp")
    x, xp = x.astype(np.float64), xp.astype(np.float64)
    fp = fp.astype(np.complex128 if fp.dtype.kind == "c" else np.float64)
    fp = shaped(fp, xp.shape, "fp and xp are not of the same length")
    require_at_least(len(xp), 1, "the array of sample points is empty")
    if period is not None:
        refuse_if(period == 0, "the period must not be 0")
        x, left, right = x % abs(period), None, None
        xp, fp = _wrapped(xp, fp, abs(period))
    after, last = places_in(xp, x, "right"), len(xp) - 1
    left = fp[0] if left is None else asarray(left, fp.dtype)
    right = fp[last] if right is None else asarray(right, fp.dtype)
    if x.extents and fp.dtype.kind != "c" and _pays_for_lines(x, xp):
        return _from_lines(x, xp, fp, after, left, right)
    lower = np.maximum(np.minimum(after, last) - 1, 0)
    y = _between(x, with_next(xp, lower), with_next(fp, lower))
    y = np.where((after > last) | (last == 0), fp[last], y)
    y = np.where(x > xp[last], right, np.where(x < xp[0], left, y))
    return np.where(np.isnan(x) & (last > 0), x, y)[()]


def _pays_for_lines(x: Any, xp: Any) -> Any:
    if is_static(len(xp)):
        return len(xp) <= _FEW_SAMPLES
    return not is_gpu() and len(xp) <= x.size // _KEYS_PER_SAMPLE


def _from_lines(x: Any, xp: Any, fp: Any, after: Any, left: Any, right: Any) -> Any:
    """From a table of each interval's line, with one more beyond each end.

    Where a line gives NaN, NumPy tries its other end. That gives the same throughout an interval,
    except in one from -inf, where a key may be infinitely far from that end too.
    """
    at, last = np.arange(len(xp) + 1), len(xp) - 1
    x0, x1, y0, y1 = (nearest(own, at - back) for own in (xp, fp) for back in (1, 0))
    is_outside, slope = (at == 0) | (at > last), (y1 - y0) / (x1 - x0)
    other = np.where(np.isnan(y1 - slope) & (y0 == y1), y0, y1 - slope)
    far_end = np.where((x0 == -np.inf) & (y0 != y1), x1, -np.inf).max()
    columns = [
        np.where(at == 0, np.nan, x0),
        y0,
        np.where(is_outside, np.nan, slope),
        np.where(is_outside, np.where(at == 0, left, right), other),
    ]
    start, height, slope, other = channels_at(np.stack(columns, axis=1), after)
    y, other = slope * (x - start) + height, np.where(x - far_end == -np.inf, np.nan, other)
    y = np.where(x == start, height, np.where(np.isnan(y), other, y))
    return np.where(np.isnan(x), np.where(last > 0, x, fp[0]), y)


def _between(x: Any, xs: tuple[Any, Any], ys: tuple[Any, Any]) -> Any:
    (x0, x1), (y0, y1) = xs, ys
    if y0.dtype.kind != "c":
        return _on_line(x, x0, x1, y0, y1)
    real, imaginary = (_on_line(x, x0, x1, part(y0), part(y1)) for part in (np.real, np.imag))
    return complex_parts.complex(real, imaginary)


def _wrapped(xp: Any, fp: Any, period: Any) -> tuple[Any, Any]:
    """The samples within one period, in order, and one more beyond each end."""
    xp = xp % period
    at = np.arange(-1, len(xp) + 1)
    order = nearest(np.argsort(xp), at % len(xp))
    xp = nearest(xp, order)
    xp = np.where(at < 0, xp - period, np.where(at == len(fp), xp + period, xp))
    return xp, nearest(fp, order)


def _on_line(x: Any, x0: Any, x1: Any, y0: Any, y1: Any) -> Any:
    slope = (y1 - y0) / (x1 - x0)
    # An infinite sample gives NaN from one side, but may give a number from the other.
    y, other = slope * (x - x0) + y0, slope * (x - x1) + y1
    y = np.where(np.isnan(y), np.where(np.isnan(other) & (y0 == y1), y0, other), y)
    return np.where((x == x0) | (x0 == x1), y0, y)
