"""Numbers that lie on an axis, as `1j * x` does, or a real one that is cast.

The other part is *null*: a zero of either sign, or NaN if an infinity has met it. It is still
computed, so that signs of zero and NaNs come out as NumPy's. But a product with it is exact.
"""

from __future__ import annotations

from kernelkiln.dialects import arith
from kernelkiln.dialects.num import Num
from kernelkiln.ir.core import Value

_FARTHEST = 200
"""The ops that one question may look at."""


def is_null(part: Num) -> bool:
    known: dict[Value, bool] = {}

    def holds(value: Value) -> bool:
        if value not in known:
            known[value] = False
            known[value] = len(known) < _FARTHEST and follows(value)
        return known[value]

    def follows(value: Value) -> bool:
        match value.op and value.op.name, value.op.operands if value.op else []:
            case "arith.mul", [a, b]:
                return holds(a) or holds(b)
            case "arith.fma", [a, b, c]:
                return holds(c) and (holds(a) or holds(b))
            case ("arith.add" | "arith.sub", [a, b]) | ("arith.select", [_, a, b]):
                return holds(a) and holds(b)
            case "arith.neg" | "arith.div" | "math.cast", [a, *_]:
                return holds(a)
        return bool(arith.constant_of(value) == 0)

    return holds(part.value)
