"""Transforms several sequences of one length side by side, one in each lane of a vector.

A *block* holds, for each point, the real parts of all its lanes and then the imaginary ones. So
every butterfly is whole vectors, whatever its stride. The passes work in place, by decimation in
frequency, and leave the results in the order of their reversed digits.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from kernelkiln.compose.fourier.butterflies import WRITTEN_OUT, butterfly
from kernelkiln.compose.fourier.lengths import next_radix
from kernelkiln.compose.fourier.parts import Memory, Parts, branch, either, on_vectors, side_by_side
from kernelkiln.compose.fourier.roots import Roots
from kernelkiln.dialects import memref, scf
from kernelkiln.dialects.num import Num, i64, select
from kernelkiln.ir.types import I64


@dataclass(frozen=True)
class _Pass:
    """It turns each of `groups` transforms into `radix` ones of `stride` points."""

    radix: Num
    stride: Num
    groups: Num


class Plan:
    """What all the blocks of one length share. `radices` are those that need code."""

    def __init__(self, memory: Memory, length: Num, lanes: Num, radices: Collection[int]) -> None:
        self.memory, self.length, self.lanes, self.radices = memory, length, lanes, radices
        self.roots = Roots.in_a_row(memory, length, length)
        self._places = memory.new(I64, length)
        memref.store(i64(0), self._places, [i64(0)])
        self.each_pass(self._add_digit)

    def place_of(self, frequency: Num) -> Num:
        """The point of a block at which the passes leave it."""
        return memref.load(self._places, [frequency])

    def each_pass(self, visit: Callable[[_Pass], None]) -> None:
        def turn(state: list[Num]) -> list[Num]:
            span, groups = state
            radix = next_radix(span)
            visit(_Pass(radix, stride := span // radix, groups))
            return [stride, groups * radix]

        scf.repeat([self.length, i64(1)], lambda state: state[0] > 1, turn)

    def _add_digit(self, step: _Pass) -> None:
        with side_by_side(1, step.radix) as digit, side_by_side(0, step.groups) as lower:
            place = self.place_of(lower) + digit * step.stride
            memref.store(place, self._places, [digit * step.groups + lower])


class Block:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._has_other_radix = any(radix not in WRITTEN_OUT for radix in plan.radices)
        points = plan.length * (2 if self._has_other_radix else 1)
        self._array = plan.memory.new(plan.memory.part, points * plan.lanes * 2)

    def get(self, point: Num, lane: Num) -> Parts:
        return Parts(*(memref.load(self._array, [at]) for at in self._places(point, lane)))

    def put(self, point: Num, lane: Num, number: Parts) -> None:
        for part, at in zip(number, self._places(point, lane), strict=True):
            memref.store(part, self._array, [at])

    def _places(self, point: Num, lane: Num) -> tuple[Num, Num]:
        at = point * (self._plan.lanes * 2) + lane
        return at, at + self._plan.lanes

    def transform(self) -> None:
        written_out = [radix for radix in WRITTEN_OUT if radix in self._plan.radices]
        self._plan.each_pass(partial(self._by_radix, written_out))

    def _by_radix(self, radices: list[int], step: _Pass) -> None:
        if radices:
            own, *others = radices
            is_own = step.radix.eq(own) if others or self._has_other_radix else True
            branch(is_own, lambda: self._pass(own, step), lambda: self._by_radix(others, step))
        elif self._has_other_radix:
            self._pass_of_any_prime(step)

    @contextmanager
    def _each_butterfly(self, step: _Pass) -> Iterator[tuple[Num, Num]]:
        """Its first point, and the power of the root that turns its second result."""
        with side_by_side(0, step.groups) as group, side_by_side(0, step.stride) as offset:
            yield group * (step.stride * step.radix) + offset, offset * step.groups

    def _turned(self, results: dict[Num, Parts], power: Num) -> list[Parts]:
        """Each by the root of its multiple of the power. The last pass has only the power 0."""

        def turned() -> list[Num]:
            roots = self._plan.roots
            return [part for k, own in results.items() for part in own * roots.at(power * k)]

        parts = scf.choose(power > 0, turned, lambda: [p for own in results.values() for p in own])
        return list(map(Parts, parts[::2], parts[1::2]))

    def _pass(self, radix: int, step: _Pass) -> None:
        with self._each_butterfly(step) as (first, power):
            points = [first + step.stride * k for k in range(radix)]
            with on_vectors(0, self._plan.lanes) as lane:
                total, *others = butterfly([self.get(point, lane) for point in points])
                others = self._turned({i64(k): own for k, own in enumerate(others, 1)}, power)
                for point, own in zip(points, [total, *others], strict=True):
                    self.put(point, lane, own)

    def _pass_of_any_prime(self, step: _Pass) -> None:
        """As `butterfly` does for an odd length. The sums and differences lie after the points."""
        plan, radix, stride = self._plan, step.radix, step.stride
        pairs, unit = (radix + 1) >> 1, stride * step.groups

        @contextmanager
        def each_pair() -> Iterator[tuple[Num, Num, Num, Num, Num]]:
            with self._each_butterfly(step) as (first, power), side_by_side(0, pairs) as k:
                opposite = select(k > 0, radix - k, 0)
                with on_vectors(0, plan.lanes) as lane:
                    yield first, power, k, opposite, lane

        with each_pair() as (first, _, k, opposite, lane):
            low, high = first + k * stride, first + opposite * stride
            a, b = self.get(low, lane), self.get(high, lane)
            self.put(plan.length + high, lane, a - b)
            self.put(plan.length + low, lane, either(k > 0, lambda: a + b, lambda: a))

        with each_pair() as (first, power, k, opposite, lane):
            kept = plan.length + first

            def add_pair(j: Num, state: list[Num]) -> list[Num]:
                angle = state[0] + k * unit
                angle = select(angle < plan.length, angle, angle - plan.length)
                root = plan.roots.at(angle)
                even = Parts(*state[1:3]) + self.get(kept + j * stride, lane) * root.re
                odd = Parts(*state[3:]) + self.get(kept + (radix - j) * stride, lane) * root.im
                return [angle, *even, *odd]

            start = self.get(kept, lane)
            zero = start.re.like(0)
            _, *sums = scf.fold(1, pairs, 1, [i64(0), *start, zero, zero], add_pair)
            a, b = Parts(*sums[:2]).plus_and_minus_i(Parts(*sums[2:]))
            a, b = self._turned({k: a, opposite: b}, power)
            self.put(first + opposite * stride, lane, b)
            self.put(first + k * stride, lane, a)
