"""`np.poly1d` and `np.polynomial.Polynomial`, with coefficients that a kernel computes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import polynomial

from kernelkiln.frontend.flow.routines import implements
from kernelkiln.frontend.routines.polynomials import as_vector, from_first
from kernelkiln.frontend.routines.series import as_series


@dataclass(frozen=True, eq=False)
class Poly1d:
    coeffs: Any

    def __call__(self, x: Any) -> Any:
        return np.polyval(self.coeffs, x)

    def deriv(self, m: Any = 1) -> Any:
        return poly1d(np.polyder(self.coeffs, m))

    def integ(self, m: Any = 1, k: Any = 0) -> Any:
        return poly1d(np.polyint(self.coeffs, m, k))


@implements(np.poly1d)
def poly1d(c_or_r: Any, r: bool = False) -> Poly1d:
    p = np.pad(as_vector(np.poly(c_or_r) if r else c_or_r), (1, 0))
    return Poly1d(from_first(p != 0, p))


@dataclass(frozen=True, eq=False)
class Polynomial:
    coef: Any
    domain: Any
    window: Any

    def __call__(self, x: Any) -> Any:
        (low, high), (left, right) = self.domain, self.window
        offset, scale = (high * left - low * right) / (high - low), (right - left) / (high - low)
        return polynomial.polyval(offset + scale * x, self.coef)


@implements(polynomial.Polynomial)
def make_polynomial(coef: Any, domain: Any = None, window: Any = None) -> Polynomial:
    ends = [[-1.0, 1.0] if own is None else own for own in (domain, window)]
    return Polynomial(*[as_series([own], trim=False)[0] for own in (coef, *ends)])
