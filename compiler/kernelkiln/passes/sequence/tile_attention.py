"""Join the three steps of attention, so that its scores exist only a few rows at a time.

    seq.matmul %q, %k, %s {}
    seq.dispatch %s, %mask, %p {reduced = [1]} {<softmax>}
    seq.attention_weights %p
    seq.matmul %p, %v, %y {<epilogue>}
becomes
    %tile = seq.tile
    seq.attention %q, %k, %v, %y, %tile {
      seq.dispatch %tile, %mask, %tile {reduced = [1]} {<softmax>}
      <epilogue>
    }

Memory is then linear in the length. Steps that do not fit together are left as they are.
"""

from __future__ import annotations

from collections.abc import Sequence

from kernelkiln.dialects import attention, builtin, hlo, matmul, scf, seq
from kernelkiln.ir.core import Region, Value, building, insert
from kernelkiln.ir.extent import ZERO, Axis, axis, identity, without_units
from kernelkiln.ir.rewriter import remove_dead_ops
from kernelkiln.ir.types import MemRef
from kernelkiln.passes.aliases import Aliases, arrays_in, base_of
from kernelkiln.passes.buffers import users_of, view
from kernelkiln.passes.effects import host_regions, written_by
from kernelkiln.passes.sequence.factors import seen_as
from kernelkiln.passes.sequence.overlaps import in_base

_Axes = dict[int, int]
"""For each axis of one space whose extent is not 1, that of another."""


def tile_attention(module: builtin.Module) -> None:
    for function in module.functions:
        if function.region.find(attention.OfBuffer):
            aliases = Aliases(function.region)
            for region in host_regions(function.region):
                _visit(region, aliases, is_cpu=function.device == "cpu")
            remove_dead_ops(function.region)


def _visit(region: Region, aliases: Aliases, *, is_cpu: bool) -> None:
    users = users_of(region)
    for mark in [op for op in region.ops if isinstance(op, attention.OfBuffer)]:
        match users[base_of(mark.operands[0])]:
            case [seq.Dispatch() as softmax, _, matmul.OfBuffers() as second]:
                for scores in dict.fromkeys(map(base_of, softmax.arrays[: softmax.read_count])):
                    match users[scores]:
                        case [matmul.OfBuffers() as first, _] if first.operands[2] is scores:
                            if scores.element is second.operands[0].element or not is_cpu:
                                _Steps(first, softmax, mark, second).join(region, aliases)
                            break
        region.ops.remove(mark)


class _Steps:
    def __init__(
        self,
        first: matmul.OfBuffers,
        softmax: seq.Dispatch,
        mark: attention.OfBuffer,
        second: matmul.OfBuffers,
    ) -> None:
        self._first, self._softmax, self._mark, self._second = first, softmax, mark, second
        self._space = second.operands[0].shaped.shape
        self._temporaries = first.operands[2], base_of(second.operands[0])

    def join(self, region: Region, aliases: Aliases) -> None:
        """At the place of the second product."""
        axes = self._axes()
        if not (axes and self._are_private(region) and self._may_move(region, aliases)):
            return
        if not self._reads_own_rows(axes[0], aliases):
            return
        joined = Region()
        with building(joined, self._second.location):
            self._build(*axes)
        place = region.ops.index(self._second)
        region.ops[place : place + 1] = joined.ops
        gone = self._first, self._softmax, *(each.op for each in self._temporaries)
        region.ops[:] = [op for op in region.ops if op not in gone]

    def _axes(self) -> tuple[_Axes, _Axes] | None:
        """Those of the softmax and of the first product, as axes of the weights."""
        softmax, rank = self._softmax, len(self._space)
        reads, writes = (
            {_places(array) for array in softmax.arrays if base_of(array) is own}
            for own in self._temporaries
        )
        weights = _places(self._second.operands[0])
        if len(reads) != 1 or len(writes) != 1 or None in (*reads, *writes, weights):
            return None
        (read,), (written,) = reads, writes
        assert read and written and weights
        of_softmax = {own: dict(weights)[number] for number, own in written}
        of_scores = {number: of_softmax[own] for number, own in read}
        last = len(self._temporaries[0].shaped.shape) - 1
        sides = {of_scores.get(last - 1), of_scores.get(last)}
        is_by_rows = [of_softmax[number] for number in softmax.reduced] == [rank - 1]
        return (of_softmax, of_scores) if is_by_rows and sides == {rank - 2, rank - 1} else None

    def _are_private(self, region: Region) -> bool:
        scores, weights = self._temporaries
        is_own = all(
            isinstance(own.op, seq.AllocHeap) and own.op in region.ops for own in (scores, weights)
        )
        second = [value for value in self._second.uses() if base_of(value) is weights]
        is_alone = not self._first.region.body and len(second) == 1
        # If the values' `...` broadcasts the weights', several tiles would store the same results.
        is_repeated = self._space[0].lead and self._space[0] != weights.shaped.shape[0]
        is_alone &= not (is_repeated and len(written_by(self._softmax)) > 1)
        return is_own and is_alone

    def _may_move(self, region: Region, aliases: Aliases) -> bool:
        """Whether the first two steps may wait for the third, and then run interleaved with it."""
        softmax, second = self._softmax, self._second
        start, middle, end = map(region.ops.index, (self._first, softmax, second))
        results = [own for own in written_by(softmax) if base_of(own) not in self._temporaries]
        inputs = [*self._first.operands[:2], *softmax.arrays[: softmax.read_count]]
        inputs = [own for own in inputs if base_of(own) not in self._temporaries]

        def meet(some: Sequence[Value], others: Sequence[Value]) -> bool:
            return any(aliases.may_alias(one, other) for one in some for other in others)

        for place in range(start + 1, end + 1):
            op = region.ops[place]
            if op.pure or op is self._mark:
                continue
            if meet(written_by(op), inputs if place >= middle else inputs[:2]):
                return False
            used = arrays_in(op.uses()) if op is not second else second.operands
            if place > middle and meet(results, used):
                return False
        return not meet(results, written_by(second))

    def _reads_own_rows(self, of_softmax: _Axes, aliases: Aliases) -> bool:
        """Of the softmax's results, such as its sums, an epilogue can have only its own row's."""
        shape = self._second.operands[2].shaped.shape
        in_result = tuple(axis(n) for n, extent in enumerate(shape) if not extent.is_unit)
        in_softmax = tuple(axis(of_softmax[own]) for own in range(len(of_softmax)))
        reads = [own for op in self._second.region.find(seq.Dispatch) for own in op.arrays]
        for written in written_by(self._softmax):
            place = in_base(written, in_softmax)
            is_by_row = all(len(shape) - 1 not in entry.axes() for entry in place[1])
            for own in reads:
                is_own = is_by_row and in_base(own, in_result) == place
                if not is_own and aliases.may_alias(own, written):
                    return False
        return True

    def _build(self, of_softmax: _Axes, of_scores: _Axes) -> None:
        space, softmax, rank = self._space, self._softmax, len(self._space)
        queries, keys = self._factors(of_scores)
        types = dict.fromkeys(own.element for own in self._temporaries)
        tiles = {own: seq.Tile.build((), [MemRef(space, own)]).result for own in types}
        tile = tiles[self._temporaries[0].element]
        moving = [number for number, extent in enumerate(space) if not extent.is_unit]
        index = tuple(axis(moving.index(of_softmax[own])) for own in range(len(moving)))
        whole = tuple(axis(moving.index(n)) if n in moving else ZERO for n in range(rank))
        arrays = [
            view(tiles[array.element], without_units(space), whole)
            if base_of(array) in self._temporaries
            else seen_as(array, without_units(space), index)
            for array in softmax.arrays
        ]
        softmax.operands, softmax.reduced = arrays + softmax.scalars, (len(moving) - 1,)
        steps = Region()
        with building(steps):
            for op in softmax, *self._second.region.body:
                insert(op)
            scf.Yield.build()
        # A scan, another reduction, or a result for each key, would miss the skipped columns.
        reductions = [op.attrs.get("of_softmax") for op in softmax.region.find(hlo.Combining)]
        is_plain = reductions == [True, True] and not any(
            len(moving) - 1 in seq.varying_axes(array) and base_of(array) is not tile
            for array in arrays[softmax.read_count :]
        )
        ranges = self._mark.operands[1:] if is_plain else []
        operands = [queries, keys, *self._second.operands[1:], tile, *ranges]
        attention.OfBuffers.build(operands, (), [steps])

    def _factors(self, of_scores: _Axes) -> tuple[Value, Value]:
        """The queries and the keys, with the batch axes of the second product."""
        a, b, scores = self._first.operands
        *batch, rows, columns = self._space
        count, depth = len(scores.shaped.shape) - 2, a.shaped.shape[-1]
        outer = [axis(of_scores[n]) if n in of_scores else ZERO for n in range(count)]
        down, across = axis(len(batch)), axis(len(batch) + 1)
        is_turned = of_scores[count] != len(batch)
        index = (*outer, across, down) if is_turned else (*outer, down, across)
        a, b = (b, a) if is_turned else (a, b)
        return seen_as(a, (*batch, rows, depth), index), seen_as(b, (*batch, depth, columns), index)


def _places(array: Value) -> tuple[tuple[int, int], ...] | None:
    """If it only permutes its base's axes: each of those with its own, but for extents of 1."""
    shape = array.shaped.shape
    base, index = in_base(array, identity(shape))
    pairs = [
        (number, atom.number)
        for number, (entry, extent) in enumerate(zip(index, base.shaped.shape, strict=True))
        if isinstance(atom := entry.atom, Axis)
        and (shape[atom.number] == extent or (shape[atom.number].lead and extent.lead))
    ]
    counts = {len(without_units(own)) for own in (shape, base.shaped.shape)}
    return tuple(pairs) if counts == {len({own for _, own in pairs})} == {len(pairs)} else None
