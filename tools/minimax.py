"""Fits a polynomial whose largest error is as small as can be, by Lawson's method.

Coefficients are rounded to their type one at a time, lowest first, and the rest are fitted again,
so that they make up for each rounding.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mpmath as mp
import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

mp.mp.dps = 60

GRID_POINTS = 400
LAWSON_ROUNDS = 100
TYPES: dict[str, Any] = {"F32": np.float32, "F64": np.float64}

Real = Any
Array = np.ndarray[Any, Any]


@dataclass(frozen=True)
class Fit:
    name: str
    type: str
    terms: int
    low: Real
    high: Real
    function: Callable[[Real], Real]
    weight: Callable[[Real], Real] | None = None
    """Turns the polynomial's error into the result's relative error, if it is not a factor."""


def lawson(basis: Array, targets: Array) -> Array:
    """Minimax by least squares, in which the points with large errors count for more each round."""
    emphasis = np.ones(len(targets))
    for _ in range(LAWSON_ROUNDS):
        root = np.sqrt(emphasis)
        solution: Array = np.linalg.lstsq(basis * root[:, None], targets * root)[0]
        emphasis *= np.abs(targets - basis @ solution) + 1e-300
        emphasis /= emphasis.max()
    return solution


def correction(
    xs: list[Real], errors: list[Real], weights: list[Real], powers: range
) -> list[Real]:
    """The coefficients of these powers that best cancel the errors. It needs only f64."""
    x, weight = np.array(xs, float), np.array(weights, float)
    # Points that hardly count would leave the system singular in f64.
    weight = np.maximum(weight, 1e-9 * weight.max())
    # The powers themselves are too much alike to solve for.
    series = [Chebyshev.basis(degree, (x.min(), x.max())) for degree in range(len(powers))]
    basis = np.stack([weight * x ** powers[0] * term(x) for term in series], axis=1)
    solution = lawson(basis, weight * np.array(errors, float))
    monomials = [term.convert(kind=Polynomial).coef for term in series]
    return [
        mp.fdot((s, m[degree]) for s, m in zip(solution, monomials, strict=True) if degree < len(m))
        for degree in range(len(powers))
    ]


def derive(fit: Fit) -> tuple[list[float], Real]:
    angles = (mp.pi * (i + 0.5) / GRID_POINTS for i in range(GRID_POINTS))
    xs = [fit.low + (fit.high - fit.low) * (1 - mp.cos(angle)) / 2 for angle in angles]
    targets = [fit.function(x) for x in xs]
    weights = [
        abs(fit.weight(x) if fit.weight else 1 / t) for x, t in zip(xs, targets, strict=True)
    ]
    coefficients = [mp.mpf(0)] * fit.terms

    def errors() -> list[Real]:
        return [t - _polynomial(coefficients, x) for x, t in zip(xs, targets, strict=True)]

    # Each correction is good to f64's precision only, so the first fit takes three.
    for power, is_final in [(0, False), (0, False), *((p, True) for p in range(fit.terms))]:
        for offset, change in enumerate(correction(xs, errors(), weights, range(power, fit.terms))):
            coefficients[power + offset] += change
        if is_final:
            coefficients[power] = mp.mpf(float(TYPES[fit.type](float(coefficients[power]))))
    worst = max(abs(error * weight) for error, weight in zip(errors(), weights, strict=True))
    return [float(c) for c in coefficients], worst


def _polynomial(coefficients: list[Real], x: Real) -> Real:
    return functools.reduce(lambda total, c: total * x + c, reversed(coefficients))
