"""The windows that are not sums of cosines, and the Bessel function of Kaiser's."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import implements
from kernelkiln.frontend.numpy.additions import asarray
from kernelkiln.frontend.routines.polynomials import horner

# The asymptotic series stops converging at a term of about exp(-2x): below an f64's last bit here.
_CROSSOVER = 19
_POWER_SERIES = [1 / math.factorial(k) ** 2 for k in reversed(range(36))]
_ASYMPTOTIC_SERIES = [
    math.prod(range(1, 2 * k, 2)) ** 2 / (math.factorial(k) * 8**k) for k in reversed(range(32))
]


@implements(np.i0)
def i0(x: Any) -> Any:
    x = asarray(x)
    if x.dtype.kind == "c":
        raise TypeError("np.i0 takes no complex numbers")
    size = abs(x.astype(np.float64))
    near = horner(_POWER_SERIES[0], _POWER_SERIES[1:], size * size / 4)
    far = horner(_ASYMPTOTIC_SERIES[0], _ASYMPTOTIC_SERIES[1:], 1 / size)
    far = np.exp(size) * (far / math.sqrt(math.tau)) / np.sqrt(size)
    return np.where(size < _CROSSOVER, near, far).astype(x.dtype if x.dtype.kind == "f" else float)


def _from_minus_one_to_one(count: Any) -> Any:
    """A single point lies in the middle."""
    return (2 * np.arange(count) + 1 - count) / max(count - 1, 1)


@implements(np.bartlett)
def bartlett(M: Any) -> Any:
    return 1 - abs(_from_minus_one_to_one(operator.index(M)))


@implements(np.kaiser)
def kaiser(M: Any, beta: Any) -> Any:
    beta, at = np.float64(beta), _from_minus_one_to_one(operator.index(M))
    return np.where(M == 1, 1.0, np.i0(beta * np.sqrt(1 - at * at)) / np.i0(beta))
