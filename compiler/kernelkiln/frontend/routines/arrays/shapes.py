"""Turning, splitting, joining and resizing arrays."""

from __future__ import annotations

import operator
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import implements, unrolled
from kernelkiln.frontend.flow.sequences import Counted
from kernelkiln.frontend.numpy.additions import asarray, zeros
from kernelkiln.frontend.numpy.aliases import indexed_view
from kernelkiln.frontend.numpy.intrinsics import intrinsic, is_static
from kernelkiln.frontend.numpy.operands import axis_numbers
from kernelkiln.frontend.numpy.traced import Traced
from kernelkiln.frontend.routines.axes import along, from_end, require_at_least
from kernelkiln.ir.extent import Extent, call, identity


@implements(np.rot90)
def rot90(m: Any, k: Any = 1, axes: Any = (0, 1)) -> Any:
    m = asarray(m)
    first, second = (n - len(m.extents) for n in axis_numbers(list(axes), m.extents))
    turns = k % 4
    if turns == 0:
        return m[...]
    if turns == 2:
        return np.flip(m, (first, second))
    flipped = np.flip(m, second) if turns == 1 else np.flip(m, first)
    return np.swapaxes(flipped, first, second)


@implements(np.rollaxis)
def rollaxis(a: Any, axis: int, start: int = 0) -> Any:
    if not -a.ndim <= start <= a.ndim:
        raise ValueError(f"an axis cannot be rolled to {start} among {a.ndim}")
    axis, start = from_end(axis, a) + a.ndim, start + a.ndim * (start < 0)
    return np.moveaxis(a, axis, start - (axis < start))


@implements(np.atleast_3d)
def atleast_3d(*arrays: Any) -> Any:
    raised = tuple(np.atleast_2d(a)[..., None] if np.ndim(a) < 3 else asarray(a) for a in arrays)
    return raised[0] if len(raised) == 1 else raised


@implements(np.dstack)
def dstack(tup: Any) -> Any:
    return np.concatenate([np.atleast_3d(part) for part in tup], 2)


@implements(np.block)
def block(arrays: Any) -> Any:
    depth = _depth(arrays)
    return _joined(arrays, depth, max(depth, _rank(arrays))) if depth else np.array(arrays)


def _depth(blocks: Any) -> int:
    if isinstance(blocks, tuple):
        raise TypeError("np.block takes lists, not tuples")
    if not isinstance(blocks, list):
        return 0
    depths = {_depth(part) for part in blocks}
    if len(depths) != 1:
        raise ValueError("the lists of np.block must not be empty, and must be nested alike")
    return depths.pop() + 1


def _rank(blocks: Any) -> int:
    return max([_rank(part) for part in blocks]) if isinstance(blocks, list) else np.ndim(blocks)


def _joined(blocks: Any, depth: int, rank: int) -> Any:
    if not depth:
        return np.array(blocks, copy=None, ndmin=rank)
    return np.concatenate([_joined(part, depth - 1, rank) for part in blocks], -depth)


@implements(np.split)
def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    if np.ndim(indices_or_sections):
        return array_split(ary, indices_or_sections, axis)
    count, axis = _count_of_parts(indices_or_sections), from_end(axis, ary)
    length = ary.shape[axis]
    require_at_least(length // count * count, length, "the axis has no such count of equal parts")
    return _equal_parts(ary, count, axis) if is_static(count) else array_split(ary, count, axis)


@intrinsic
def _equal_parts(ary: Traced, count: int, axis: int) -> list[Traced]:
    """Unlike slices, they all have one formula for their extent."""
    shape, index = list(ary.extents), list(identity(ary.extents))
    shape[axis] = part = call("floordiv", shape[axis], Extent.of(count))
    before, own, after = index[:axis], index[axis], index[len(index) + axis + 1 :]
    return [
        indexed_view(ary, tuple(shape), [*before, own + part * k, *after]) for k in range(count)
    ]


@implements(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    axis, cuts = from_end(axis, ary), indices_or_sections
    if isinstance(cuts, tuple | list) or (is_static(cuts) and np.ndim(cuts)):
        return [ary[along(axis, slice(*ends))] for ends in pairwise([None, *cuts, None])]
    if np.ndim(cuts):
        ends = np.pad(cuts.astype(np.int64, casting="same_kind"), 1)
        ends[-1] = ary.shape[axis]
        return _parts(len(cuts) + 1, lambda k: ary[along(axis, slice(ends[k], ends[k + 1]))])
    count = _count_of_parts(cuts)
    shortest = ary.shape[axis] // count
    longer = ary.shape[axis] - shortest * count

    def start(k: Any) -> Any:
        return k * shortest + min(k, longer)

    return _parts(count, lambda k: ary[along(axis, slice(start(k), start(k + 1)))])


def _count_of_parts(sections: Any) -> Any:
    if (count := operator.index(sections)) < 1:
        raise ValueError("an array must be split into at least one part")
    return count


def _parts(count: Any, part: Callable[[Any], Any]) -> Any:
    return [part(k) for k in unrolled(0, count)] if is_static(count) else Counted(0, count, part)


@implements(np.hsplit)
def hsplit(ary: Any, indices_or_sections: Any) -> Any:
    return np.split(asarray(ary), indices_or_sections, int(np.ndim(ary) > 1))


@implements(np.vsplit)
def vsplit(ary: Any, indices_or_sections: Any) -> Any:
    if np.ndim(ary) < 2:
        raise ValueError("np.vsplit takes an array of at least 2 axes")
    return np.split(asarray(ary), indices_or_sections, 0)


@implements(np.dsplit)
def dsplit(ary: Any, indices_or_sections: Any) -> Any:
    return np.split(asarray(ary), indices_or_sections, 2)


@implements(np.resize)
def resize(a: Any, new_shape: Any) -> Any:
    a = asarray(a)
    resized = zeros(new_shape, a.dtype)
    resized.flat = a
    return resized


@implements(np.diagflat)
def diagflat(v: Any, k: Any = 0) -> Any:
    return np.diag(np.ravel(v), k)


@implements(np.kron)
def kron(a: Any, b: Any) -> Any:
    rank = max(np.ndim(a), np.ndim(b))
    a, b = (np.array(factor, copy=None, ndmin=rank) for factor in (a, b))
    products = a[(slice(None), None) * rank] * b[(None, slice(None)) * rank]
    return products.reshape([m * n for m, n in zip(a.shape, b.shape, strict=True)])


@implements(np.array_equiv)
def array_equiv(a1: Any, a2: Any) -> Any:
    """Here alone, an axis also stretches if its extent turns out to be 1 when the kernel runs."""
    a, b, fits = asarray(a1), asarray(a2), True
    for axis in range(-min(a.ndim, b.ndim), 0):
        m, n = a.shape[axis], b.shape[axis]
        if a.extents[axis] != b.extents[axis]:
            fits = fits and (m == n or m == 1 or n == 1)
            places = np.arange(max(m, n) * min(m, n, 1))
            a, b = np.take(a, places, axis, mode="clip"), np.take(b, places, axis, mode="clip")
    return bool(np.all(a == b) & fits)


@implements(np.asarray_chkfinite)
def asarray_chkfinite(a: Any, dtype: Any = None, order: Any = None) -> Any:
    a = np.asarray(a, dtype, order)
    if not np.isfinite(a).all():
        raise ValueError("array must not contain infs or NaNs")
    return a


@implements(np.real_if_close)
def real_if_close(a: Any, tol: Any = 100) -> Any:
    """A result has one type, so imaginary parts that NumPy would keep are an error."""
    a = asarray(a)
    if a.dtype.kind != "c":
        return a
    if not np.all(abs(a.imag) < (np.finfo(a.dtype).eps * tol if tol > 1 else tol)):
        raise ValueError("np.real_if_close must give real numbers in a kernel, but these are not")
    return a.real


@implements(np.nditer)
def nditer(op: Any) -> Any:
    arrays = [asarray(a) for a in (op if isinstance(op, tuple | list) else [op])]
    if not all(a.order or a.ndim < 1 for a in arrays):
        raise ValueError("the order of np.nditer depends on these arrays' strides; loop over .flat")
    spread = np.broadcast_arrays(*arrays)
    if spread[0].size == 0:
        raise ValueError("Iteration of zero-sized operands is not enabled")
    return zip(*[a.flat for a in spread], strict=True) if len(spread) > 1 else spread[0].flat
