"""Complex arithmetic on two reals, and the loops and arrays that all the transforms use."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from kernelkiln.dialects import arith, hlo, memref, scf
from kernelkiln.dialects.num import Num, apply, ceil_div, has, select, smaller
from kernelkiln.ir.core import Value, cursor
from kernelkiln.ir.extent import Extent
from kernelkiln.ir.types import C64, C128, F32, Scalar

_TILE = 1024
"""The columns of a row that one thread takes at a time, in a pass over whole rows."""


@dataclass(frozen=True)
class Parts:
    """Unlike the product of two complex scalars, its own has no branch for an overflow."""

    re: Num
    im: Num

    @staticmethod
    def of(number: Num) -> Parts:
        if number.element.kind != "c":
            return Parts(number, number.like(0))
        return Parts(*map(Num, arith.parts(number.value)))

    def __iter__(self) -> Iterator[Num]:
        return iter((self.re, self.im))

    def __add__(self, other: Parts) -> Parts:
        return Parts(self.re + other.re, self.im + other.im)

    def __sub__(self, other: Parts) -> Parts:
        return Parts(self.re - other.re, self.im - other.im)

    def __mul__(self, other: Parts | Num | float) -> Parts:
        if not isinstance(other, Parts):
            return Parts(self.re * other, self.im * other)
        a, b, c, d = *self, *other
        return Parts(a * c - b * d, a * d + b * c)

    def plus_and_minus_i(self, other: Parts) -> tuple[Parts, Parts]:
        """`self + 1j * other` and `self - 1j * other`."""
        a, b, c, d = *self, *other
        return Parts(a - d, b + c), Parts(a + d, b - c)

    def conjugate(self) -> Parts:
        return Parts(self.re, -self.im)

    def swapped(self) -> Parts:
        """A transform between two swaps is the inverse one."""
        return Parts(self.im, self.re)


Read = Callable[[Num, Num], Parts]
"""Of a row and a column."""
Write = Callable[[Num, Num, Parts], None]


def either(condition: Num, then: Callable[[], Parts], otherwise: Callable[[], Parts]) -> Parts:
    return Parts(*scf.choose(condition, lambda: [*then()], lambda: [*otherwise()]))


def branch(condition: Num | bool, then: Callable[[], None], otherwise: Callable[[], None]) -> None:
    if isinstance(condition, bool):
        return then() if condition else otherwise()

    def arm(build: Callable[[], None]) -> list[Num]:
        build()
        return []

    scf.choose(condition, lambda: arm(then), lambda: arm(otherwise))
    return None


def load(array: Value, *indices: Num) -> Parts:
    return Parts.of(memref.load(array, indices))


def store(number: Parts, array: Value, *indices: Num) -> None:
    memref.store(apply("arith.complex", *number), array, indices)


@dataclass(frozen=True)
class Memory:
    part: Scalar
    """What the transform computes in."""
    extent_of: Callable[[Num], Extent]
    """Binds a variable, which only a front end can number."""

    @property
    def whole(self) -> Scalar:
        return C64 if self.part is F32 else C128

    def new(self, element: Scalar, *sizes: Num) -> Value:
        return memref.of(hlo.empty(tuple(map(self.extent_of, sizes)), element))


@contextmanager
def _marked(marks: str, start: Num | int, stop: Num | int) -> Iterator[Num]:
    with scf.loop(start, stop) as counter:
        yield counter
    cursor().ops[-1].attrs.update(dict.fromkeys(marks.split(), True), in_routine=True)


in_order = partial(_marked, "stays_scalar")
# No turn of these touches an element that another writes, and a GPU runs all of them at once.
side_by_side = partial(_marked, "independent stays_scalar")
on_vectors = partial(_marked, "independent")
on_threads = partial(_marked, "independent wants_threads")


@contextmanager
def briefly() -> Iterator[None]:
    """For work on one block, whose loops need not look for Ctrl-C. That would double their code."""
    start = len(cursor().ops)
    yield
    for op in cursor().ops[start:]:
        for loop in (op, *(inner for region in op.regions for inner in region.walk())):
            if isinstance(loop, scf.For):
                loop.is_brief = True


@contextmanager
def each_element(rows: Num, start: int, stop: Num) -> Iterator[tuple[Num, Num]]:
    """The row and the column. One long row gets threads, and so do many short ones."""
    # A GPU has a thread for each element only if the inner loop's bounds are fixed.
    is_whole = has("gpu")
    tiles = select(is_whole, 1, ceil_div(stop - start, _TILE))
    with on_threads(0, rows * tiles) as tile:
        row, first = tile // tiles, tile % tiles * _TILE + start
        with on_vectors(first, select(is_whole, stop, smaller(first + _TILE, stop))) as column:
            yield row, column
