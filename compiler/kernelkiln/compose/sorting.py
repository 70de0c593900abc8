"""Sorts. Those by keys have control flow that does not depend on the data.

A row is cut into chunks. A sorting network orders each, and merges then join them, every merge in
pieces of one length. All the chunks, and all the pieces, take the same steps, so the CPU runs them
in lockstep. The second run of a pair falls, so each ends the other, and a merge tests no bounds.
A run that must fall is sorted as its complement. A GPU does the same with very short rows, and
otherwise sorts in teams.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from kernelkiln.compose import movement, networks
from kernelkiln.compose.items import Item, in_order, is_less
from kernelkiln.compose.procedures import Cursor, apart, bit_length, by_device, procedure, reaches
from kernelkiln.compose.teams import sorts as in_teams
from kernelkiln.dialects import hlo, scf
from kernelkiln.dialects.num import Num, as_num, i64, larger, nums, select, smaller, values
from kernelkiln.dialects.shape import extent_value
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import ONE, ZERO, Extent, axis, call, identity, product
from kernelkiln.ir.types import I32, I64, U32, Scalar, Tensor, integer

_LONGEST_CHUNK = 8192
"""A power of two. The chunks in the lanes of a vector fit the second cache together."""
_SHORTEST_CHUNK = 128
_FEWEST_CHUNKS = 8
"""Rows are cut up further if they alone would leave lanes idle."""

_SHORTEST_FOR_A_TEAM = 17
_POSITION_BITS = 32

_GROUP = 8
"""Elements that go through several stages of the network in registers."""
_Network = Sequence[tuple[int, int]]


def _at_distance(distance: int) -> list[tuple[int, int]]:
    return [(n, n + distance) for n in range(_GROUP) if not n & distance]


def _mirrored(length: int) -> list[tuple[int, int]]:
    return [(n, n ^ (length - 1)) for n in range(_GROUP) if n % length < length // 2]


_FIRST_MERGE = _mirrored(8) + _at_distance(2) + _at_distance(1)
_LATER_MERGE = _at_distance(4) + _at_distance(2) + _at_distance(1)
_SORT = _at_distance(1) + _mirrored(4) + _at_distance(1) + _FIRST_MERGE


def sorted_values(x: Value, along: int) -> Value:
    """Real numbers in rising order, with -0 before 0, and NaNs last. Each keeps its bits."""
    element = x.element
    if element.kind != "f":
        return Num(*_sort([Num(x)], along, with_order=False)).to(element).value
    signed = integer(element.bits)
    # The NaNs with a sign come first by their bits. Subtracting wraps them round to the end.
    nans = _greatest(signed) - _bits_of_infinity(element)
    key = total_order(Num(x)) - nans
    key = Num(*_sort([key], along, with_order=False)).to(signed)
    return _flipped_if_negative(key + nans).bitcast(element).value


def stable_order(keys: Sequence[Value], along: int) -> Num:
    """By real keys, the most significant first. Zeros are equal, and so are NaNs, which go last."""
    ranks = list(map(_rank, nums(keys)))
    length = keys[0].shaped.shape[along]

    def beside_the_keys() -> list[Value]:
        return _sort(ranks, along, with_order=True)[-1:]

    is_narrow = len(ranks) == 1 and ranks[0].element.size <= I32.size
    if not is_narrow or reaches(length, _SHORTEST_FOR_A_TEAM) == ZERO:
        return Num(*beside_the_keys())
    return Num(*by_device(beside_the_keys, lambda: [_order_within_keys(ranks[0], along).value]))


def _order_within_keys(rank: Num, along: int) -> Num:
    """A narrow key and its position fit one i64, which sorts far faster than the two."""
    shape, room = rank.value.shaped.shape, 1 << _POSITION_BITS

    def packed() -> list[Num]:
        key = rank.to(I64) - (1 << 31) if rank.element is U32 else rank.to(I64)
        both = key << _POSITION_BITS | movement.iota(shape, along)
        return [Num(*_sort_in_lockstep([both], along, with_order=False)) & room - 1]

    def compared() -> list[Num]:
        return [order_by_comparison([rank.value], along, lambda a, b: (Num(*a) < Num(*b)).value)]

    if reaches(shape[along], room) == ZERO:
        return packed()[0]
    return scf.choose(Num(extent_value(shape[along])) < room, packed, compared)[0]


def order_by_comparison(
    keys: Sequence[Value], along: int, less: Callable[[list[Value], list[Value]], Value]
) -> Num:
    """The stable order by any comparison. It is a permutation whatever `less` does.

    `stable_order` is far faster, where the order is that of the keys themselves.
    """
    shape = keys[0].shaped.shape
    space, index = apart(shape, [along])

    def body(cursors: list[Cursor]) -> None:
        order, spare, *rows = cursors
        length = Num(extent_value(shape[along]))

        def merge(source: Cursor, into: Cursor, start: Num, run: Num) -> None:
            middle, end = smaller(start + run, length), smaller(start + 2 * run, length)

            def step(place: Num, heads: list[Num]) -> list[Num]:
                left, right = heads
                a, b = (source.moved(along, smaller(head, end - 1)).read() for head in heads)
                first, second = (values(row.moved(along, n).read() for row in rows) for n in (a, b))
                takes_right = (right < end) & ((left >= middle) | Num(less(second, first)))
                into.moved(along, place).write(select(takes_right, b, a))
                return [left + (~takes_right).to(I64), right + takes_right.to(I64)]

            scf.fold(start, end, 1, [start, middle], step)

        def two_rounds(run: list[Num]) -> list[Num]:
            for source, into, size in ((order, spare, run[0]), (spare, order, 2 * run[0])):
                with scf.loop(0, length, 2 * size) as start:
                    merge(source, into, start, size)
            return [4 * run[0]]

        with scf.loop(0, length) as place:
            order.moved(along, place).write(place)
        scf.repeat([i64(1)], lambda run: run[0] < length, two_rounds)

    arrays = [hlo.empty(shape, I64), hlo.empty(shape, I64), *keys]
    return Num(
        procedure(space, [(array, index) for array in arrays], 2, body, shape[along] * 20)[0]
    )


def total_order(x: Num) -> Num:
    """Integers that are ordered as IEEE's totalOrder has the floats. Others are left alone."""
    return _flipped_if_negative(x.bitcast(integer(x.element.bits))) if x.element.kind == "f" else x


def _rank(x: Num) -> Num:
    if x.element.kind != "f":
        return x
    bits = x.bitcast(integer(x.element.bits))
    magnitude, infinity = bits & _greatest(bits.element), _bits_of_infinity(x.element)
    return select(magnitude > infinity, infinity + 1, select(bits < 0, -magnitude, magnitude))


def _flipped_if_negative(bits: Num) -> Num:
    return select(bits < 0, bits ^ _greatest(bits.element), bits)


def _at_least_32_bits(x: Num) -> Num:
    return x if x.element.size >= I32.size else x.to(I32)


def _greatest(element: Scalar) -> int:
    return int(np.iinfo(element.dtype).max)


def _bits_of_infinity(element: Scalar) -> int:
    return int(np.array(np.inf, element.dtype).view(integer(element.bits).dtype))


def _sort(keys: Sequence[Num], along: int, *, with_order: bool) -> list[Value]:
    """The sorted keys, perhaps widened, and then, if wanted, where each came from."""
    if 1 < (keys[0].value.shaped.shape[along].static or 0) <= networks.LONGEST:
        return networks.sort(keys, along, with_order=with_order)
    keys = list(map(_at_least_32_bits, keys))
    tensors = values(keys)
    in_lockstep = partial(_sort_in_lockstep, keys, along, with_order=with_order)
    is_short = reaches(tensors[0].shaped.shape[along], _SHORTEST_FOR_A_TEAM) == ZERO
    if is_short or not in_teams.tile_length(tensors):
        return in_lockstep()
    return by_device(partial(in_teams.sort, tensors, along, with_order=with_order), in_lockstep)


def _sort_in_lockstep(keys: Sequence[Num], along: int, *, with_order: bool) -> list[Value]:
    shape = keys[0].value.shaped.shape
    rows, length = hlo.without_axes(shape, [along]), shape[along]
    to_fill_lanes = call(
        "min",
        _quotient(Extent.of(_FEWEST_CHUNKS), product(rows)),
        _quotient(length, _SHORTEST_CHUNK),
    )
    count = call("max", _quotient(length + (_LONGEST_CHUNK - 1), _LONGEST_CHUNK), to_fill_lanes)
    count = call("max", count, ONE)
    size = _quotient(length + count - 1, count)
    padding = count * size - length
    last = len(rows)
    moved = [axis(last if n == along else n - (n > along)) for n in range(len(shape))]

    def padded(key: Num) -> Value:
        row = hlo.view(key.value, (*rows, length), moved)
        end = as_num(_greatest(key.element), Tensor((*rows, padding), key.element))
        return row if padding.static == 0 else movement.concatenate([row, end.value], last)

    arrays = _sort_chunks([padded(key) for key in keys], count, size, with_order=with_order)
    if count != ONE:

        def double(level: Num, carried: list[Num]) -> list[Num]:
            return nums(_merge(values(carried), count, size, level))

        levels = bit_length(Num(extent_value(count - 1)))
        arrays = values(scf.fold(0, levels, 1, nums(arrays), double))
    back = [axis(n) for n in range(len(shape)) if n != along] + [axis(along)]
    return [hlo.view(array, shape, back) for array in arrays]


def _sort_chunks(
    keys: list[Value], count: Extent, size: Extent, *, with_order: bool
) -> list[Value]:
    *rows, _ = whole = keys[0].shaped.shape
    space, chunk = (*rows, count), axis(len(rows))
    results = keys + [hlo.empty(whole, I64) for _ in range(with_order)]
    # Positions within the chunk break the ties, in lanes that are half as wide as an i64.
    elements = [key.element for key in keys] + [I32] * with_order
    room = call("min", call("max", size * 2, Extent.of(_GROUP)), Extent.of(_LONGEST_CHUNK))
    room = call("min", room, size * _GROUP)
    spares = [hlo.empty((*rows, count * room), element) for element in elements]

    def body(cursors: list[Cursor]) -> None:
        *cursors, number = cursors
        own, length = cursors[: len(results)], Num(extent_value(size))
        work = [spare.workspace(len(rows), _LONGEST_CHUNK) for spare in cursors[len(results) :]]
        levels = bit_length(larger(length, _GROUP) - 1)
        # Each run around it that is the second of a pair turns it once.
        falls = number.read()
        for shift in (32, 16, 8, 4, 2, 1):
            falls ^= falls >> shift
        falls = -(falls & 1)
        with scf.loop(0, length) as place:
            item = _read(own[: len(keys)], place)
            _write(work, place, _turned(item + [place.to(I32)] * with_order, falls))
        with scf.loop(length, smaller(i64(1) << levels, length * _GROUP)) as place:
            _write(work, place, [as_num(_greatest(element), element) for element in elements])
        _bitonic_sort(work, length, levels)
        # Complemented positions count down from the negated start.
        start, is_second = ((number.read() * length) ^ falls) - falls, -(number.read() & 1)
        with scf.loop(0, length) as place:
            item = _read(work, place)
            item = [*item[:-1], start + item[-1].to(I64)] if with_order else item
            _write(own, place, _turned(item, is_second))

    row = identity(space)[:-1]
    arrays = [
        *((result, (*row, chunk * size)) for result in results),
        *((spare, (*row, chunk * room)) for spare in spares),
        (hlo.positions((count,)), (chunk,)),
    ]
    return procedure(space, arrays, len(arrays) - 1, body, size * 4)[: len(results)]


def _bitonic_sort(work: list[Cursor], length: Num, levels: Num) -> None:
    """Beyond `length` are the greatest keys. They never move, so their groups are skipped."""

    def through(network: _Network, distance: Num) -> None:
        with scf.loop(0, length, distance * _GROUP) as start, scf.loop(0, distance) as offset:
            upper = distance - 1 - offset if network is _FIRST_MERGE else offset
            places = [
                start + (offset if n < _GROUP // 2 else upper) + distance * n for n in range(_GROUP)
            ]
            items = [_read(work, place) for place in places]
            for low, high in network:
                items[low], items[high] = in_order(items[low], items[high])
            for place, item in zip(places, items, strict=True):
                _write(work, place, item)

    through(_SORT, i64(1))
    # Each pass makes three stages. The last may repeat some, which changes nothing.
    with scf.loop(1, levels - 2) as stages_left:
        through(_FIRST_MERGE, i64(1) << stages_left)
        with scf.loop(0, stages_left, 3) as done:
            through(_LATER_MERGE, i64(1) << larger(stages_left - done - 3, 0))


def _merge(arrays: list[Value], count: Extent, size: Extent, level: Num) -> list[Value]:
    """Join the runs of 2**level chunks in pairs, from the outer ends. Each point writes `size`."""
    *rows, _ = whole = arrays[0].shaped.shape
    space, last = (*rows, count), len(rows)

    def body(cursors: list[Cursor]) -> None:
        into, source, number = cursors[: len(arrays)], cursors[len(arrays) : -1], cursors[-1].read()
        length, total = Num(extent_value(size)), Num(extent_value(count * size))
        run, pair = length << level, number >> (level + 1)
        start = (pair << (level + 1)) * length
        middle, end = smaller(start + run, total), smaller(start + 2 * run, total)
        done = number * length - start
        # So far apart are the two heads when the piece begins.
        gap = end - 1 - start - done

        def bisect(_: Num, bounds: list[Num]) -> list[Num]:
            low, high = bounds
            left = (low + high) >> 1
            taken = _read(source, smaller(left + gap + 1, end - 1))
            is_enough = (low >= high) | is_less(taken, _read(source, left))
            return [select(is_enough, low, left + 1), select(is_enough, left, high)]

        bounds = [start + larger(done - (end - middle), 0), smaller(start + done, middle)]
        left, _ = scf.fold(0, bit_length(run), 1, bounds, bisect)
        # Addresses take fewer instructions than positions, and the loop is short of registers.
        firsts = [row.moved(last, left).address for row in source]
        strides, falls = [row.strides[last] for row in source], -(pair & 1)
        gaps = [gap * stride for stride in strides]

        def step(place: Num, lefts: list[Num]) -> list[Num]:
            rights = [at + (g - place * n) for at, g, n in zip(lefts, gaps, strides, strict=True)]
            a, b = (
                [replace(row, address=at).read() for row, at in zip(source, side, strict=True)]
                for side in (lefts, rights)
            )
            takes_right = is_less(b, a)
            least = [select(takes_right, y, x) for x, y in zip(a, b, strict=True)]
            _write(into, place, _turned(least, falls))
            return [select(takes_right, at, at + n) for at, n in zip(lefts, strides, strict=True)]

        scf.fold(0, length, 1, firsts, step)

    row = identity(space)[:-1]
    operands = [
        *((hlo.empty(whole, array.element), (*row, axis(last) * size)) for array in arrays),
        *((array, (*row, ZERO)) for array in arrays),
        (hlo.positions((count,)), (axis(last),)),
    ]
    return procedure(space, operands, len(arrays), body, size * 2)


def _turned(item: Item, mask: Num) -> Item:
    """Its complement, which sorts the other way, if the mask is set."""
    return [part ^ mask.to(part.element) for part in item]


def _read(rows: Sequence[Cursor], place: Num) -> Item:
    return [row.moved(max(row.strides), place).read() for row in rows]


def _write(rows: Sequence[Cursor], place: Num, item: Item) -> None:
    for row, number in zip(rows, item, strict=True):
        row.moved(max(row.strides), place).write(number)


def _quotient(dividend: Extent, divisor: Extent | int) -> Extent:
    return call("floordiv", dividend, Extent.of(divisor))
