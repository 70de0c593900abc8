"""`kk.reduce`: a reduction with the user's own combiner."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from kernelkiln.diagnostics import CompileError
from kernelkiln.dialects import arith, hlo
from kernelkiln.dialects.num import Num, nums, select, values
from kernelkiln.frontend import source
from kernelkiln.frontend.handlers import dispatch, handles, specs_own_code
from kernelkiln.frontend.numpy.operands import (
    as_value,
    axis_numbers,
    broadcast_to,
    broadcast_together,
)
from kernelkiln.frontend.numpy.reducing.reductions import on_scalars, restore_axes
from kernelkiln.frontend.numpy.traced import Order, Traced
from kernelkiln.ir.core import Op, Region, Value, building, insert
from kernelkiln.ir.types import Scalar, Tensor, integer

Combine = Callable[[Sequence[Any], Sequence[Any]], Sequence[Any]]


def reduce(
    combiner: Callable[..., Any],
    operands: Any,
    init: Any,
    axis: int | tuple[int, ...] | None = None,
    *,
    keepdims: bool = False,
) -> Any:
    """Fold `init` and the elements along `axis` (default: all axes) with `combiner(a, b)`.

    The combiner is elementwise, associative and commutative: it is applied in any order. `init`
    counts exactly once. To reduce several arrays at once, pass tuples for `operands` and `init`.
    The combiner then takes two tuples, or all their entries one by one, and returns a tuple.
    """
    several = isinstance(operands, tuple | list)
    arrays = list(operands) if several else [operands]
    inits = list(init) if isinstance(init, tuple | list) else [init]
    if len(inits) != len(arrays) or not arrays:
        raise ValueError(f"kk.reduce got {len(arrays)} operands and {len(inits)} initial values")

    def combine(first: Sequence[Any], second: Sequence[Any]) -> Sequence[Any]:
        if several and not _takes(combiner, 2 * len(arrays), beyond=2):
            combined = combiner(tuple(first), tuple(second))
        else:
            combined = combiner(*first, *second)
        combined = combined if isinstance(combined, tuple | list) else [combined]
        if len(combined) != len(arrays):
            raise ValueError(f"the combiner must return {len(arrays)} values, one for each operand")
        return combined

    if any(isinstance(item, Traced) for item in arrays + inits):
        results = dispatch(reduce, combine, arrays, inits, axis, keepdims)
    else:
        results = _reduce_in_numpy(combine, arrays, inits, axis, keepdims)
    return tuple(results) if several else results[0]


def _takes(function: Callable[..., Any], count: int, beyond: int) -> bool:
    if isinstance(function, np.ufunc):
        return True
    return count > beyond and len(inspect.signature(function).parameters) == count


def _reduce_in_numpy(
    combine: Combine, operands: list[Any], inits: list[Any], axis: Any, keepdims: bool
) -> list[Any]:
    arrays = np.broadcast_arrays(*operands)
    shape = arrays[0].shape
    axes = normalize_axis_tuple(range(len(shape)) if axis is None else axis, len(shape))
    kept = tuple(extent for number, extent in enumerate(shape) if number not in axes)
    count = prod(shape[number] for number in axes)
    rows = [
        np.concatenate([
            np.full((1, *kept), init, array.dtype),
            np.moveaxis(array, axes, range(len(axes))).reshape(count, *kept),
        ])
        for array, init in zip(arrays, inits, strict=True)
    ]  # fmt: skip
    while (half := len(rows[0]) // 2) > 0:
        pairs = combine([row[:half] for row in rows], [row[half : 2 * half] for row in rows])
        rows = [
            np.concatenate([np.full_like(row[:half], pair), row[2 * half :]])
            for pair, row in zip(pairs, rows, strict=True)
        ]
    return [np.expand_dims(row[0], axes) if keepdims else row[0] for row in rows]


@handles(reduce)
def _trace(
    combine: Combine, operands: list[Any], inits: list[Any], axis: Any, keepdims: bool
) -> list[Traced]:
    """The user names no identity, so one more operand says which partial results hold anything."""
    tensors = broadcast_together([as_value(operand) for operand in operands])
    shape, count = tensors[0].shaped.shape, len(tensors)
    axes = axis_numbers(axis, shape)
    traced, inner, captured = _trace_combiner(combine, [tensor.element for tensor in tensors])
    # As wide as the data, since masks of another width are slow in vectors.
    flag = integer(8 * min(tensors[0].element.size, 8))
    filled = hlo.splat(arith.constant(1, flag), shape)
    carried = [*tensors, *(hlo.broadcast(value, shape) for value in captured), filled]

    def combine_filled(first: list[Value], second: list[Value]) -> list[Value]:
        scalars = dict(zip(traced.args, first[:count] + second[:count], strict=True))
        scalars |= zip(captured, first[count:-1], strict=True)
        both = nums(on_scalars(inner, scalars, traced.yielded) + first[count:])
        has_first, has_second = Num(first[-1]).ne(0), Num(second[-1]).ne(0)
        return values(
            select(has_first, select(has_second, ab, a), b)
            for ab, a, b in zip(both, nums(first), nums(second), strict=True)
        )

    *reduced, any_filled = hlo.reduce(carried, axes, [0] * len(carried), combine_filled)
    kept = any_filled.shaped.shape
    firsts = [
        Traced(broadcast_to(as_value(init, tensor.element), kept))
        for init, tensor in zip(inits, tensors, strict=True)
    ]
    totals = combine(firsts, [Traced(value) for value in reduced[:count]])
    results = [
        as_value(np.where(Traced(any_filled), Traced(as_value(total, first.element)), first))
        for total, first in zip(totals, firsts, strict=True)
    ]
    arrays = [Traced(restore_axes(value, shape, axes) if keepdims else value) for value in results]
    for array in arrays:
        array.order = Order.UNKNOWN
    return arrays


def _trace_combiner(
    combine: Combine, elements: list[Scalar]
) -> tuple[Region, list[Op], list[Value]]:
    """The combiner on rank-0 tensors, the ops that stay in it, and what they use from outside."""
    region = Region(Tensor((), element) for element in elements * 2)
    with building(region):
        arguments = [Traced(argument) for argument in region.args]
        with specs_own_code():
            combined = combine(arguments[: len(elements)], arguments[len(elements) :])
        hlo.Yield.build(list(map(as_value, combined, elements)))
    inner, varying = [], set(region.args)
    for op in region.body:
        if varying.isdisjoint(op.uses()):
            insert(op)
            if isinstance(op, hlo.Splat) and isinstance(op.operands[0].op, arith.Constant):
                inner += [op.operands[0].op, op]  # It need not be carried along.
        elif isinstance(op, arith.Elementwise):
            varying.update(op.results)
            inner.append(op)
        else:
            raise CompileError("a combiner must be elementwise", op.location, _ONLY_SCALARS)
    region.ops = inner + region.ops[-1:]
    captured = region.free_values()
    if any(value.shaped.shape for value in captured):
        raise source.error("the combiner uses an array from outside", _ONLY_SCALARS)
    return region, inner, captured


_ONLY_SCALARS = "it may use its arguments, scalars and constants; pass arrays in `operands`"
