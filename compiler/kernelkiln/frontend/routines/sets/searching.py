"""Binary searches with no branch on the data.

A run of keys takes each step together, so that their loads overlap. The run's extremes are looked
for first, which leaves keys that are nearly in order only a few steps. An evenly spaced
table needs no search.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import brief, implements
from kernelkiln.frontend.numpy.additions import asarray, full
from kernelkiln.frontend.numpy.batches import unstacked
from kernelkiln.frontend.numpy.intrinsics import (
    flat,
    is_gpu,
    is_static,
    nearest,
    peek,
    refuse_if,
    shaped,
    truncated,
    vector,
)

_RUN, _FEWEST_GUESSED = 128, 16
_LONGEST_FUSED = 16
_LONGEST_COUNTED = 64
"""A vector of keys is compared with each entry of such a table sooner than it gathers a few."""


@implements(np.searchsorted)
def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Any:
    if side not in ("left", "right"):
        raise ValueError("the side of a search must be 'left' or 'right'")
    table, keys = vector(a), asarray(v)
    if sorter is not None:
        order = shaped(sorter, table.shape, "the sorter must be as long as the array")
        if order.dtype.kind not in "iu":
            raise TypeError("the sorter must hold integers")
        refuse_if((order < 0) | (order >= len(table)), "an index of the sorter is out of range")
        table = nearest(table, order)
    return places_in(table, keys, side, orders_nan=True)


def places_in(table: Any, keys: Any, side: str, *, orders_nan: bool = False) -> Any:
    """Unless it `orders_nan`, a key that is NaN gets any place."""
    dtype = _compared_in(np.result_type(table.dtype, keys.dtype))
    table, keys = table.astype(dtype, copy=False), keys.astype(dtype)
    if not keys.extents:
        return _place(table, keys[()], side)
    if is_static(len(table)) and 0 < len(table) <= _LONGEST_FUSED and dtype.kind != "c":
        return _counted(table, keys, side, orders_nan)
    row = flat(keys)
    found = np.empty_like(row, np.int64)
    if dtype.kind == "c":
        for at in range(len(row)):
            found[at] = _place(table, row[at], side)
    else:
        has_nan = orders_nan and dtype.kind == "f"
        of_nan = _place(table, dtype.type(np.nan), side) if has_nan else None
        if dtype.kind == "f" and _FEWEST_GUESSED < len(table) <= len(row) and _is_even(table):
            first, last = peek(table, 0), np.int64(len(table) - 1)
            scale = last / np.float64(peek(table, last) - first)
            for at in range(len(row)):
                guess = np.float64(row[at] - first) * scale + 0.5
                near = truncated(np.where(guess > 0, np.where(guess < last, guess, last), 0))
                place = near + _is_passed(peek(table, near), row[at], side)
                found[at] = np.where(np.isnan(row[at]), of_nan, place) if has_nan else place
        elif len(table) <= _LONGEST_COUNTED:
            for at in range(len(row)):
                place = _count_passed(table, row[at], side)
                found[at] = np.where(np.isnan(row[at]), of_nan, place) if has_nan else place
        else:
            for start in range(0, len(row), _RUN):
                run = range(start, start + min(len(row) - start, _RUN))
                _search_together(table, row, found, run, side)
                for at in run if has_nan else ():
                    found[at] = np.where(np.isnan(row[at]), of_nan, found[at])
    return unstacked(found, keys, 0)


def _counted(table: Any, keys: Any, side: str, orders_nan: bool) -> Any:
    """With no loop, so it fuses with what makes the keys, and with what uses the places."""
    count = np.zeros_like(keys, _counter_for(keys))
    for entry in [table[place] for place in range(len(table))]:
        count = count + _is_passed(entry, keys, side)
    if orders_nan and keys.dtype.kind == "f":
        of_nan = (~np.isnan(table)).sum(dtype=count.dtype) if side == "left" else len(table)
        count = np.where(np.isnan(keys), of_nan, count)
    return count.astype(np.int64)


def _counter_for(keys: Any) -> Any:
    """As wide as a comparison's result, which then needs no packing."""
    return np.int64 if keys.dtype.itemsize == 8 else np.int32


def _compared_in(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.kind == "b":
        return np.dtype(np.uint8)
    return np.dtype(np.float32) if dtype.kind in "fV" and dtype.itemsize < 4 else dtype


def _is_passed(entry: Any, key: Any, side: str) -> Any:
    return entry < key if side == "left" else entry <= key


def _is_even(table: Any) -> Any:
    """Whether each entry lies within a quarter of a step from its place on an even grid.

    Whatever the rounding, only the entry nearest to a key's place there can lie on either side.
    """
    if is_gpu():  # The host would have to wait for the answer.
        return False
    first, last = peek(table, 0), len(table) - 1
    scale = last / np.float64(peek(table, last) - first)
    places = (table - first).astype(np.float64) * scale
    return bool((scale > 0) & np.all(np.abs(places - np.arange(len(table))) < 0.25))


def _count_passed(table: Any, key: Any, side: str) -> Any:
    count = _counter_for(key)(0)
    for place in brief(len(table)):
        count += _is_passed(peek(table, place), key, side)
    return np.int64(count)


def _search_together(table: Any, keys: Any, found: Any, run: Any, side: str) -> None:
    """Each key's place lies from its `found` to `span` further on."""
    greatest, least = _extremes_of(keys.dtype)
    for at in run:
        least, greatest = min(least, keys[at]), max(greatest, keys[at])
    first, last = _place(table, least, side), _place(table, greatest, side)
    for at in run:
        found[at] = first
    span = np.maximum(last - first, 0)
    for _ in range(int(span).bit_length()):
        half = span - (span >> 1)
        for at in run:
            place, key = found[at], keys[at]
            is_passed = _is_passed(peek(table, place + (half - 1)), key, side)
            found[at] = np.where(is_passed, place + half, place)
        span >>= 1


def _extremes_of(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    ends = (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return dtype.type(ends[0]), dtype.type(ends[1])


def _place(table: Any, key: Any, side: str) -> Any:
    first, span = full((), 0, np.int64)[()], np.int64(len(table))
    for _ in range(len(table).bit_length()):
        half = span - (span >> 1)
        entry = peek(table, first + (half - 1))
        is_passed = _sorts_before(entry, key) if side == "left" else ~_sorts_before(key, entry)
        first, span = np.where(is_passed, first + half, first)[()], span >> 1
    return first


def _sorts_before(a: Any, b: Any) -> Any:
    """NaNs go last. Complex numbers go first by which of their parts are NaN."""
    if a.dtype.kind == "c":
        ours, theirs = (2 * np.isnan(z.real) + np.isnan(z.imag) for z in (a, b))
        is_less = (a.real < b.real) | (~(a.real > b.real) & (a.imag < b.imag))
        return (ours < theirs) | ((ours == theirs) & is_less)
    return (a < b) | (np.isnan(b) & ~np.isnan(a)) if a.dtype.kind == "f" else a < b


@implements(np.digitize)
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    x, edges = asarray(x), vector(bins)
    if "c" in (x.dtype.kind, edges.dtype.kind):
        raise TypeError("np.digitize takes no complex numbers")
    falls = np.any(_sorts_before(edges[1:], edges[:-1]))
    rises = np.any(_sorts_before(edges[:-1], edges[1:]))
    refuse_if(falls & rises, "bins must only rise, or only fall")
    places = searchsorted(np.where(falls, edges[::-1], edges), x, "left" if right else "right")
    return np.where(falls, len(edges) - places, places)[()]
