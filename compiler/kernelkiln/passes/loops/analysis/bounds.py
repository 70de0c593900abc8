"""What bounds the result of an op that is no polynomial of its operands."""

from __future__ import annotations

from collections.abc import Iterator

from kernelkiln.passes.loops.analysis.facts import Fact
from kernelkiln.passes.loops.analysis.polynomials import Polynomial, number


def bounds_of(name: str, own: Polynomial, a: Polynomial, b: Polynomial) -> Iterator[Fact]:
    """Of an op on two integers, or a function in an extent."""

    def facts(*margins: Polynomial, given: tuple[Polynomial, ...] = ()) -> Iterator[Fact]:
        return (Fact(margin, (a, b), given) for margin in margins)

    if name == "arith.shr" and b.static is not None and 0 <= b.static < 63:
        name, b = "floordiv", number(1 << b.static)
    is_by_constant = (b.static or 0) > 0
    match name:
        case "floordiv" if is_by_constant:
            yield from facts(a - own * b, own * b + b - 1 - a)
        case "arith.quotient" if is_by_constant:
            yield from facts(a - own * b, given=(a,))
            yield from facts(own * b + b - 1 - a, a + b - 1 - own * b)
        case "floordiv" | "arith.quotient":
            yield from facts(own, a - own, given=(a, b - 1))
        case "arith.shr":
            yield from facts(own, a - own, given=(a, b, -b + 63))
        case "mod":
            yield from facts(own, b - 1 - own, given=(b - 1,))
        case "arith.rem":
            yield from facts(b - 1 - own, own + b - 1, given=(b - 1,))
            yield from facts(own, given=(a,))
        case "arith.and":
            yield from facts(own, b - own, given=(b,))
            yield from facts(own, a - own, given=(a,))
        case "arith.or" | "arith.xor":
            yield from facts(own, a + b - own, given=(a, b))
        case "min":
            yield from facts(a - own, b - own)
            yield from facts(own - a, given=(b - a,))
            yield from facts(own - b, given=(a - b,))
        case "max":
            yield from facts(own - a, own - b)
            yield from facts(a - own, given=(a - b,))
            yield from facts(b - own, given=(b - a,))
