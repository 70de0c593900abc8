"""The diagonals of matrices, and the triangles on either side of them."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.compose import movement
from kernelkiln.dialects import arith, hlo
from kernelkiln.dialects.num import Num, select
from kernelkiln.frontend import source
from kernelkiln.frontend.handlers import handles
from kernelkiln.frontend.numpy.aliases import indexed_view
from kernelkiln.frontend.numpy.constructors.arrays import asarray, zeros
from kernelkiln.frontend.numpy.operands import (
    as_shape,
    as_value,
    axis_number,
    axis_numbers,
    require_equal,
)
from kernelkiln.frontend.numpy.traced import Order, Traced, extent_of, size
from kernelkiln.frontend.numpy.views import reshape
from kernelkiln.frontend.refusals import describe
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import ZERO, Shape, axis, call
from kernelkiln.ir.types import I64


def _above(shape: Shape, k: Any) -> Num:
    """How far each element lies above the kth diagonal."""
    rows, columns = (movement.iota(shape, axis_number(n, shape)) for n in (-2, -1))
    return columns - rows - Num(hlo.broadcast(as_value(k, I64), shape))


@handles(np.eye)
def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float, order: str = "C") -> Traced:
    shape = as_shape((N, N if M is None else M))
    return asarray(Traced(_above(shape, k).eq(0).value), np.dtype(dtype), order, copy=True)


handles(np.identity)(lambda n, dtype=None: eye(n, dtype=dtype))


@handles(np.tri)
def triangle(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Traced:
    shape = tuple(call("max", extent_of(n), ZERO) for n in (N, N if M is None else M))
    return asarray(Traced((_above(shape, k) <= 0).value), np.dtype(dtype))


def _as_matrices(m: Any) -> Value:
    """A vector stands for each row of a square matrix."""
    x = as_value(m)
    shape = x.shaped.shape
    return hlo.broadcast(x, shape * 2) if len(shape) == 1 and not shape[0].lead else x


@handles(np.tril)
def lower_triangle(m: Any, k: Any = 0) -> Traced:
    x = _as_matrices(m)
    return Traced(select(_above(x.shaped.shape, k) <= 0, Num(x), 0).value)


@handles(np.triu)
def upper_triangle(m: Any, k: Any = 0) -> Traced:
    x = _as_matrices(m)
    return Traced(select(_above(x.shaped.shape, k) >= 0, Num(x), 0).value)


def _diagonal(a: Traced, offset: Any, axes: tuple[int, int], *, is_writable: bool) -> Traced:
    first, second = axis_numbers(axes, a.extents)
    k = extent_of(offset)
    starts = {first: call("max", -k, ZERO), second: call("max", k, ZERO)}
    length = call("min", *(a.extents[n] - start for n, start in starts.items()))
    shape = (*hlo.without_axes(a.extents, [first, second]), call("max", length, ZERO))
    others = iter(range(len(shape)))
    index = [
        starts[n] + axis(len(shape) - 1) if n in starts else axis(next(others))
        for n in range(len(a.extents))
    ]
    view = indexed_view(a, shape, index, overlaps=not is_writable)
    view.order = Order.UNKNOWN
    return view


@handles(np.diagonal)
def diagonal(a: Any, offset: Any = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return _diagonal(asarray(a), offset, (axis1, axis2), is_writable=False)


@handles(np.trace)
def trace(
    a: Any, offset: Any = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: Any = None
) -> Any:
    return diagonal(a, offset, axis1, axis2).sum(-1, dtype, out)


@handles(np.diag)
def diag(v: Any, k: Any = 0) -> Any:
    x = asarray(v)
    if x.require_rank("np.diag") == 2:
        return diagonal(x, k)
    if x.ndim != 1:
        raise source.error(f"np.diag takes a vector or a matrix, not {describe(x.extents)}")
    row, column = call("max", -extent_of(k), ZERO), call("max", extent_of(k), ZERO)
    matrix = zeros([size(x.extents[0] + row + column)] * 2, x.dtype)
    return Traced(hlo.update(matrix.value, x.value, [row + axis(0), column + axis(0)]))


@handles(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    rank = a.require_rank("np.fill_diagonal")
    if rank < 2:
        raise source.error(f"the shape {describe(a.extents)} has no diagonal")
    is_computed = isinstance(a.value.op, arith.Elementwise | hlo.Reduce)
    if rank == 2 and is_computed and not (wrap or np.ndim(val)):
        # A choice fuses with what computes the matrix, where a store would need it in memory.
        number = hlo.broadcast(asarray(val, a.dtype).value, a.extents)
        a[...] = Traced(select(_above(a.extents, 0).eq(0), Num(number), Num(a.value)).value)
        return
    if rank == 2 and wrap:
        flat: Any = reshape(a, -1)
        line = flat[:: a.shape[1] + 1]
    elif rank == 2:
        line = _diagonal(a, 0, (0, 1), is_writable=True)
    else:
        for extent in a.extents[1:]:
            require_equal(extent, a.extents[0], "all axes of this array must be of one length")
        line = indexed_view(a, a.extents[:1], [axis(0)] * rank)
    line.flat = asarray(val, a.dtype, copy=True)
