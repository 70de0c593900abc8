"""Measures the complex functions against mpmath, and prints the table of docs/types.md.

python -m tools.complex_accuracy LIB... [--samples N], with each LIB built from complex_kernels.py.
"""

from __future__ import annotations

import argparse
import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import mpmath as mp
import numpy as np

import kernelkiln as kk
from tools.accuracy import Array, anything, ulps
from tools.complex_kernels import GROUPS

EXACT: dict[str, Callable[..., Any]] = {
    "multiply": operator.mul, "divide": operator.truediv, "absolute": abs, "sign": mp.sign,
    "square": lambda z: z * z, "reciprocal": lambda z: 1 / z, "sqrt": mp.sqrt, "exp": mp.exp,
    "exp2": lambda z: mp.exp(z * mp.ln2), "expm1": lambda z: mp.exp(z) - 1, "log": mp.log,
    "log2": lambda z: mp.log(z) / mp.ln2, "log10": lambda z: mp.log(z) / mp.ln10,
    "log1p": lambda z: mp.log(1 + z), "sin": mp.sin, "cos": mp.cos, "tan": mp.tan, "sinh": mp.sinh,
    "cosh": mp.cosh, "tanh": lambda z: mp.mpc(0, -1) * mp.tan(mp.mpc(0, 1) * z), "arcsin": mp.asin,
    "arccos": mp.acos, "arctan": mp.atan, "arcsinh": mp.asinh, "arccosh": mp.acosh,
    "arctanh": mp.atanh, "power": lambda z, w: mp.exp(w * mp.log(z)),
}  # fmt: skip
IN_NORM = ("multiply", "divide", "expm1", "power")

_SATURATED = 3000
"""Exponentials overflow or vanish long before this, and mpmath would take very long beyond it."""


def run(lib: Any, name: str, *operands: Array) -> Array:
    group = next(group for group, names in GROUPS.items() if name in names)
    return np.asarray(getattr(lib, group)(*operands)[GROUPS[group].index(name)])


def samples(rng: np.random.Generator, dtype: Any, count: int) -> Array:
    """Numbers of any size, and those near the places where formulas cancel or overflow.

    None is on an axis, where mpmath could not tell the two sides of a branch cut apart.
    """
    limits = np.finfo(dtype)

    def signed(sizes: Any) -> Array:
        return np.asarray(rng.choice([-1, 1], count) * sizes)

    def spread(low: float, high: float) -> Array:
        return signed(np.exp2(rng.uniform(low, high, count)))

    def part() -> Array:
        kinds = [
            rng.uniform(-2, 2, count),
            spread(-6, 6),
            spread(-limits.nmant - 9, limits.nmant + 9),
            anything(rng, limits.dtype, count),
            signed(1 + spread(-limits.nmant - 9, -2)),
            np.rint(spread(0, 20)) * (math.pi / 2),
            signed(math.log(limits.max) + rng.uniform(-2, 40, count)),
            signed(float(limits.max) * rng.uniform(0.2, 1, count)),
            spread(limits.minexp - limits.nmant, limits.minexp + 3),
        ]
        return np.asarray(np.choose(rng.integers(len(kinds), size=count), kinds))

    circle = np.exp(1j * spread(-12, 2))
    diagonal = kk.complex(*(signed(rng.uniform(0.5, 1, count)) for _ in "xy")) * part()
    kinds = [kk.complex(part(), part()) for _ in range(5)]
    kinds += [kk.complex(*rng.uniform(-3, 3, (2, count))), circle, circle - 1, diagonal]
    z = np.choose(rng.integers(len(kinds), size=count), kinds).astype(dtype)
    return np.asarray(np.where((z.real == 0) | (z.imag == 0), dtype(1 + 1j), z))


@cache
def cases(name: str, dtype: Any, count: int) -> tuple[list[Array], Array]:
    """Seeded operands, and the exact results as `clongdouble`."""
    rng = np.random.default_rng(list(name.encode()))
    if name == "power":
        operands = list(kk.complex(*rng.uniform(-4, 4, (2, 2, count))).astype(dtype))
    else:
        operands = [samples(rng, dtype, count) for _ in range(getattr(np, name).nin)]
    return operands, exact_results(name, *operands)


def exact_results(name: str, *operands: Array) -> Array:
    return np.array([_exact(name, *each) for each in zip(*operands, strict=True)])


def _exact(name: str, *operands: Any) -> Any:
    x, y = float(operands[0].real), float(operands[0].imag)
    if name in GROUPS["exponentials"] + GROUPS["hyperbolic"]:
        x = min(max(x, -_SATURATED), _SATURATED)
    elif name in GROUPS["circular"]:
        y = min(max(y, -_SATURATED), _SATURATED)
    # mpmath's error is relative to the larger part, or to 1.
    exponents = [abs(math.frexp(part)[1]) for part in (x, y)]
    with mp.workprec(200 + 2 * sum(exponents)):
        exact = EXACT[name](mp.mpc(x, y), *(mp.mpc(complex(w)) for w in operands[1:]))
        return np.array([_long(exact.real), _long(exact.imag)]).view(np.clongdouble)[0]


def _long(number: Any) -> Any:
    fraction, exponent = mp.frexp(number)
    head = float(fraction)
    return np.ldexp(np.longdouble(head) + float(fraction - head), exponent)


def errors(name: str, actual: Array, exact: Array) -> Array:
    """In last places of each part, or of the modulus. The signs of zeros are not judged here."""
    floor = abs(exact) if name in IN_NORM else np.zeros(1)
    parts = [
        ulps(np.where(got == 0, 0, got), np.where(wanted == 0, 0, wanted), floor)
        for got, wanted in ((actual.real, exact.real), (actual.imag, exact.imag))
    ]
    if name not in IN_NORM:
        return np.asarray(np.maximum(*parts))
    # The modulus may be beyond the largest float, where `ulps` stops counting.
    return np.asarray(np.hypot(*parts) / np.maximum(floor / np.finfo(actual.dtype).max, 1), float)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", nargs="+")
    parser.add_argument("--samples", type=int, default=1500)
    arguments = parser.parse_args()
    libraries = [kk.load(path) for path in arguments.libraries]
    print("| Function | c64 | c128 |\n| --- | --- | --- |")
    for name in EXACT:
        worst = []
        for dtype in np.complex64, np.complex128:
            operands, exact = cases(name, dtype, arguments.samples)
            found = [errors(name, run(lib, name, *operands), exact) for lib in libraries]
            worst.append(f"{np.max(found):.2f}")
        print(f"| `{name}`{' (in norm)' * (name in IN_NORM)} | {' | '.join(worst)} |")


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        main()
