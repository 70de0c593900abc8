"""Counting by bins. Runs of the data are counted side by side, each in bins of its own."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from kernelkiln.compose.teams.tallies import MOST_BINS
from kernelkiln.frontend.flow.routines import implements, over_blocks, with_light_turns
from kernelkiln.frontend.numpy.additions import asarray, zeros
from kernelkiln.frontend.numpy.intrinsics import (
    added_at,
    are_below,
    counts_of_parts,
    flat,
    is_gpu,
    is_static,
    nearest,
    peek,
    poke,
    portions,
    refuse_if,
    shaped,
    truncated,
    vector,
)
from kernelkiln.frontend.routines.axes import (
    require_at_least,
)
from kernelkiln.frontend.routines.sets import bin_rules
from kernelkiln.frontend.routines.sets.searching import places_in

_SHORTEST_RUN, _MOST_RUNS = 1024, 4096
_ELEMENTS_PER_BIN = 8
"""Of a run, so that clearing and adding up its bins costs little."""
_RUNS_JOINED, _FEWEST_JOINED = 16, 4
"""A CPU has few threads to keep busy, and so takes longer runs."""
_PORTION = 2048
"""Its bins are found on vectors, and stay in the first cache until they are counted."""
_TINY = 2.0**-500


def _tally(columns: list[Any], bins: Any, bins_of: Callable[..., Any], weights: Any) -> Any:
    """`bins_of` takes a stretch of each column. What it puts beyond the bins is not counted."""
    length = len(columns[0])
    runs = min(length // max(_ELEMENTS_PER_BIN * bins, _SHORTEST_RUN) + 1, _MOST_RUNS)
    kind = "i" if weights is None else weights.dtype.kind
    dtype = np.int64 if kind in "biu" else complex if kind == "c" else float
    is_short = is_static(length) and length < _SHORTEST_RUN
    if not is_short and is_gpu():
        if weights is None and bins <= MOST_BINS:
            return counts_of_parts(_slot(bins_of(*columns), bins).astype(np.uint16), bins).sum(0)
        return _tally_at_once(_slot(bins_of(*columns), bins), runs, bins, weights, dtype)
    runs = max(runs // _RUNS_JOINED, min(runs, _FEWEST_JOINED))
    each = length // runs + 1
    totals = zeros((runs, bins + 1), dtype)
    for run in with_light_turns(runs):
        first = min(run * each, length)
        share = min(each, length - first)
        for portion in over_blocks(each // _PORTION + 1):
            done = min(portion * _PORTION, share)
            count = min(share - done, _PORTION)
            own = portions(columns if weights is None else [*columns, weights], first + done, count)
            found, terms = bins_of(*own[: len(columns)]), own[-1]
            for at in range(count):
                slot = _slot(peek(found, at), bins)
                weight = 1 if weights is None else peek(terms, at).astype(totals.dtype)
                poke(totals, (run, slot), peek(totals, run, slot) + weight)
    return totals[:, :bins].sum(0)


def _slot(number: Any, bins: Any) -> Any:
    """One more slot than there are bins takes all that lies beyond them, on either side."""
    return np.minimum(number.astype(np.uint64), np.uint64(bins)).astype(np.int64)


def _tally_at_once(slots: Any, runs: Any, bins: Any, weights: Any, dtype: Any) -> Any:
    """With a thread for each element. The runs keep few of them to each total."""
    places = np.arange(len(slots)) // (len(slots) // runs + 1) * (bins + 1) + slots
    terms = 1 if weights is None else weights.astype(dtype)
    totals = added_at(zeros(runs * (bins + 1), dtype), places, terms)
    return totals.reshape(runs, bins + 1)[:, :bins].sum(0)


@implements(np.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Any:
    numbers = vector(x)
    if numbers.dtype.kind not in "biu":
        raise TypeError(f"np.bincount cannot count {numbers.dtype}; use .astype(int)")
    require_at_least(minlength, 0, "minlength must not be negative")
    if weights is not None:
        weights = _as_floats(weights, numbers.shape)
    if is_static(minlength) and are_below(numbers, int(minlength)):
        return _tally([numbers], int(minlength), _themselves, weights)
    # Without its sign, a negative number is the greatest. As in NumPy, so is a huge u64.
    size = numbers.dtype.itemsize
    greatest = numbers.astype(f"u{size}").max(initial=0)
    has_sign = numbers.dtype.kind == "i" or size == 8
    is_negative = (greatest >> (8 * size - 1) != 0) & has_sign
    refuse_if(is_negative, "np.bincount takes no negative numbers")
    bins = max(int(np.where(is_negative, 0, greatest)) + min(len(numbers), 1), int(minlength))
    return _tally([numbers], bins, _themselves, weights)


def _themselves(numbers: Any) -> Any:
    return numbers


def _as_floats(weights: Any, shape: Any) -> Any:
    weights = shaped(weights, shape, "the weights and the data are not of the same length")
    if weights.dtype.kind == "c":
        raise TypeError("these weights cannot be complex")
    return weights.astype(np.float64)


@implements(np.histogram)
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Any, Any]:
    x, weights = _data(a, weights)
    edges = _edges(x, bins, range, weights)
    if _are_edges(bins):
        totals = _tally_among([x], [edges], weights)
    else:
        totals = _tally_evenly(x, edges, weights)
    totals = totals if weights is None else totals.astype(weights.dtype)
    return totals / np.diff(edges).astype(float) / totals.sum() if density else totals, edges


@implements(np.histogram_bin_edges)
def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Any:
    x, weights = _data(a, weights)
    return _edges(x, bins, range, weights)


def _data(a: Any, weights: Any) -> tuple[Any, Any]:
    a = asarray(a)
    if a.dtype.kind == "c":
        raise TypeError("a histogram of complex numbers is not supported")
    if weights is not None:
        complaint = "the weights must have the shape of the data"
        weights = shaped(flat(shaped(weights, a.shape, complaint)), flat(a).shape, complaint)
    return flat(a, np.uint8 if a.dtype == bool else None), weights


def _are_edges(bins: Any) -> bool:
    return isinstance(bins, list | tuple) or np.ndim(bins) > 0


def _edges(x: Any, bins: Any, given: Any, weights: Any) -> Any:
    if _are_edges(bins):
        return _checked_edges(bins)
    low, high = _outer_edges(x, given)
    dtype = np.result_type(*(() if given is None else given), x, 1.0)
    if isinstance(bins, str):
        if weights is not None:
            raise TypeError("a rule cannot choose the bins for weighted data")
        inside = x if given is None else x[(x >= low.astype(dtype)) & (x <= high.astype(dtype))]

        def counts_in(count: Any) -> Any:
            return _tally_evenly(inside, np.linspace(low, high, count + 1, dtype=dtype), None)

        bins = bin_rules.count_by(bins, inside, high - low, counts_in)
    require_at_least(bins, 1, "the number of bins must be positive")
    edges = np.linspace(low, high, bins + 1, dtype=dtype)
    refuse_if(edges[:-1] >= edges[1:], "there are too many bins for the range of the data")
    return edges


def _checked_edges(bins: Any) -> Any:
    edges = vector(bins)
    require_at_least(len(edges), 1, "the bins have no edges")
    refuse_if(edges[:-1] > edges[1:], "the edges of the bins must not fall")
    return edges


def _outer_edges(x: Any, given: Any) -> tuple[Any, Any]:
    if given is None:
        room = np.iinfo(x.dtype) if x.dtype.kind in "iu" else None
        least = np.where(x.size > 0, x.min(initial=room.max if room else np.inf), 0)
        greatest = np.where(x.size > 0, x.max(initial=room.min if room else -np.inf), 1)
        given = least, greatest
    low, high = (asarray(end, np.result_type(*given, 1.0)) for end in given)
    is_valid = np.isfinite(low) & np.isfinite(high) & (low <= high)
    refuse_if(~is_valid, "the range of a histogram must be finite, and rise")
    slack = (low == high).astype(low.dtype) / 2
    return low - slack, high + slack


def _tally_among(columns: list[Any], edges: list[Any], weights: Any) -> Any:
    """In row-major order of the axes' bins. The last bin of each holds its upper edge too."""

    def bins_of(*coordinates: Any) -> Any:
        place, is_inside = 0, True
        for x, own in zip(coordinates, edges, strict=True):
            count = np.int64(len(own) - 1)
            after = np.minimum(places_in(own, x, "right"), count)
            place, is_inside = place * count + after - 1, is_inside & (after > 0) & (x <= own[-1])
        return np.where(is_inside, place, -1)

    return _tally(columns, math.prod([len(own) - 1 for own in edges]), bins_of, weights)


def _tally_evenly(x: Any, edges: Any, weights: Any) -> Any:
    """The nearest edge is found by arithmetic, and one comparison tells on which side x lies."""
    bins, wide = len(edges) - 1, edges.astype(np.float64)
    bounds = np.where(np.arange(bins + 1) == bins, np.nextafter(wide, np.inf), wide)
    low, span, last = wide[0], wide[-1] - wide[0], np.float64(bins)
    boost = np.where(span < _TINY, 1 / _TINY, 1.0)[()]  # Or else the scale might overflow.
    scale = last / (span * boost)

    def bins_of(portion: Any) -> Any:
        number = portion.astype(np.float64)
        guess = (number - low) * boost * scale + 0.5
        guess = np.where(guess > 0, guess, 0)
        edge = truncated(np.where(guess < last, guess, last))
        return edge - ~(number >= nearest(bounds, edge))

    return _tally([x], bins, bins_of, weights)


@implements(np.histogramdd)
def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Any, list[Any]]:
    columns = _columns(sample)
    rank = len(columns)
    counts = [bins[n] for n in _numbers(len(bins))] if _are_edges(bins) else [bins] * rank
    ranges = [None] * rank if range is None else list(range)
    if len(counts) != rank or len(ranges) != rank:
        raise ValueError("bins and range must have an entry for each coordinate")
    edges = [_edges_of_axis(*each) for each in zip(columns, counts, ranges, strict=True)]
    shape = tuple([len(each) - 1 for each in edges])
    if weights is not None:
        weights = _as_floats(weights, columns[0].shape)
    totals = _tally_among(columns, edges, weights).astype(np.float64).reshape(shape)
    if density:
        whole = totals.sum()
        for number, own in enumerate(edges):
            totals = totals / np.diff(own)[(..., *[None] * (rank - 1 - number))]
        totals = totals / whole
    return totals, edges


def _numbers(count: Any) -> range:
    if not is_static(count):
        raise ValueError("the number of a histogram's axes must be known when the kernel is built")
    return range(count)


def _columns(sample: Any) -> list[Any]:
    if not isinstance(sample, list | tuple):
        points = sample[:, None] if sample.ndim == 1 else sample
        columns = [vector(points[:, n]) for n in _numbers(points.shape[1])]
    else:
        columns = [vector(each) for each in (sample if np.ndim(sample[0]) else [sample])]
    dtype, complaint = np.result_type(*columns), "the coordinates are not of the same length"
    return [shaped(each, columns[0].shape, complaint).astype(dtype) for each in columns]


def _edges_of_axis(x: Any, bins: Any, given: Any) -> Any:
    if _are_edges(bins):
        return _checked_edges(bins)
    require_at_least(bins, 1, "the number of bins must be positive")
    return np.linspace(*_outer_edges(x, given), bins + 1)


@implements(np.histogram2d)
def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[Any, Any, Any]:
    if _are_edges(bins) and not is_static(len(bins)):
        require_at_least(len(bins), 3, "give bins as a pair, or as at least three edges")
        bins = bins, bins
    elif _are_edges(bins) and len(bins) > 2:
        bins = bins, bins
    totals, edges = histogramdd((x, y), bins, range, density, weights)
    return totals, *edges
