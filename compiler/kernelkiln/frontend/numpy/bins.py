"""Finding the interval that a number lies in, and counting or interpolating by it."""

from __future__ import annotations

import operator
from functools import reduce
from typing import Any

import numpy as np

from kernelkiln.abi import Status
from kernelkiln.compose import movement
from kernelkiln.compose.control import fail_if
from kernelkiln.compose.procedures import Cursor, procedure, read
from kernelkiln.dialects import hlo, scf
from kernelkiln.dialects.num import Num, i64, larger, select, smaller
from kernelkiln.dialects.shape import extent_value
from kernelkiln.frontend import source
from kernelkiln.frontend.handlers import dispatch, handles
from kernelkiln.frontend.numpy.constructors.arrays import asarray, zeros
from kernelkiln.frontend.numpy.constructors.ranges import linspace
from kernelkiln.frontend.numpy.operands import (
    as_value,
    common_type,
    require,
    require_equal,
    with_shape,
)
from kernelkiln.frontend.numpy.traced import Traced, extent_of, size
from kernelkiln.frontend.refusals import describe, unsupported
from kernelkiln.ir.extent import ZERO, Extent, axis, call, identity
from kernelkiln.ir.types import BOOL, I64

_STEPS_OF_A_SEARCH, _WINDOW = 50, 8
_RUN = 64
"""How many keys are searched for one after another."""


def _vector(given: Any, dtype: Any = None) -> Any:
    array = asarray(given, dtype)
    if array.has_lead or len(array.extents) != 1:
        raise source.error(f"a vector is needed here, not the shape {describe(array.extents)}")
    return array


def _refuse_if(is_bad: Any, complaint: str) -> None:
    fail_if(Num(as_value(is_bad, BOOL)), Status.BAD_VALUE, complaint)


def _require_as_long(first: Any, second: Any, complaint: str) -> Any:
    """The second, with the extent of the first."""
    require_equal(first.extents[0], second.extents[0], complaint)
    return Traced(with_shape(second.value, first.extents))


def _nearest(row: Traced, places: Traced) -> Any:
    """Like np.take with mode="clip", but with no check, which would keep it from fusing."""
    (length,), at = row.extents, Num(places.value)
    at = movement.clamped(at, length - 1)
    valid = movement.is_within(at, length)
    return Traced(movement.gather(row.value, places.extents, [ZERO], {0: at}, valid))


@handles(np.searchsorted)
def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Any:
    """Keys often come nearly in order, so each search first looks around the last one's answer."""
    if side not in ("left", "right"):
        raise source.error("the side of a search must be 'left' or 'right'")
    table, keys = _vector(a), asarray(v)
    table = table if sorter is None else table[sorter]
    element, has_row = common_type(table, keys), bool(keys.value.shaped.named_shape)
    if element.kind == "c":
        raise unsupported("a search among complex numbers")
    rows = as_value(keys if has_row else keys[..., None], element)
    *outer, count = shape = rows.shaped.shape
    along, runs = len(outer), call("floordiv", count + (_RUN - 1), Extent.of(_RUN))

    def search(cursors: list[Cursor]) -> None:
        found, given, entries, run = cursors
        length = Num(extent_value(table.extents[0]))

        def next_key(at: Num, last: list[Num]) -> list[Num]:
            key = given.moved(along, at).read()
            place = _near(entries, length, key, side, last[0])
            found.moved(along, at).write(place)
            return [place]

        left = Num(extent_value(count)) - run.read() * _RUN
        scf.fold(0, smaller(left, _RUN), 1, [i64(0)], next_key)

    space = (*outer, runs)
    first = (*identity(space)[:-1], axis(along) * _RUN)
    arrays = [
        (hlo.empty(shape, I64), first),
        (rows, first),
        (as_value(table, element), (ZERO,)),
        (hlo.positions((runs,)), (axis(along),)),
    ]
    places = Traced(procedure(space, arrays, 1, search, Extent.of(_RUN * _STEPS_OF_A_SEARCH))[0])
    return places if has_row else Traced(places[..., 0].value)


def _near(entries: Cursor, length: Num, key: Num, side: str, last: Num) -> Num:
    """The key's place. It is counted in a window if it lies there, and else found by halving."""
    start = larger(smaller(last - 2, length - _WINDOW), 0)

    def count() -> list[Num]:
        window = (entries.moved(0, start + n).read() for n in range(_WINDOW))
        passed = ((entry < key if side == "left" else entry <= key).to(I64) for entry in window)
        return [reduce(operator.add, passed)]

    def halve(bounds: list[Num]) -> list[Num]:
        low, high = bounds
        middle = (low + high) >> 1
        entry = entries.moved(0, middle).read()
        is_later = _sorts_before(entry, key) if side == "left" else ~_sorts_before(key, entry)
        return [select(is_later, middle + 1, low), select(is_later, high, middle)]

    (passed,) = scf.choose(length >= _WINDOW, count, lambda: [i64(0)])
    return scf.choose(
        (passed > 0) & (passed < _WINDOW),
        lambda: [start + passed],
        lambda: scf.repeat([i64(0), length], lambda ends: ends[0] < ends[1], halve)[:1],
    )[0]


def _sorts_before(a: Num, b: Num) -> Num:
    return (a < b) | (b.ne(b) & a.eq(a)) if a.element.kind == "f" else a < b


@handles(np.digitize)
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    edges, side = _vector(bins), "left" if right else "right"
    falls = np.any(edges[1:] < edges[:-1])
    _refuse_if(falls & np.any(edges[1:] > edges[:-1]), "bins must only rise, or only fall")
    places = searchsorted(np.where(falls, edges[::-1], edges), x, side)
    return np.where(falls, edges.size - places, places)[()]


@handles(np.interp)
def interpolate(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    if asarray(fp).element.kind == "c":
        raise unsupported("np.interp of complex numbers")
    x, xp = asarray(x, np.float64), _vector(xp, np.float64)
    fp = _require_as_long(xp, _vector(fp, np.float64), "fp and xp are not of the same length")
    require(xp.extents[0] - 1, "the array of sample points is empty")
    after = searchsorted(xp, x, "right")
    x0, x1, y0, y1 = (_nearest(row, at) for row in (xp, fp) for at in (after - 1, after))
    slope = (y1 - y0) / (x1 - x0)
    # An infinite sample gives NaN from one side, but may give a number from the other.
    y, other = slope * (x - x0) + y0, slope * (x - x1) + y1
    y = np.where(np.isnan(y), np.where(np.isnan(other) & (y0 == y1), y0, other), y)
    y = np.where(x == x0, y0, y)
    y = np.where(x < xp[0], y0 if left is None else left, y)
    y = np.where(x > xp[-1], y0 if right is None else right, y)
    return np.where(np.isnan(x) & (xp.size > 1), x, y)[()]


def _tally(places: Any, count: Any, weights: Any) -> Any:
    """Places that are out of range are not counted."""
    totals = zeros(count, np.int64 if weights is None else np.result_type(weights, np.float64))
    given = [places.value] if weights is None else [places.value, as_value(weights, totals.element)]

    def add_all(cursors: list[Cursor]) -> None:
        with scf.loop(0, Num(extent_value(places.extents[0]))) as at:
            place, *weight = read(cursors[1:], 0, at)
            with scf.when((place >= 0) & (place < Num(extent_value(totals.extents[0])))):
                total = cursors[0].moved(0, place)
                total.write(total.read() + (weight[0] if weight else 1))

    arrays = [(array, [ZERO]) for array in (totals.value, *given)]
    return Traced(procedure((), arrays, 1, add_all, places.extents[0])[0])


@handles(np.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Any:
    numbers = _vector(x)
    if not np.can_cast(numbers.dtype, np.int64):
        raise source.error(f"np.bincount cannot count {numbers.dtype}", "use .astype(int)")
    numbers = numbers.astype(np.int64)
    _refuse_if(numbers < 0, "np.bincount takes no negative numbers")
    require(extent_of(minlength), "minlength must not be negative")
    if weights is not None:
        complaint = "the weights and the numbers are not of the same length"
        weights = _require_as_long(numbers, _vector(weights, np.float64), complaint)
    needed = extent_of(dispatch(operator.index, numbers.max(initial=-1)) + 1)
    return _tally(numbers, size(call("max", needed, extent_of(minlength))), weights)


@handles(np.histogram)
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Any, Any]:
    if isinstance(bins, str):
        raise unsupported(f"np.histogram with bins={bins!r}")
    x: Any = np.ravel(asarray(a))
    x = x.astype(np.uint8) if x.element is BOOL else x
    if weights is not None:
        weights = _require_as_long(x, np.ravel(asarray(weights)), "the weights do not fit the data")
    if isinstance(bins, list | tuple) or np.ndim(bins):
        edges = _vector(bins)
        require(edges.extents[0] - 1, "the bins have no edges")
        _refuse_if(edges[:-1] > edges[1:], "the edges of the bins must not fall")
        places = np.minimum(searchsorted(edges, x, "right"), edges.size - 1) - 1
    else:
        edges = _even_edges(x, bins, range)
        places = _even_places(x.astype(edges.dtype), edges)
    places = np.where((x >= edges[0]) & (x <= edges[-1]), places, -1)
    totals = _tally(places, size(edges.extents[0] - 1), weights)
    totals = totals.astype(totals.dtype if weights is None else weights.dtype)
    return totals / np.diff(edges).astype(float) / totals.sum() if density else totals, edges


def _even_edges(x: Any, count: Any, given: Any) -> Any:
    require(extent_of(count) - 1, "the number of bins must be positive")
    if given is None:
        room = np.iinfo(x.dtype) if x.element.kind in "iu" else None
        least = np.where(x.size > 0, x.min(initial=room.max if room else np.inf), 0)
        greatest = np.where(x.size > 0, x.max(initial=room.min if room else -np.inf), 1)
        given = least, greatest
    dtype = common_type(*given, x, 1.0).dtype
    low, high = (asarray(end, common_type(*given, 1.0).dtype) for end in given)
    is_finite = np.isfinite(low) & np.isfinite(high)
    _refuse_if(
        ~is_finite | np.greater(low, high), "the range of a histogram must be finite, and rise"
    )
    slack = np.equal(low, high).astype(low.dtype) / 2
    edges = linspace(low - slack, high + slack, size(extent_of(count) + 1), dtype=dtype)
    _refuse_if(edges[:-1] >= edges[1:], "there are too many bins for the range of the data")
    return edges


def _even_places(x: Any, edges: Any) -> Any:
    """A guess by division, which may be off by one beside an edge."""
    last = edges.size - 2
    guess = ((x - edges[0]) / (edges[-1] - edges[0]) * (edges.size - 1)).astype(np.int64)
    guess = np.clip(guess, 0, last)
    guess = guess - (x < _nearest(edges, guess))
    return np.minimum(guess + (x >= _nearest(edges, guess + 1)), last)
