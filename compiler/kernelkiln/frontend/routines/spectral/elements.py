"""Arithmetic on single elements, real or complex, and how a matrix gets into a work array."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import in_order
from kernelkiln.frontend.handlers import current_trace, dispatch
from kernelkiln.frontend.numpy import complex_parts
from kernelkiln.frontend.routines.linalg import scalars
from kernelkiln.frontend.routines.linalg.scalars import conjugate, is_complex

EPSILON = 2.0**-53
ZERO, ONE = np.float64(0), np.float64(1)
NO: np.bool_ = np.False_
YES: np.bool_ = np.True_

_LARGEST_EXPONENT = 450
"""Of a scaled matrix. No sum of its squares overflows, and as few as possible underflow."""
NEGLIGIBLE = 2.0**-250
"""Off the diagonal of a scaled matrix. What a rotation makes of more cannot underflow."""
UP, DOWN = np.float64(2.0**600), np.float64(2.0**-600)
"""Either brings a number whose square is not a normal float to one whose square is."""


def working_type(x: Any) -> Any:
    return np.complex128 if is_complex(x) else np.float64


def real_type(dtype: Any) -> Any:
    return np.finfo(dtype).dtype


def squared(x: Any) -> Any:
    return x.real * x.real + x.imag * x.imag if is_complex(x) else x * x


def magnitude(x: Any) -> Any:
    """Of the larger part, which is cheaper than `abs` and cannot overflow."""
    return np.maximum(abs(x.real), abs(x.imag)) if is_complex(x) else abs(x)


def times(x: Any, y: Any) -> Any:
    """Only `y` may be real beside a complex number. See `linalg.scalars` for why it is not `*`."""
    if is_complex(x) and not is_complex(y):
        return complex_parts.complex(x.real * y, x.imag * y)
    return scalars.product(x, y)


def widened(x: Any) -> Any:
    return x.astype(working_type(x))


def blank(shape: Any, dtype: Any = np.float64) -> Any:
    """`np.empty`, already in memory. Otherwise the first loop to store in it is traced twice."""
    if current_trace.get() is None:
        return np.empty(shape, dtype)
    array = dispatch(np.empty, shape, dtype)
    array.in_memory()
    return array


def blank_if(is_wanted: bool, shape: Any, dtype: Any) -> Any:
    """Or None."""
    return blank(shape, dtype) if is_wanted else None


def scale_for(largest: Any, exponent: int = _LARGEST_EXPONENT) -> Any:
    """The power of two that takes a matrix's largest element to about `2**exponent`."""
    return np.ldexp(ONE, np.minimum(exponent - np.frexp(largest)[1], 1000))


def one_or_nan(is_valid: Any) -> Any:
    return ONE if is_valid else np.float64(np.nan)


def load_hermitian(a: Any, work: Any, lower: bool) -> tuple[Any, Any]:
    """Fills the lower triangle from one triangle of `a`.

    Gives the scale, and the largest magnitude. If that is not finite, the work array has zeros.
    """
    n, largest = len(a), ZERO
    for j in in_order(n):
        for i in in_order(j, n):
            x = widened(a[i, j] if lower else conjugate(a[j, i]))
            x = x.real.astype(x.dtype) if is_complex(x) and i == j else x
            work[j, i] = x
            largest = np.maximum(largest, magnitude(x))
    scale = scale_for(largest)
    for j in in_order(n):
        for i in in_order(j, n):
            work[j, i] = times(work[j, i], scale) if largest < np.inf else work.dtype.type(0)
    return scale, largest


def load_tall(a: Any, work: Any) -> tuple[Any, Any]:
    """Likewise for any matrix. One that is wider than it is tall is transposed."""
    (short, long), largest = work.shape, ZERO
    is_tall = a.shape[0] >= a.shape[1]
    for i in in_order(long):
        for j in in_order(short):
            row, column = (i, j) if is_tall else (j, i)
            x = widened(a[within(row, a.shape[0]), within(column, a.shape[1])])
            work[j, i] = x
            largest = np.maximum(largest, magnitude(x))
    scale = scale_for(largest)
    for j in in_order(short):
        for i in in_order(long):
            work[j, i] = times(work[j, i], scale) if largest < np.inf else work.dtype.type(0)
    return scale, largest


def within(index: Any, extent: Any) -> Any:
    """For an index that is in range. The compiler can then see that, and leaves out its check."""
    return min(max(index, 0), extent - 1)


def set_identity(rows: Any) -> None:
    for row in in_order(len(rows)):
        for i in in_order(rows.shape[1]):
            rows[row, i] = i == row


def back_to_one(square: Any) -> Any:
    """The factor for a vector that should have the length 1, from its squared length.

    A cosine and a sine are rounded with a bias, so many rotations let that length drift.
    """
    return 1 + (1 - square) / 2


def place_in_order(values: Any, count: Any, at: Any) -> Any:
    """Where one of the first `count` values comes when they are sorted upwards. None is NaN."""
    own, place = values[at], np.int64(0)
    for other in in_order(count):
        place += (values[other] < own) | ((values[other] == own) & (other < at))
    return within(int(place), count)
