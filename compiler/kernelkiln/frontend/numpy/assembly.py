"""New arrays from the elements of others: joining, padding, rolling and repeating."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kernelkiln.compose import movement
from kernelkiln.dialects import hlo
from kernelkiln.dialects.num import Num, apply, larger, select, smaller
from kernelkiln.frontend import source
from kernelkiln.frontend.handlers import handles
from kernelkiln.frontend.numpy import views
from kernelkiln.frontend.numpy.operands import (
    as_traced,
    as_value,
    axis_number,
    common_type,
    require,
    require_equal,
    scalar_of,
    with_shape,
)
from kernelkiln.frontend.numpy.traced import Traced, extent_of, is_weak
from kernelkiln.frontend.numpy.ufuncs import store_result
from kernelkiln.frontend.refusals import describe, needs_rank, unsupported
from kernelkiln.ir.extent import ONE, ZERO, Extent, Shape, axis
from kernelkiln.ir.types import I64


@handles(np.concatenate)
def concatenate(arrays: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None) -> Traced:
    arrays = list(arrays)
    if out is not None and dtype is not None:
        raise source.error("np.concatenate takes out= or dtype=, but not both")
    dtype = dtype if out is None else out.dtype
    element = common_type(*arrays) if dtype is None else scalar_of(dtype)
    parts = [Traced(as_value(array, element if is_weak(array) else None)) for array in arrays]
    if axis is None:
        parts, axis = [views.flattened(part) for part in parts], 0
    along = axis_number(axis, parts[0].extents)
    common = list(parts[0].extents)
    for part in parts:
        if dtype is not None and not np.can_cast(part.dtype, dtype, "same_kind"):
            raise source.error(f"cannot store {part.dtype} in an array of {dtype}", "use .astype")
        shapes = [parts[0].extents, part.extents]
        both = " and ".join(map(describe, shapes))
        complaint = f"cannot join the shapes {both} along axis {axis}"
        if len({tuple(extent.lead for extent in shape) for shape in shapes}) > 1:
            raise source.error(
                complaint,
                "the other axes must be the same; np.broadcast_arrays makes those of `...` so",
            )
        for n, extent in enumerate(part.extents):
            common[n] = extent if n == along else require_equal(common[n], extent, complaint)
    shapes = [(*common[:along], part.extents[along], *common[along + 1 :]) for part in parts]
    values = [with_shape(as_value(p, element), own) for p, own in zip(parts, shapes, strict=True)]
    return store_result(Traced(movement.concatenate(values, along)), out)


@handles(np.stack)
def stack(arrays: Any, axis: int = 0, out: Any = None, *, dtype: Any = None) -> Traced:
    parts = [views.expand_dims(Traced(as_value(array)), axis) for array in arrays]
    return concatenate(parts, axis, out, dtype=dtype)


def at_least(rank: int, array: Any) -> Traced:
    x = as_traced(array)
    own = x.require_rank("this way of stacking")
    return views.rearranged(x, [*[None] * (rank - own), *range(own)])


@handles(np.vstack)
def vstack(tup: Any, *, dtype: Any = None) -> Traced:
    return concatenate([at_least(2, array) for array in tup], 0, dtype=dtype)


@handles(np.hstack)
def hstack(tup: Any, *, dtype: Any = None) -> Traced:
    parts = [at_least(1, array) for array in tup]
    return concatenate(parts, min(parts[0].ndim - 1, 1), dtype=dtype)


@handles(np.column_stack)
def column_stack(tup: Any) -> Traced:
    parts = map(as_traced, tup)
    return concatenate([at_least(2, x).T if x.ndim < 2 else x for x in parts], 1)


@handles(np.append)
def append(arr: Any, values: Any, axis: Any = None) -> Traced:
    return concatenate([Traced(as_value(part)) for part in (arr, values)], axis)


@handles(np.diff)
def diff(a: Any, n: int = 1, axis: int = -1) -> Any:
    after = (slice(None),) * (len(a.extents) - axis_number(axis, a.extents) - 1)
    if n < 0:
        raise source.error("the order of a difference cannot be negative")
    for _ in range(n):
        later, earlier = a[..., 1:, *after], a[..., :-1, *after]
        a = later != earlier if a.dtype == bool else later - earlier
    return a


def _mirrored(position: Num, period: Num, turn: Num) -> Num:
    within = apply("math.remainder", position, larger(period, 1))
    return smaller(within, turn - within)


_BORDERS: dict[str, Callable[[Num, Num], Num]] = {
    "edge": lambda position, length: larger(smaller(position, length - 1), 0),
    "wrap": lambda position, length: apply("math.remainder", position, length),
    "reflect": lambda position, length: _mirrored(position, 2 * length - 2, 2 * length - 2),
    "symmetric": lambda position, length: _mirrored(position, 2 * length, 2 * length - 1),
}
"""Where in an axis each mode of `np.pad` reads, for a position that may lie outside it."""


@handles(np.pad)
def pad(
    array: Traced, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0
) -> Traced:
    widths = _widths(pad_width, array)
    if mode == "constant":
        fill = as_value(constant_values, array.element)
        if fill.shaped.shape:
            raise unsupported("np.pad with several constants")
        edges = [(*widths.get(n, (ZERO, ZERO)), 0) for n in range(len(array.extents))]
        return Traced(movement.pad(array.value, fill, edges))
    if mode not in _BORDERS:
        raise unsupported(f"np.pad with the mode {mode!r}")
    shape = tuple(sum(widths.get(n, ()), extent) for n, extent in enumerate(array.extents))
    offsets = {}
    for n, (before, _) in widths.items():
        extent = array.extents[n]
        require(extent - 1, f"np.pad cannot extend an empty axis, but {extent} is 0")
        position = movement.iota(shape, n) - movement.filled(shape, before)
        outside = _BORDERS[mode](position, movement.filled(shape, extent))
        # It changes no value, but lets the schedules skip the border's arithmetic.
        offsets[n] = select(movement.is_within(position, extent), position, outside)
    return _gathered(array, shape, offsets)


def _widths(given: Any, array: Traced) -> dict[int, tuple[Extent, Extent]]:
    """What goes before and after each axis that grows."""

    def pair(width: Any) -> tuple[Extent, Extent]:
        both = list(width) if _is_sequence(width) else [width]
        before, after = map(extent_of, both * 2 if len(both) == 1 else both)
        for extent in before, after:
            require(extent, f"the width {extent} of a pad is negative")
        return before, after

    if isinstance(given, dict):
        widths = {axis_number(n, array.extents): pair(width) for n, width in given.items()}
    elif array.has_lead:
        fault = needs_rank("a pad of every axis")
        raise source.error(fault.message, "give the widths by axis, as in {-1: (1, 2)}")
    else:
        rows = list(given) if _is_sequence(given) and _is_sequence(given[0]) else [given]
        if len(rows) not in (1, array.ndim):
            raise source.error(f"{len(rows)} pairs of widths do not fit {describe(array.extents)}")
        widths = {n: pair(rows[n % len(rows)]) for n in range(array.ndim)}
    return {n: width for n, width in widths.items() if width != (ZERO, ZERO)}


def _is_sequence(given: Any) -> bool:
    return isinstance(given, tuple | list) or (isinstance(given, np.ndarray) and given.ndim > 0)


def _listed(given: Any) -> list[Any]:
    return list(given) if _is_sequence(given) else [given]


def _gathered(array: Traced, shape: Shape, offsets: dict[int, Num]) -> Traced:
    if not offsets:
        return Traced(array.value)
    index = [ZERO if n in offsets else axis(n) for n in range(len(shape))]
    return Traced(movement.gather(array.value, shape, index, offsets))


@handles(np.roll)
def roll(a: Traced, shift: Any, axis: Any = None) -> Traced:
    shape = a.extents
    if axis is None:
        return Traced(movement.reshape(roll(views.flattened(a), shift, 0).value, shape))
    shifts, axes = _listed(shift), _listed(axis)
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        raise source.error(f"{len(shifts)} shifts do not fit {len(axes)} axes")
    totals: dict[int, Any] = {}
    for place in range(max(len(shifts), len(axes))):
        along = axis_number(axes[place % len(axes)], shape)
        totals[along] = totals.get(along, 0) + shifts[place % len(shifts)]
    offsets = {}
    for along, total in totals.items():
        steps, length = as_value(total, I64), movement.filled(shape, shape[along])
        if steps.shaped.shape:
            raise source.error("a shift must be one number")
        back = apply("math.remainder", Num(hlo.broadcast(steps, shape)), length)
        position = movement.iota(shape, along) - back
        offsets[along] = select(position < 0, position + length, position)
    return _gathered(a, shape, offsets)


def _replicated(array: Traced, runs: Sequence[tuple[Extent, Extent]]) -> Traced:
    """For each axis: how often the whole of it is repeated, and how often each element."""
    spread: list[Extent] = []
    index, shape = [], []
    for extent, (outer, inner) in zip(array.extents, runs, strict=True):
        require(outer * inner, "the number of repeats is negative")
        spread += [outer] * (outer != ONE)
        index.append(axis(len(spread)))
        spread += [extent, *[inner] * (inner != ONE)]
        shape.append(outer * extent * inner)
    return Traced(movement.reshape(hlo.view(array.value, tuple(spread), index), tuple(shape)))


def repeat_evenly(a: Traced, repeats: Any, axis: int) -> Traced:
    along = axis_number(axis, a.extents)
    counts = [extent_of(repeats) if n == along else ONE for n in range(len(a.extents))]
    return _replicated(a, [(ONE, count) for count in counts])


@handles(np.tile)
def tile(A: Traced, reps: Any) -> Traced:
    counts = [extent_of(count) for count in _listed(reps)]
    x = A if len(counts) <= len(A.value.shaped.named_shape) else at_least(len(counts), A)
    counts = [ONE] * (len(x.extents) - len(counts)) + counts
    return _replicated(x, [(count, ONE) for count in counts])
