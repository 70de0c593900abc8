"""Derives the polynomials and long constants of the math library: `mathlib/coefficients.py`.

python -m tools.derive_coefficients
"""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import mpmath as mp
import numpy as np

from tools.fits import DIGAMMA_ROOT, all_fits
from tools.minimax import TYPES, Real, derive

OUTPUT = Path(__file__).parents[1] / "compiler/kernelkiln/mathlib/coefficients.py"
HEADER = '''"""Polynomials, lowest power first, and constants in parts, largest first.

Written by tools/derive_coefficients.py.
"""

from kernelkiln.ir.types import F32, F64

'''
DIGIT_BITS = 26
"""The product of such a digit and half of an f64 is exact."""
CLOSEST_TO_QUARTER_TURN = {"F32": 30, "F64": 62}
"""No float lies nearer to a multiple of π/2 than 2 to the minus this."""


def in_parts(value: Real, *widths: int) -> Iterator[float]:
    """Floats of so many bits each, whose sum is as near to the value as can be."""
    for width in widths:
        with mp.workprec(width):
            part = +value
        yield float(part)
        value -= part


def digits_of_quarter_turns(type_: str, radians: Real) -> list[float]:
    """Each is a fraction, and counts 2^DIGIT_BITS times less than the one before it."""
    limits = np.finfo(TYPES[type_])
    needed = limits.maxexp + CLOSEST_TO_QUARTER_TURN[type_] + limits.nmant + 5
    with mp.workprec(2 * needed):
        ends = range(DIGIT_BITS, needed + DIGIT_BITS, DIGIT_BITS)
        quarters = radians * 2 / mp.pi
        return [int(mp.ldexp(quarters, end)) % 2**DIGIT_BITS / 2**DIGIT_BITS for end in ends]


def constants(type_: str) -> dict[str, Iterable[float]]:
    whole = np.finfo(TYPES[type_]).nmant + 1
    return {
        "HALF_PI": in_parts(mp.pi / 2, whole, whole, whole),
        "TWO_OVER_PI_DIGITS": digits_of_quarter_turns(type_, 1),
        "LN2": in_parts(mp.log(2), whole, whole),
        "LOG2_E": in_parts(1 / mp.log(2), whole // 2, whole),
        "LOG10_E": in_parts(1 / mp.log(10), whole // 2, whole),
        "LOG10_2": in_parts(mp.log10(2), whole // 2, whole),
        "TWO_THIRDS": in_parts(mp.mpf(2) / 3, whole, whole),
        "DIGAMMA_ROOT_FRACTION": in_parts(DIGAMMA_ROOT - 1, whole, whole),
    }


def entry(type_: str, numbers: Iterable[object]) -> str:
    """Several numbers to a line, which keeps the file short enough to look through."""
    lines = textwrap.wrap(" ".join(f"{number!s}," for number in numbers), 92)
    return f"    {type_}: (\n" + "".join(f"        {line}\n" for line in lines) + "    ),\n"


def main() -> None:
    tables: dict[str, str] = defaultdict(str)
    for fit in all_fits():
        coefficients, error = derive(fit)
        units = float(error) / float(np.finfo(TYPES[fit.type]).epsneg)
        print(f"{fit.name} {fit.type}: {units:.3f} ULP")
        tables[fit.name] += f"    # The fit is off by at most {units:.2f} ULP.\n"
        tables[fit.name] += entry(fit.type, map(TYPES[fit.type], coefficients))
    for type_ in TYPES:
        for name, parts in constants(type_).items():
            tables[name] += entry(type_, parts)
    # Both complex types compute `exp2` in f64.
    tables["LN4_OVER_PI_DIGITS"] = entry("F64", digits_of_quarter_turns("F64", mp.ln2))
    text = "".join(f"\n{name} = {{\n{body}}}  # fmt: skip\n" for name, body in tables.items())
    OUTPUT.write_text(f"{HEADER}DIGIT_BITS = {DIGIT_BITS}\n{text}")


if __name__ == "__main__":
    main()
