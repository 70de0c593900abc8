"""How a block's threads bring one factor from global memory into its slabs, 16 bytes each."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from kernelkiln.dialects import gpu, ptr, scf, vector
from kernelkiln.dialects.num import Num, as_num, select, smaller, splat, values
from kernelkiln.ir.types import BOOL, I32, Vector
from kernelkiln.schedules.gpu import nest
from kernelkiln.schedules.gpu.nest import Addresses, widened
from kernelkiln.schedules.gpu.products.multipliers import THREADS, Multiplier
from kernelkiln.schedules.gpu.products.operands import Factor
from kernelkiln.schedules.gpu.products.sides import Side
from kernelkiln.schedules.gpu.stretches import ACCESS_BYTES, Stretch, stored_as, value_of


@dataclass(frozen=True)
class _Share:
    """One of a thread's stretches. It has the same place in every slab."""

    line: Num
    level: Num
    addresses: Addresses
    """At level 0."""
    most: Num
    """How many of its elements exist, if the depth has room for them."""


class Feed:
    def __init__(self, factor: Factor, multiplier: Multiplier, side: int) -> None:
        self._factor, self._multiplier = factor, multiplier
        self._slabs = {way: multiplier.slab(side, way) for way in (False, True)}
        self._lanes = factor.scope()
        self._steps = {
            own: select(factor.along_depth, strides[1], strides[0])
            for own, strides in factor.strides.items()
        }
        wanted = multiplier.wants_along_depth
        self._lies_right = as_num(True, BOOL) if wanted is None else factor.along_depth.eq(wanted)
        self._shares: list[_Share] = []

    def start_at(self, side: Side, first_line: Num, batch: list[Num]) -> None:
        factor = self._factor
        for first in range(0, self._slabs[True].bytes // ACCESS_BYTES, THREADS):
            line, level = self._place(gpu.thread_id() + first)
            spot = side.spot(first_line + widened(line))
            lines = spot.count(factor.width)
            most = select(factor.along_depth & (lines > 0), factor.width, lines)
            own = list(map(operator.add, batch, spot.batch))
            self._shares.append(_Share(line, level, factor.addresses(own, [spot.position]), most))

    def _place(self, number: Num) -> list[Num]:
        """Neighbouring threads go whichever way the elements lie closer together."""
        width, slab = self._factor.width, self._slabs[True]
        per_line, per_level = slab.depth // width, slab.lines // width
        along = number // per_line, number % per_line * width
        across = number % per_level * width, number // per_level
        if self._multiplier.wants_along_depth:
            # Two threads take a sector. More would store their transposed elements in one bank.
            across = (number // (2 * slab.depth) * 2 + number % 2) * width, number // 2 % slab.depth
        return [select(self._factor.along_depth, *pair) for pair in zip(along, across, strict=True)]

    def begin(self, memory: Num, start: Num, levels: Num) -> Callable[[], None]:
        """Start to fill a slab with the levels from `start` on, and zeros after `levels` of them.

        What it gives ends that. Work between the two hides the latency of the loads.
        """
        loaded = []
        for share in self._shares:
            stretch = self._stretch(share, start, levels)
            if self._multiplier.copies_async and self._factor.is_copied:
                scf.either(
                    self._factor.is_wide & self._lies_right,
                    partial(self._copy, memory, share, stretch),
                    partial(self._pass_through_registers, memory, share, stretch),
                )
            else:
                loaded.append((share, stretch.count, self._load(stretch)))

        def end() -> None:
            for share, count, arrays in loaded:
                self._store(memory, share, self._computed(count, arrays))

        return end

    def _stretch(self, share: _Share, start: Num, levels: Num) -> Stretch:
        room = select(self._factor.along_depth, levels - share.level, self._factor.width)
        count = select(share.level < levels, smaller(room, share.most), 0)
        addresses = self._factor.at_level(share.addresses, start + widened(share.level))
        return Stretch(self._factor.width, addresses, self._steps, count)

    def _copy(self, memory: Num, share: _Share, stretch: Stretch) -> None:
        to, (source,) = memory + self._offset(share), stretch.addresses.values()
        gpu.CopyAsync.build(values([to, source, stretch.count * self._factor.element.size]))

    def _pass_through_registers(self, memory: Num, share: _Share, stretch: Stretch) -> None:
        self._store(memory, share, self._computed(stretch.count, self._load(stretch)))

    def _load(self, stretch: Stretch) -> list[Num]:
        factor = self._factor

        def each(how: Callable[..., Num]) -> list[Num]:
            at = stretch.addresses
            return [nest.load(own, at[own]) if own in factor.uniform else how(own) for own in at]

        def nothing() -> list[Num]:
            return [
                as_num(
                    0,
                    own.element if own in factor.uniform else Vector(stretch.width, stored_as(own)),
                )
                for own in stretch.addresses
            ]

        def in_part() -> list[Num]:
            return scf.choose(stretch.count > 0, lambda: each(stretch.load_by_lane), nothing)

        is_wide = factor.is_wide & stretch.count.eq(stretch.width)
        return scf.choose(is_wide, lambda: each(stretch.load_wide), in_part)

    def _computed(self, count: Num, arrays: list[Num]) -> Num:
        """Past the depth both factors are 0, so that they add nothing."""
        factor, lanes = self._factor, self._lanes.inner(self._factor.width)
        for own, loaded in zip(factor.data, arrays, strict=True):
            lanes.known[own.value] = loaded if own in factor.uniform else [value_of(own, loaded)]
        factor.compute(lanes)
        (whole,) = lanes[factor.value]

        def masked() -> list[Num]:
            return [select(vector.step(factor.width, I32) < splat(count, factor.width), whole, 0)]

        return scf.choose(count < factor.width, masked, lambda: [whole], rare=True)[0]

    def _offset(self, share: _Share) -> Num:
        wanted, slabs = self._multiplier.wants_along_depth, self._slabs
        if wanted is not None:
            return slabs[wanted].offset(share.line, share.level)
        along, across = (slabs[way].offset(share.line, share.level) for way in (True, False))
        return select(self._factor.along_depth, along, across)

    def _store(self, memory: Num, share: _Share, stretch: Num) -> None:
        wanted, offset = self._multiplier.wants_along_depth, self._offset(share)

        def whole() -> None:
            ptr.store(stretch, memory + offset, align=ACCESS_BYTES)

        def transposed() -> None:
            slab = self._slabs[bool(wanted)]
            for lane, element in enumerate(vector.elements(stretch)):
                step = (lane, 0) if wanted else (0, lane)
                ptr.store(element, memory + slab.moved(offset, *step), align=slab.element.size)

        if wanted is None:
            whole()
        else:
            scf.either(self._lies_right, whole, transposed)
