"""Where exact arithmetic on extents parts from the program's, which wraps.

Sums and products of wrapped numbers are the wrapped sums and products, so they need no care. An op
that compares, divides or widens gives the exact result only if its operands fit their type.
"""

from __future__ import annotations

from collections.abc import Iterator

from kernelkiln.frontend.stablehlo.program import Array
from kernelkiln.ir.extent import Atom, Call, Extent
from kernelkiln.ir.types import BOOL, Scalar

LONGEST_AXIS = 2**31 - 1
"""That a program can measure: `get_dimension_size` gives an i32."""

_WRAP_ALIKE = (
    "add", "subtract", "multiply", "negate", "select",
    "reshape", "concatenate", "broadcast_in_dim", "slice",
)  # fmt: skip

Bounds = tuple[int, int]


def needs_exact_operands(name: str, operand: Scalar, result: Scalar) -> bool:
    return operand.bits < result.bits if name == "convert" else name not in _WRAP_ALIKE


def margins(extents: Array, element: Scalar) -> Iterator[Extent]:
    """What is negative if some extent does not fit the type. Most always fit, and have none."""
    half = 1 << element.bits - 1
    for extent in extents.flat if element is not BOOL else ():
        if extent.static is None:
            low, high = _bounds(extent)
            yield from [extent + (half - 1)] * (low < -half)
            yield from [-extent + (half - 1)] * (high >= half)


def _bounds(extent: Extent) -> Bounds:
    low = high = 0
    for atoms, factor in extent.terms:
        term = factor, factor
        for atom in atoms:
            corners = [a * b for b in _bounds_of_atom(atom) for a in term]
            term = min(corners), max(corners)
        low, high = low + term[0], high + term[1]
    return low, high


def _bounds_of_atom(atom: Atom) -> Bounds:
    if not isinstance(atom, Call):
        return 0, LONGEST_AXIS
    (a, b), (c, d) = _bounds(atom.left), _bounds(atom.right)
    match atom.function:
        case "min":
            return min(a, c), min(b, d)
        case "max":
            return max(a, c), max(b, d)
        case "mod":
            return min(c + 1, 0), max(d - 1, 0)
    if c >= 0:
        return min(a // max(c, 1), 0), max(b // max(c, 1), 0)
    return -max(-a, b), max(-a, b)
