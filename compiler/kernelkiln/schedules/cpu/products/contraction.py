"""The micro-kernels of a contraction: a few rows of the left factor, times one packed panel.

The sums stay in registers while the panel streams by. If a level's registers cannot hold a panel's
width, the kernel goes over it in slices. Narrow codes are converted on the way, two rows at a time;
for many rows, `widen` converts a block of the panel once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from kernelkiln import abi
from kernelkiln.abi import CACHE_LINE, PANEL_COLUMNS, WORD
from kernelkiln.dialects import llvm, ptr, scf, vector
from kernelkiln.dialects.num import Num, as_num, fma, i64, smaller, splat
from kernelkiln.ir.types import (
    F32,
    I8,
    I16,
    I32,
    I64,
    PTR,
    SCALAR_OF_NAME,
    U8,
    U16,
    U32,
    Scalar,
    Vector,
)
from kernelkiln.mathlib.halves import widen as widen_half
from kernelkiln.targets.cpus import CpuLevel
from kernelkiln.weights.formats import NIBBLES, PLAIN, ZEROS, Format

_SIZE = 4
"""Of a sum, and of a word of the left factor."""
_SPARE_REGISTERS = 3
_MANTISSA_BITS = 23
_NIBBLES_IN_REACH = 4
"""So many lie within the mantissa of an f32."""

Sums = list[list[Num]]
"""By row, and then by vector."""


@dataclass(frozen=True)
class MicroKernel:
    level: CpuLevel
    format: Format
    height: int = 0
    """With none, it is `widen`."""
    columns: int = PANEL_COLUMNS
    has_byte_dots: bool = False
    is_ragged: bool = False
    """It is depthwise, and the left factor's columns may end within a vector."""

    @property
    def name(self) -> str:
        shape = f"{self.height}x{self.columns}" if self.height else "widen"
        marks = ".dots" * self.has_byte_dots + ".ragged" * self.is_ragged
        return f"contract.{self.format.name}.{shape}{marks}.{self.level.name}"

    @property
    def lanes(self) -> int:
        return self.level.vector_bytes // _SIZE

    @property
    def vectors(self) -> int:
        """Of a slice: as many as fit in the registers, and divide the columns."""
        each = self.height * (2 if self.format.block else 1) + (self.height > 1)
        room = self.level.registers - _SPARE_REGISTERS + (self.height == abi.MATMUL_ROWS)
        whole = 1 if self.is_ragged else self.columns // self.lanes
        return max(n for n in range(1, whole + 1) if not whole % n and (n == 1 or n * each <= room))

    def build(self, address: Num) -> None:
        block = {
            name: ptr.word_at(PTR if "*" in declared else I64, address, number)
            for number, (name, declared) in enumerate(abi.CONTRACTION_BLOCK.fields.items())
        }
        if not self.height:
            _widen(self, block)
        elif (width := self.vectors * self.lanes) == self.columns:
            _Slice(self, block, i64(0)).multiply()
        else:
            with scf.loop(0, block["columns"], width) as column:
                _Slice(self, block, column).multiply()


class _Panel:
    """Reads the vectors of a slice from the unit at an address."""

    def __init__(self, kernel: MicroKernel, column: Num, vectors: int) -> None:
        self._format, self._lanes, self._column = kernel.format, kernel.lanes, column
        self._offsets = range(0, vectors * kernel.lanes, kernel.lanes)

    def row(self, name: str, start: Num) -> list[Num]:
        element = SCALAR_OF_NAME[name]
        first = start + self._column * element.size
        type_ = Vector(self._lanes, element)
        return [ptr.load(type_, first + offset * element.size) for offset in self._offsets]

    def scales(self, unit: Num) -> list[Num]:
        return list(map(_as_f32, self.row(self._format.scales, unit)))

    def zeros(self, unit: Num) -> Sequence[Num | int]:
        if isinstance(zero := self._format.zero, int):
            return [zero] * len(self._offsets)
        return list(map(_as_f32, self.row(ZEROS.name, unit + self._format.scale_bytes)))

    def values(self, line: Num, zeros: Sequence[Num | int]) -> Iterator[list[Num]]:
        """For each step of the depth in a line, the codes less their zero points, as f32."""
        codes = self.row(self._format.line_element.name, line)
        if self._format.codes != NIBBLES:
            yield [_less(_as_f32(own), zero) for own, zero in zip(codes, zeros, strict=True)]
            return
        for step in range(self._format.line_depth):
            yield [_nibble(own, step, zero) for own, zero in zip(codes, zeros, strict=True)]


def _as_f32(numbers: Num) -> Num:
    is_half = numbers.element.kind == "f" and numbers.element is not F32
    return widen_half(numbers) if is_half else numbers.to(F32)


def _less(numbers: Num, zero: Num | int) -> Num:
    return numbers if isinstance(zero, int) and not zero else numbers - zero


def _nibble(words: Num, step: int, zero: Num | int) -> Num:
    """Under an exponent at which its lowest bit counts 1, a nibble is a float as it stands."""
    # A zero point for each column would need a vector of its own for each exponent.
    place = 4 * (step % _NIBBLES_IN_REACH) if isinstance(zero, int) else 0
    words = words >> 4 * step - place if 4 * step > place else words
    exponent = _MANTISSA_BITS - place
    raised = (words & 15 << place | 127 + exponent << _MANTISSA_BITS).bitcast(F32)
    return raised - (zero + (1 << exponent))


class _Slice:
    def __init__(self, kernel: MicroKernel, block: dict[str, Num], column: Num) -> None:
        self._kernel, self._format, self._block, self._column = kernel, kernel.format, block, column
        self._panel = _Panel(kernel, column, kernel.vectors)
        self._type = Vector(kernel.lanes, kernel.format.sums)

    def multiply(self) -> None:
        block, kernel, format_ = self._block, self._kernel, self._format
        starts = [ptr.word_at(PTR, block["rows"], row) for row in range(kernel.height)]
        size = 1 if format_.dots else _SIZE

        def segment(number: Num, state: list[Num]) -> list[Num]:
            entry = block["segments"] + number * (WORD * len(abi.SEGMENT))
            offset, length = (ptr.word_at(I64, entry, place) for place in range(len(abi.SEGMENT)))
            rows = [ptr.hide(start + offset) for start in starts]

            def unit(position: Num, state: list[Num]) -> list[Num]:
                b, ahead, *sums = state
                self._prefetch(ahead)
                at = position * block["a_step"] if format_.depthwise else position
                totals = self._unit([row + at for row in rows], b, ahead, self._in_rows(sums))
                return [b + format_.unit_bytes, ahead + block["ahead_step"], *_flat(totals)]

            step = 1 if format_.depthwise else size
            return scf.fold(0, length * step, format_.unit * step, state, unit)

        first = [block["b"], block["ahead"], *_flat(self._zeros())]
        _, _, *sums = scf.fold(0, block["segment_count"], 1, first, segment)
        self._store(self._in_rows(sums))

    def _zeros(self) -> Sums:
        return [[as_num(0, self._type)] * self._kernel.vectors] * self._kernel.height

    def _in_rows(self, sums: Sequence[Num]) -> Sums:
        count = self._kernel.vectors
        return [list(sums[at : at + count]) for at in range(0, len(sums), count)]

    def _prefetch(self, ahead: Num) -> None:
        """A tall kernel is one of several that share the fetching of the next block."""
        kernel, format_ = self._kernel, self._format
        if format_.depthwise:
            return
        if kernel.height > abi.MATMUL_LOW_ROWS:
            _fetch(ahead, CACHE_LINE * (2 if kernel.vectors > 2 else 1), far=True)
        else:
            _fetch(ahead, format_.header_bytes or format_.unit_bytes)

    def _unit(self, rows: list[Num], b: Num, ahead: Num, sums: Sums) -> Sums:
        format_, panel = self._format, self._panel
        if format_.dots:
            return self._dots(rows, panel.row(U32.name, b), sums)
        if format_.depthwise:
            return self._depthwise(rows, panel.row(F32.name, b), sums)
        zeros = panel.zeros(b)

        def line(number: Num | int, sums: Sums) -> Sums:
            address = b + format_.header_bytes + number * format_.line_bytes
            for step, weights in enumerate(panel.values(address, zeros)):
                offset = (number * format_.line_depth + step) * _SIZE
                sums = [
                    _products(self._spread(F32, row + offset), weights, own)
                    for row, own in zip(rows, sums, strict=True)
                ]
            return sums

        if not format_.block:
            return line(0, sums)
        abreast = max(1, _NIBBLES_IN_REACH // format_.line_depth)

        def lines(number: Num, state: list[Num]) -> list[Num]:
            parts = self._in_rows(state)
            # A whole unit's requests at once would stall the arithmetic.
            start = ahead + format_.header_bytes + number * format_.line_bytes
            _fetch(start, abreast * format_.line_bytes)
            for offset in range(abreast):
                parts = line(number + offset, parts)
            return _flat(parts)

        count = format_.block // format_.line_depth
        parts, scales = scf.fold(0, count, abreast, _flat(self._zeros()), lines), panel.scales(b)
        return [
            [fma(*each) for each in zip(part, scales, own, strict=True)]
            for part, own in zip(self._in_rows(parts), sums, strict=True)
        ]

    def _spread(self, element: Scalar, address: Num) -> Num:
        return splat(ptr.load(element, address), self._kernel.lanes)

    def _depthwise(self, rows: list[Num], weights: list[Num], sums: Sums) -> Sums:
        lanes, is_ragged = self._kernel.lanes, self._kernel.is_ragged

        def left(row: Num, number: int) -> Num:
            column = self._column + number * lanes
            count = smaller(self._block["columns"] - column, lanes) if is_ragged else None
            return ptr.load(self._type, row + column * _SIZE, count)

        return [
            [fma(left(row, n), weights[n], total) for n, total in enumerate(own)]
            for row, own in zip(rows, sums, strict=True)
        ]

    def _dots(self, rows: list[Num], words: list[Num], sums: Sums) -> Sums:
        level, is_signed = self._kernel.level, self._format.codes == I8.name
        if self._kernel.has_byte_dots:

            def dot(left: Num, right: Num, total: Num) -> Num:
                pair = (left, right) if is_signed else (right, left)
                operands = (vector.bitcast(own, U8) for own in pair)
                return llvm.call(level.byte_dots, self._type, total, *operands)

            return self._each(rows, lambda word: word, words, sums, dot)

        def multiply(left: Num, right: Num, total: Num) -> Num:
            if level.pair_dots:
                return total + llvm.call(level.pair_dots, self._type, left, right)
            return total + left * right

        for part in range(2 if level.pair_dots else 4):
            right = [self._bytes(word, part, is_signed) for word in words]
            left = partial(self._bytes, part=part, is_signed=not is_signed)
            sums = self._each(rows, left, right, sums, multiply)
        return sums

    def _each(
        self,
        rows: list[Num],
        prepare: Callable[[Num], Num],
        right: list[Num],
        sums: Sums,
        step: Callable[[Num, Num, Num], Num],
    ) -> Sums:
        lefts = (prepare(self._spread(U32, row)) for row in rows)
        return [
            [step(left, *pair) for pair in zip(right, own, strict=True)]
            for left, own in zip(lefts, sums, strict=True)
        ]

    def _bytes(self, words: Num, part: int, is_signed: bool) -> Num:
        """One byte of each lane, where a lane is half a word if the level has pair dots."""
        signed, unsigned = (I16, U16) if self._kernel.level.pair_dots else (I32, U32)
        lanes, rest = vector.bitcast(words, signed if is_signed else unsigned), signed.bits - 8
        return (lanes << rest - 8 * part >> rest).bitcast(signed)

    def _store(self, sums: Sums) -> None:
        block = self._block

        def write(is_added: bool) -> list[Num]:
            for row, own in enumerate(sums):
                start = block["c"] + row * block["c_pitch"] + self._column * _SIZE
                for number, total in enumerate(own):
                    at = start + number * self._kernel.level.vector_bytes
                    ptr.store(total + ptr.load(total.type, at) if is_added else total, at)
            return []

        scf.choose(block["adds"].ne(0), lambda: write(True), lambda: write(False))


def _fetch(start: Num, size: int, **attrs: bool) -> None:
    for offset in range(0, size, CACHE_LINE):
        ptr.prefetch(start + offset, **attrs)


def _products(left: Num, right: list[Num], sums: list[Num]) -> list[Num]:
    return [fma(left, *pair) for pair in zip(right, sums, strict=True)]


def _flat(sums: Sums) -> list[Num]:
    return [total for row in sums for total in row]


def _widen(kernel: MicroKernel, block: dict[str, Num]) -> None:
    """Its one segment has the depth of the block."""
    format_ = kernel.format
    vectors = min(PANEL_COLUMNS // kernel.lanes, 4 if kernel.level.registers > 16 else 2)
    depth = ptr.word_at(I64, block["segments"], abi.SEGMENT.index("length"))
    with (
        scf.loop(0, depth // format_.unit) as number,
        scf.loop(0, PANEL_COLUMNS, vectors * kernel.lanes) as column,
    ):
        panel, unit = _Panel(kernel, column, vectors), block["b"] + number * format_.unit_bytes
        scales, zeros = panel.scales(unit) if format_.block else [], panel.zeros(unit)
        with scf.loop(0, format_.unit // format_.line_depth) as line:
            address = unit + format_.header_bytes + line * format_.line_bytes
            first = number * format_.unit + line * format_.line_depth
            for step, values in enumerate(panel.values(address, zeros)):
                start = block["c"] + (first + step) * PLAIN.line_bytes + column * _SIZE
                for place, own in enumerate(values):
                    value = own * scales[place] if scales else own
                    ptr.store(value, start + place * kernel.level.vector_bytes)
