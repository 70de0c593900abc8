"""Recognises `a // b` and `a % b`, which JAX writes as a division toward zero and a correction.

Folded step by step, each would multiply the length of an extent's formula. They are in every
"SAME" padding, where the dividend is negative.
"""

from __future__ import annotations

from collections.abc import Sequence

from kernelkiln.dialects.hlo import splat_number
from kernelkiln.ir.core import Value

STEPS = ("divide", "remainder", "sign", "LT", "NE", "and", "add", "subtract", "select")

Division = tuple[str, Value, Value]
"""One of the functions of extents, and its operands."""


class FloorDivisions:
    """Numbers the rank-0 integers, so that the same op on the same operands has the same number."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[object, ...], int] = {}
        self._of_value: dict[Value, int] = {}
        self._awaited: dict[int, Division] = {}

    def completed_by(self, name: str, operands: Sequence[Value]) -> Division | None:
        return self._awaited.get(self._number(name, *map(self._of, operands)))

    def note(self, name: str, operands: Sequence[Value], result: Value) -> None:
        self._of_value.setdefault(result, self._number(name, *map(self._of, operands)))
        if name in ("divide", "remainder"):
            self._await(*operands)

    def _await(self, dividend: Value, divisor: Value) -> None:
        op, a, b = self._number, self._of(dividend), self._of(divisor)
        zero, one, quotient, rest = op(0), op(1), op("divide", a, b), op("remainder", a, b)
        for function, signs, corrected, plain in (
            ("floordiv", (op("sign", a), op("sign", b)), op("subtract", quotient, one), quotient),
            ("mod", (op("LT", rest, zero), op("LT", b, zero)), op("add", rest, b), rest),
        ):
            is_off = op("and", op("NE", *signs), op("NE", rest, zero))
            self._awaited[op("select", is_off, corrected, plain)] = function, dividend, divisor

    def _of(self, value: Value) -> int:
        if value in self._of_value:
            return self._of_value[value]
        return self._number(value if (number := splat_number(value)) is None else int(number))

    def _number(self, *term: object) -> int:
        return self._numbers.setdefault(term, len(self._numbers))
