"""How a length is factored, split in two, or padded."""

from __future__ import annotations

from kernelkiln.compose.fourier.butterflies import WRITTEN_OUT
from kernelkiln.dialects import scf
from kernelkiln.dialects.num import Num, apply, i64, select
from kernelkiln.ir.types import F64, I64

LARGEST_RADIX = 100
"""A pass takes time in proportion to its radix. Beyond this one, Bluestein's method is faster."""
_SIXTEENTHS = (15, 12, 10, 9)
"""Of a power of two: the other lengths to which Bluestein's method pads."""


def radices_of(n: int) -> set[int] | None:
    """All that a transform of this length may use; None if it has a larger factor."""
    found = {radix for radix in WRITTEN_OUT if n % radix == 0}
    for factor in range(2, LARGEST_RADIX + 1):
        while n % factor == 0:
            n //= factor
            found.add(factor)
    return found if n == 1 else None


def next_radix(span: Num) -> Num:
    """16 is two passes either way, and 4 by 4 has less arithmetic than 8 by 2."""
    twos = span & -span

    def least_odd_factor() -> list[Num]:
        return scf.repeat([i64(3)], lambda own: (span % own[0]).ne(0), lambda own: [own[0] + 2])

    of_two = select(twos.eq(16), 4, select(twos > 8, 8, twos))
    return scf.choose(twos > 1, lambda: [of_two], least_odd_factor)[0]


def has_large_factor(n: Num) -> Num:
    def divide(state: list[Num]) -> list[Num]:
        rest, factor = state
        quotient = rest // factor
        divides = (quotient * factor).eq(rest)
        return [select(divides, quotient, rest), select(divides, factor, factor + 2)]

    def goes_on(state: list[Num]) -> Num:
        rest, factor = state
        return (rest > LARGEST_RADIX) & (factor <= LARGEST_RADIX) & (factor * factor <= rest)

    rest, _ = scf.repeat([n // (n & -n), i64(3)], goes_on, divide)
    return rest > LARGEST_RADIX


def smooth_length(least: Num) -> Num:
    """At most a quarter longer, with no factors but 2, 3 and 5."""
    (unit,) = scf.repeat([i64(1)], lambda own: own[0] * 16 < least, lambda own: [own[0] * 2])
    length = unit * 16
    for count in _SIXTEENTHS:
        length = select(unit * count < least, length, unit * count)
    return length


def middle_divisor(n: Num) -> Num:
    """The greatest that is at most its square root."""
    root = apply("arith.sqrt", n.to(F64)).to(I64)
    return scf.repeat([root], lambda own: (n % own[0]).ne(0), lambda own: [own[0] - 1])[0]
