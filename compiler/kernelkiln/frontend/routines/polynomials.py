"""Polynomials, given by their coefficients with the highest power first."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import implements


@implements(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    p, x = np.asarray(p), np.asarray(x)
    y = np.zeros_like(x, np.result_type(p, x))
    for coefficient in p:
        y = y * x + coefficient
    return y[()]
