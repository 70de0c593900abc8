"""Compares blocks of f32 results with estimates of their exact values: see `sweep`.

Each kernel gives one number for each row.
"""

from __future__ import annotations

from typing import Any

import numpy as np

import kernelkiln as kk

_ADDITION_ERROR = 2.0**-50
"""Of a sine or cosine that comes from the addition theorem. It is absolute."""


@kk.kernel("f32[b, n], f32[b, 1]")
def differ(actual: Any, expected: Any) -> Any:
    is_same = (actual == expected) & (np.signbit(actual) == np.signbit(expected))
    is_same |= np.isnan(actual) & np.isnan(expected)
    return np.where(is_same, np.float32(0), np.float32(np.inf)).max(-1)


@kk.kernel("f32[b, n], f64[4, b, 1], f64[n]", fast_math=True)
def distance_from_cubic(actual: Any, c: Any, t: Any) -> Any:
    return abs(actual - (c[0] + t * (c[1] + t * (c[2] + t * c[3])))).max(-1)


@kk.kernel("f32[b, n], f64[4, b, 1], f64[n], f64[n]")
def ulps_from_sinusoid(actual: Any, c: Any, cos: Any, sin: Any) -> Any:
    return _ulps(actual, c[0] * cos + c[1] * sin, _ADDITION_ERROR)


@kk.kernel("f32[b, n], f64[4, b, 1], f64[n], f64[n]")
def ulps_from_tangent(actual: Any, c: Any, cos: Any, sin: Any) -> Any:
    tangent = (c[0] * cos + c[1] * sin) / (c[2] * cos + c[3] * sin)
    return _ulps(actual, tangent, 2 * _ADDITION_ERROR * (1 + tangent * tangent))


def last_place(size: Any) -> Any:
    """Of an f32 that may be a little smaller than this normal number, by Rump's method."""
    spread = size * (1 - 2.0**-26) * (2.0**52 + 1)
    return (spread - spread * (1 - 2.0**-53)) * 2.0**-23


def _ulps(actual: Any, estimate: Any, doubt: Any) -> Any:
    return ((abs(actual - estimate) + doubt) / last_place(abs(estimate))).max(-1)
