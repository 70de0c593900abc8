"""Complex and real transforms of tensors."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from kernelkiln.compose.fourier.parts import (
    Memory,
    Parts,
    Read,
    Write,
    branch,
    each_element,
    either,
    in_order,
    load,
    side_by_side,
    store,
)
from kernelkiln.compose.fourier.roots import Roots
from kernelkiln.compose.fourier.rows import transform
from kernelkiln.dialects import hlo, memref, scf
from kernelkiln.dialects.num import Num, as_num, i64, select
from kernelkiln.dialects.shape import extent_value
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import ZERO, Extent, Shape, axis, call, product
from kernelkiln.ir.types import Scalar


@dataclass(frozen=True)
class Transforms:
    """Of the rows of a matrix, or of a vector, which are cut or padded with zeros to fit `n`."""

    memory: Memory
    scale: Num | None
    """For the results. An inverse transform divides by nothing else."""

    def of_complex(self, x: Value, n: Extent, *, is_inverse: bool) -> Value:
        y, directed = _like(x, n, self.memory.whole), _directed(is_inverse)
        transform(
            self.memory,
            _count_of_rows(x),
            _number(n),
            lambda row, j: directed(_read(x, n, row, j)),
            lambda row, k, z: store(self._scaled(directed(z)), y, *_at(y, row, k)),
            _number(n),
        )
        return memref.read(y)

    def of_real(self, x: Value, n: Extent) -> Value:
        """The first `n // 2 + 1` results of the forward transform."""
        y, halving = _like(x, _half(n) + 1, self.memory.whole), _Halving(self.memory, x, n)

        def packed(row: Num, j: Num) -> Parts:
            re, im = (_read(x, n, row, at).re for at in halving.places(j))
            return Parts(re, select(halving.is_even, im, 0))

        def put(row: Num, k: Num, z: Parts) -> None:
            store(z, y, *_at(y, row, k))

        kept = select(halving.is_even, halving.half, halving.half + 1)
        transform(
            self.memory,
            halving.rows,
            halving.length,
            packed,
            lambda row, k, z: put(row, k, self._scaled(z)),
            kept,
        )
        with side_by_side(0, halving.rows) as row:
            re, im = load(y, *_at(y, row, i64(0)))
            put(row, i64(0), Parts.of(select(halving.is_even, re + im, re)))
            with scf.when(halving.is_even):
                put(row, halving.half, Parts.of(re - im))
        halving.mix(
            lambda row, k: load(y, *_at(y, row, k)) * 0.5,
            put,
            lambda root: root.swapped().conjugate(),
        )
        return memref.read(y)

    def to_real(self, x: Value, n: Extent) -> Value:
        """The inverse transform, of a spectrum whose first `n // 2 + 1` values are given."""
        y, halving = _like(x, n, self.memory.part), _Halving(self.memory, x, n)
        rows, length, read = halving.rows, halving.length, partial(_read, x, _half(n) + 1)
        whole = self.memory.new(self.memory.whole, rows, length)

        def put(row: Num, k: Num, z: Parts) -> None:
            store(z.swapped(), whole, row, k)

        def unpack(row: Num, j: Num, z: Parts) -> None:
            (im, re), (first, second) = self._scaled(z), halving.places(j)
            memref.store(im, y, _at(y, row, second))
            memref.store(re, y, _at(y, row, first))

        with side_by_side(0, rows) as row:
            first, last = (read(row, k).re for k in (i64(0), halving.half))
            ends = Parts(first + last, first - last)
            put(row, i64(0), either(halving.is_even, lambda: ends, lambda: Parts.of(first)))

        def mirror() -> None:
            with each_element(rows, 1, halving.half + 1) as (row, k):
                put(row, k, own := read(row, k))
                put(row, length - k, own.conjugate())

        branch(
            halving.is_even,
            lambda: halving.mix(read, put, Parts.swapped),
            mirror,
        )
        transform(self.memory, rows, length, partial(load, whole), unpack, length)
        return memref.read(y)

    def of_last_axes(self, x: Value, *, is_inverse: bool) -> Value:
        """Along every axis but the first, with the code of one transform.

        Each turn takes the last axis and stores it as the first, so the next is then the last.
        """
        batch, *lengths = shape = x.shaped.shape
        total, directed = product(shape), _directed(is_inverse)
        empty = hlo.empty((Extent.of(2), total), self.memory.whole)
        both = memref.of(hlo.update(empty, x, [ZERO, _flat(shape, range(len(shape)))]))
        with in_order(0, len(lengths)) as turn:
            n = _number(lengths[-1])
            for number, length in enumerate(lengths[-2::-1], 1):
                n = select(turn.eq(number), _number(length), n)
            rows, side = _number(total) // n, turn & 1
            transform(
                self.memory,
                rows,
                n,
                lambda row, j: directed(load(both, side, row * n + j)),
                lambda row, k, z: store(directed(z), both, 1 - side, k * rows + row),
                n,
            )
        at = _flat((*lengths, batch), [*range(1, len(shape)), 0])
        return hlo.view(memref.read(both), shape, [Extent.of(len(lengths) % 2), at])

    def _scaled(self, z: Parts) -> Parts:
        return z if self.scale is None else z * self.scale


class _Halving:
    """An even count of real numbers is transformed as half as many complex ones."""

    def __init__(self, memory: Memory, x: Value, n: Extent) -> None:
        self._memory, self._n, self.rows = memory, _number(n), _count_of_rows(x)
        self.is_even, self.half = (self._n & 1).eq(0), _number(_half(n))
        self._step = 2 - (self._n & 1)
        if n.static is None:
            self.length = select(self.is_even, self.half, self._n)
        else:
            self.length = i64(n.static if n.static % 2 else n.static // 2)

    def places(self, j: Num) -> tuple[Num, Num]:
        """Of the two parts of a complex number. They are the same if the count is odd."""
        return j * self._step, j * self._step + (self._step - 1)

    def mix(self, read: Read, write: Write, weight: Callable[[Parts], Parts]) -> None:
        """Between the spectrum of the reals and that of their pairs, but for the first value."""
        count = select(self.is_even & (self.rows > 0), (self.half >> 1) + 1, 0)
        roots = Roots.in_a_row(self._memory, count, self._n)
        with each_element(self.rows, 1, count) as (row, k):
            low, high = read(row, k), read(row, self.half - k).conjugate()
            even, odd = low + high, (low - high) * weight(roots.at(k))
            write(row, k, even + odd)
            write(row, self.half - k, (even - odd).conjugate())


def _read(x: Value, wanted: Extent, row: Num, j: Num) -> Parts:
    length = x.shaped.shape[-1]
    if (length - wanted).never_negative:
        return load(x, *_at(x, row, j))
    zero = Parts.of(as_num(0, x.element))
    return either(j < _number(length), lambda: load(x, *_at(x, row, j)), lambda: zero)


def _directed(is_inverse: bool) -> Callable[[Parts], Parts]:
    return Parts.swapped if is_inverse else lambda z: z


def _like(x: Value, length: Extent, element: Scalar) -> Value:
    return memref.of(hlo.empty((*x.shaped.shape[:-1], length), element))


def _at(x: Value, row: Num, column: Num) -> list[Num]:
    return [row, column][-len(x.shaped.shape) :]


def _count_of_rows(x: Value) -> Num:
    return _number(product(x.shaped.shape[:-1]))


def _number(extent: Extent) -> Num:
    return Num(extent_value(extent)) if extent.static is None else i64(extent.static)


def _half(n: Extent) -> Extent:
    return call("floordiv", n, Extent.of(2))


def _flat(shape: Shape, axes: Iterable[int]) -> Extent:
    """The position in row-major order, if these axes of a view have these extents."""
    position = ZERO
    for extent, number in zip(shape, axes, strict=True):
        position = position * extent + axis(number)
    return position
