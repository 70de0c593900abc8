"""Moves the elements that a vector of bools chooses together, or lists their positions.

The bools are packed into words, and runs of them are counted side by side. A scan of the counts
then tells each run where to write.
"""

from __future__ import annotations

from dataclasses import dataclass

from kernelkiln.compose.procedures import Cursor, procedure, scan
from kernelkiln.dialects import hlo, mem, scf
from kernelkiln.dialects.num import Num, apply, i64, select, smaller, values
from kernelkiln.dialects.shape import extent_value
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import ZERO, Extent, axis, call
from kernelkiln.ir.types import I64, U64

_WORDS = 8
_RUN = _WORDS * mem.WORD_BITS
_SPARSE = _RUN // 24
"""With fewer chosen, most cache lines of a run need not be read, so they are moved one by one."""
_STEPS = Extent.of(_RUN // 4)


@dataclass(frozen=True)
class Choice:
    length: Extent
    words: Value
    """A bit for each element."""
    ends: Value
    """For each run, how many are chosen up to its end. There is always a run."""

    @staticmethod
    def of(truths: Value) -> Choice:
        (length,) = truths.shaped.shape
        runs = call("floordiv", length, Extent.of(_RUN)) + 1

        def pack(cursors: list[Cursor]) -> None:
            words, total, row, run = cursors
            left = Num(extent_value(length)) - run.read() * _RUN

            def step(word: Num, so_far: list[Num]) -> list[Num]:
                at = word * mem.WORD_BITS
                place = [row.moved(0, at).address, row.strides[0]]
                count = smaller(left - at, mem.WORD_BITS)
                bits = Num(mem.PackTruths.build(values([*place, count]), [U64]).result)
                words.moved(0, word).write(bits)
                return [so_far[0] + _count_of(bits)]

            total.write(*scf.fold(0, _words_in(left), 1, [i64(0)], step))

        arrays = [
            (hlo.empty((runs * _WORDS,), U64), [axis(0) * _WORDS]),
            (hlo.empty((runs,), I64), [axis(0)]),
            (truths, [axis(0) * _RUN]),
            (hlo.positions((runs,)), [axis(0)]),
        ]
        words, counts = procedure((runs,), arrays, 2, pack, _STEPS)
        (ends,) = scan([counts], 0, lambda a, b: [(Num(*a) + Num(*b)).value], associative=False)
        return Choice(length, words, ends)

    def total(self) -> Value:
        return hlo.view(self.ends, (), [self.ends.shaped.shape[0] - 1])

    def moved(self, elements: Value | None, count: Extent) -> Value:
        """The chosen elements of a vector, or for None their positions. They are `count`."""
        runs, element = self.ends.shaped.shape, elements.element if elements else I64

        def move(cursors: list[Cursor]) -> None:
            into, words, ends, number, *row = cursors
            run, end = number.read(), ends.read()
            (start,) = scf.choose(run > 0, lambda: [ends.moved(0, i64(-1)).read()], lambda: [run])
            left = Num(extent_value(self.length)) - run * _RUN

            def step(word: Num, place: list[Num]) -> list[Num]:
                at, bits = word * mem.WORD_BITS, words.moved(0, word).read()
                source = [run * _RUN + at, i64(1)]
                source = [row[0].moved(0, at).address, row[0].strides[0]] if row else source
                is_plain = (left - at >= mem.WORD_BITS) & (end - start > _SPARSE)
                room = select(is_plain, end - place[0], 0)
                operands = [bits, *source, into.moved(0, place[0]).address, into.strides[0], room]
                mem.Compress.build(values(operands), type=element.name, of_positions=not row)
                return [place[0] + _count_of(bits)]

            # The count may be that of another pass, over bools that have changed meanwhile.
            fits = end <= Num(extent_value(count))
            scf.fold(0, select(fits, _words_in(left), 0), 1, [start], step)

        arrays = [
            (hlo.empty((count,), element), [ZERO]),
            (self.words, [axis(0) * _WORDS]),
            (self.ends, [axis(0)]),
            (hlo.positions(runs), [axis(0)]),
            *([(elements, [axis(0) * _RUN])] if elements else []),
        ]
        return procedure(runs, arrays, 1, move, _STEPS * 2)[0]


def _words_in(elements: Num) -> Num:
    return smaller((elements + (mem.WORD_BITS - 1)) // mem.WORD_BITS, _WORDS)


def _count_of(bits: Num) -> Num:
    return apply("arith.count_ones", bits).to(I64)
