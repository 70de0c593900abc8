"""`x ** c` by multiplies, a square root and a division, where those stay within the error bound."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from kernelkiln.frontend import source
from kernelkiln.frontend.numpy.traced import Traced
from kernelkiln.frontend.numpy.ufunc_formulas import widened

_IN_OWN_PRECISION = (-1, -0.5, 0, 1, 2, 3, 4)
"""Any other exponent would round too often to stay within 2 ULP."""
_IN_F64 = tuple(halves / 2 for halves in range(-64, 65))
_OF_COMPLEX: dict[float, Callable[[Any], Any]] = {
    -1: np.reciprocal,
    0.5: np.sqrt,
    1: np.positive,
    2: np.square,
}


def constant_power(x: Traced, exponent: Any) -> Any:
    """The power, perhaps in a wider type, or None where only the general function will do."""
    if x.element.kind in "iu":
        if exponent < 0:
            raise source.error("integers have no negative powers", "convert the base with .astype")
        return _product(x, int(exponent))
    if x.element.kind == "c":
        return _OF_COMPLEX[exponent](x) if exponent in _OF_COMPLEX else None
    if exponent == 0.5:
        return np.sqrt(x)  # As in NumPy, which departs from C99 here at -0.0 and -inf.
    if exponent in _IN_OWN_PRECISION:
        return _float_power(widened(x), float(exponent))
    if exponent in _IN_F64 and x.element.bits < 64:
        return _float_power(x.astype(np.float64), float(exponent))
    return None


def _float_power(x: Any, exponent: float) -> Any:
    whole, half = divmod(abs(exponent), 1)
    if half:
        x = np.where(x == -np.inf, np.inf, x + 0)
        result = _product(x, int(whole)) * np.sqrt(x) if whole else np.sqrt(x)
    else:
        result = _product(x, int(whole))
    return 1 / result if exponent < 0 else result


def _product(x: Any, count: int) -> Any:
    result = x if count else np.ones_like(x)
    for bit in f"{count:b}"[1:]:
        result = result * result * x if bit == "1" else result * result
    return result
