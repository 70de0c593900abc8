"""The arithmetic of elimination, on real or complex numbers.

The operators guard a complex product or quotient against every overflow, which makes them many
times as large as these.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from kernelkiln.frontend.numpy import complex_parts


def pick(condition: Any, if_true: Any, if_false: Any) -> Any:
    return np.where(condition, if_true, if_false)[()]


def size(x: Any) -> Any:
    """What pivots are chosen by, as in LAPACK."""
    return abs(x.real) + abs(x.imag) if is_complex(x) else abs(x)


def conjugate(x: Any) -> Any:
    return np.conjugate(x) if is_complex(x) else x


def product(x: Any, y: Any) -> Any:
    if not is_complex(x):
        return x * y
    (a, b), (c, d) = (x.real, x.imag), (y.real, y.imag)
    return complex_parts.complex(a * c - b * d, a * d + b * c)


def over_real(x: Any, divisor: Any) -> Any:
    if not is_complex(x):
        return x / divisor
    return complex_parts.complex(x.real / divisor, x.imag / divisor)


def divider(pivot: Any) -> Callable[[Any], Any]:
    """Unlike a reciprocal, it gives exactly 1 for the pivot itself, so equal rows cancel."""
    if not is_complex(pivot):
        return lambda x: x / pivot
    larger = np.maximum(abs(pivot.real), abs(pivot.imag))
    power_of_two = larger / (2 * np.frexp(larger)[0])
    turn = pick(np.isinf(larger), 1, over_real(conjugate(pivot), power_of_two))
    divisor = pick(np.isinf(larger), larger, product(pivot, turn).real)
    return lambda x: over_real(product(x, turn), divisor)


def is_complex(x: Any) -> bool:
    return bool(x.dtype.kind == "c")
