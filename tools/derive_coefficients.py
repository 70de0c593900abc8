"""Derives the polynomials of the math library, and writes `mathlib/coefficients.py`.

    python tools/derive_coefficients.py

Each is a minimax fit by Lawson's method. Coefficients are rounded to their type one at a time,
lowest first, and the rest are fitted again, so that they make up for each rounding.
"""

from __future__ import annotations

import functools
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mpmath as mp
import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

mp.mp.dps = 60

OUTPUT = Path(__file__).parents[1] / "compiler/kernelkiln/mathlib/coefficients.py"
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
    weight: Callable[[Real], Real]
    """Turns an error of the polynomial into a relative error of the final result."""


def fits() -> Iterator[Fit]:
    half_ln2, root2 = mp.log(2) / 2 * 1.001, mp.sqrt(2)
    for type_, terms in (("F32", 5), ("F64", 10)):
        yield Fit(
            "EXP", type_, terms, -half_ln2, half_ln2,
            lambda r: (mp.expm1(r) - r) / r**2,
            lambda r: r**2 / mp.exp(r),
        )  # fmt: skip
    yield Fit(
        "LOG", "F32", 9, 1 / root2 - 1, root2 - 1,
        lambda f: (mp.log1p(f) - f) / f**2,
        lambda f: abs(f**2 / mp.log1p(f)),
    )  # fmt: skip
    yield Fit(
        "LOG", "F64", 7, 0, ((root2 - 1) / (root2 + 1)) ** 2,
        lambda z: (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2) / z,
        lambda z: z / 2,
    )  # fmt: skip
    for type_, terms in (("F32", 5), ("F64", 11)):
        yield Fit(
            "TANH", type_, terms, 0, mp.mpf(0.625) ** 2,
            lambda z: (mp.tanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
            lambda z: z * mp.sqrt(z) / mp.tanh(mp.sqrt(z)),
        )  # fmt: skip
    for type_, terms in (("F32", 7), ("F64", 12)):
        yield Fit(
            "ERF_NEAR_ZERO", type_, terms, 0, 1,
            lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
            lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
        )  # fmt: skip
    for type_, terms, saturated in (("F32", 7, 4), ("F64", 19, 6)):
        yield Fit(
            "ERF_TAIL", type_, terms, 0, saturated - 1,
            lambda t: mp.log(mp.erfc(1 + t)),
            lambda t: mp.erfc(1 + t) / mp.erf(1 + t),
        )  # fmt: skip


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
    targets, weights = [fit.function(x) for x in xs], [fit.weight(x) for x in xs]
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


def main() -> None:
    tables: dict[str, list[str]] = {}
    for fit in fits():
        coefficients, error = derive(fit)
        units = float(error) / float(np.finfo(TYPES[fit.type]).epsneg)
        print(f"{fit.name} {fit.type}: {units:.3f} ULP")
        digits = "".join(f"{TYPES[fit.type](c)!s}," for c in coefficients)
        entry = f"# The fit is off by at most {units:.2f} ULP.\n{fit.type}: ({digits}),\n"
        tables.setdefault(fit.name, []).append(entry)
    OUTPUT.write_text(
        '"""Polynomials, lowest power first. Written by tools/derive_coefficients.py."""\n\n'
        "from kernelkiln.ir.types import F32, F64\n\n"
        + "".join(f"{name} = {{\n{''.join(entries)}}}\n\n" for name, entries in tables.items())
    )
    subprocess.run([sys.executable, "-m", "ruff", "format", "--quiet", OUTPUT], check=True)


if __name__ == "__main__":
    main()
