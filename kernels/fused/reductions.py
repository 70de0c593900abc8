"""Plain reductions."""

from typing import Any

import kernelkiln as kk

Array = Any


@kk.kernel("T[...]", T="f32 f64")
def sum(x: Array) -> Array:
    """The sum of all elements."""
    return x.sum()


@kk.kernel("T[..., m, n]", T="f32 f64")
def column_sum(x: Array) -> Array:
    """The sum of each column."""
    return x.sum(-2)


@kk.kernel("T[..., n]", T="f32 f64")
def argmax(x: Array) -> Array:
    """The position of the greatest element along the last axis."""
    return x.argmax(-1)
