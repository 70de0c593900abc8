"""NumPy's views: transposes, broadcasts, reshapes, flips and windows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from kernelkiln.compose import movement
from kernelkiln.dialects import hlo
from kernelkiln.frontend import source, variables
from kernelkiln.frontend.handlers import handles
from kernelkiln.frontend.numpy import operands
from kernelkiln.frontend.numpy.aliases import (
    TracedView,
    ViewOrCopy,
    as_alias,
    in_row_major,
    indexed_view,
)
from kernelkiln.frontend.numpy.layouts import is_flat, rely_on_c_order, unless_copied
from kernelkiln.frontend.numpy.new_arrays import order_letter, unknown_layout
from kernelkiln.frontend.numpy.operands import (
    as_shape,
    as_traced,
    axis_number,
    axis_numbers,
    require,
)
from kernelkiln.frontend.numpy.regrouped import Regrouped
from kernelkiln.frontend.numpy.traced import OpenShape, Order, Traced, extent_of, size
from kernelkiln.frontend.refusals import describe, needs_rank
from kernelkiln.ir.extent import ONE, ZERO, Extent, Shape, axis, call, identity, product


def rearranged(array: Traced, order: Sequence[int | None]) -> Traced:
    """The axes of `array` in `order`. None adds an axis; those left out must have extent 1."""
    shape = tuple(ONE if old is None else array.extents[old] for old in order)
    index = [axis(order.index(old)) if old in order else ZERO for old in range(len(array.extents))]
    return indexed_view(array, shape, index)


@handles(np.transpose)
def transpose(a: Traced, axes: Any = None) -> Traced:
    rank = a.require_rank("a transpose of all axes")
    order = list(range(rank))[::-1] if axes is None else axis_numbers(list(axes), a.extents)
    if len(order) != rank:
        raise source.error(f"a transpose of {describe(a.extents)} needs {rank} axes")
    view = rearranged(a, order)
    if order == list(range(rank))[::-1]:
        view.is_fortran = a.order is Order.CONTIGUOUS
        view.order = Order.CONTIGUOUS if a.is_fortran else view.order
    return view


@handles(np.swapaxes)
def swapaxes(a: Traced, axis1: int, axis2: int) -> Traced:
    first, second = axis_number(axis1, a.extents), axis_number(axis2, a.extents)
    order = list(range(len(a.extents)))
    order[first], order[second] = second, first
    return rearranged(a, order)


@handles(np.matrix_transpose, np.linalg.matrix_transpose)
def matrix_transpose(x: Traced) -> Traced:
    return swapaxes(x, -1, -2)


@handles(np.moveaxis)
def moveaxis(a: Traced, source: Any, destination: Any) -> Traced:
    moved, places = axis_numbers(source, a.extents), axis_numbers(destination, a.extents)
    order = [number for number in range(len(a.extents)) if number not in moved]
    for place, number in sorted(zip(places, moved, strict=True)):
        order.insert(place, number)
    return rearranged(a, order)


@handles(np.expand_dims)
def expand_dims(a: Traced, axis: Any) -> Traced:
    shape = a.extents + (ONE,) * np.size(axis)
    added, old = axis_numbers(axis, shape), iter(range(len(a.extents)))
    return rearranged(a, [None if place in added else next(old) for place in range(len(shape))])


@handles(np.squeeze)
def squeeze(a: Traced, axis: Any = None) -> Traced:
    dropped = axis_numbers(axis, a.extents)
    if axis is None and all(extent.static is not None for extent in a.extents):
        dropped = [number for number in dropped if a.extents[number] == ONE]
    for extent in [] if axis is None else [a.extents[number] for number in dropped]:
        operands.require_equal(extent, ONE, f"a squeezed axis of {describe(a.extents)} is not 1")
    if axis is None and any(a.extents[number] != ONE for number in dropped):
        raise source.error(
            f"cannot tell that the squeezed axes of {describe(a.extents)} have extent 1",
            "pass axis=",
        )
    return rearranged(a, [number for number in range(len(a.extents)) if number not in dropped])


@handles(np.broadcast_to)
def broadcast_to(array: Any, shape: Any, subok: bool = False) -> Traced:
    base, wanted = as_alias(array), as_shape(shape)
    operands.broadcast_to(base.value, wanted)
    skipped = len(wanted) - len(base.extents)
    index = [axis(number) for number in range(skipped, len(wanted))]
    return indexed_view(base, wanted, index, overlaps=True)


@handles(np.broadcast_arrays)
def broadcast_arrays(*arrays: Any) -> tuple[Traced, ...]:
    shape = reduce(operands.broadcast_shapes, (as_traced(array).extents for array in arrays))
    return tuple(broadcast_to(array, OpenShape(shape)) for array in arrays)


@handles(np.broadcast_shapes)
def broadcast_shapes(*shapes: Any) -> Any:
    """By the rule for arrays, so that the result fits those that have these shapes."""
    shape = reduce(operands.broadcast_shapes, map(as_shape, shapes))
    return OpenShape(shape) if shape and shape[0].lead else tuple(map(size, shape))


@handles(np.shape)
def shape_of(a: Traced) -> Any:
    return a.shape


@handles(np.ndim)
def rank_of(a: Traced) -> int:
    return a.ndim


@handles(np.size)
def size_of(a: Traced, axis: int | None = None) -> Any:
    return a.size if axis is None else a.shape[axis]


@handles(np.reshape)
def _reshape(a: Traced, shape: Any, order: Any = "C", *, copy: bool | None = None) -> Traced:
    result = reshape(a, shape, order, copy=copy)
    return result if movement.only_splits(a.extents, result.extents) else unless_copied(result, a)


@handles(np.ravel)
def _ravel(a: Traced, order: Any = "C") -> Traced:
    return unless_copied(flattened(a, order), a)


def reshape(a: Traced, shape: Any, order: Any = "C", *, copy: bool | None = None) -> Traced:
    wanted, letter = _completed(shape, a.extents), order_letter(order or "C")
    if letter == "K":
        raise source.error("a reshape cannot be in the order K", "use C, F or A")
    if letter == "F" or (letter == "A" and _counts_as_fortran(a, wanted)):
        if _leads(wanted):
            raise needs_rank("a reshape in Fortran's order")
        return transpose(reshape(transpose(a), OpenShape(wanted[::-1]), copy=copy))
    result = _reshaped(a, wanted, is_view=movement.only_splits(a.extents, wanted))
    if copy is False and isinstance(result, ViewOrCopy):
        raise source.error("this reshape may need a copy", "leave copy=False out")
    if copy:
        result = Traced(result.value)
        result.order, result.follows = Order.CONTIGUOUS, frozenset()
    return result


def flattened(a: Traced, order: Any = "C") -> Traced:
    """Unlike a reshape, it copies whatever has gaps."""
    letter = "C" if is_flat(a) else order_letter(order or "C")
    if letter == "F" or (letter == "A" and _counts_as_fortran(a, ())):
        a = transpose(a)
    elif letter == "K":
        rely_on_c_order(a)
        a = transpose(a) if a.is_fortran else a if a.order else rearranged(a, _by_stride(a))
    flat = _reshaped(a, _completed(-1, a.extents), is_view=False)
    flat.order = Order.CONTIGUOUS
    return flat


def _counts_as_fortran(a: Traced, new: Shape) -> bool:
    """For the order A. An array that is in both orders counts as C's."""
    if is_flat(a):
        return False
    rely_on_c_order(a)
    may_be_both = sum((extent.static or 0) > 1 for extent in a.extents) < 2
    if not (a.order or a.is_fortran) or (a.is_fortran and may_be_both and len(new) > 1):
        raise unknown_layout()
    return not a.order


def _by_stride(a: Traced) -> list[int]:
    """The axes of a transposed window, from the outermost in memory."""
    if not (isinstance(a, TracedView) and a.index is not None and a.whole.order):
        raise unknown_layout()
    moving = [number for entry in a.index for number in entry.axes()]
    long = [number for number, extent in enumerate(a.extents) if extent != ONE]
    if sorted(moving) != long or any(len(entry.axes()) > 1 for entry in a.index):
        raise unknown_layout()
    return moving


def _reshaped(a: Traced, shape: Shape, is_view: bool) -> Traced:
    own = a.extents
    result: Traced
    if _leads(own) != _leads(shape):
        is_contiguous = a.order is Order.CONTIGUOUS
        result = (
            Regrouped(a, shape) if is_contiguous else ViewOrCopy(a, hlo.reshape(a.value, shape))
        )
    elif is_view or a.order is Order.CONTIGUOUS or not a.is_array:
        result = TracedView(
            a, lambda old: movement.reshape(old, shape), lambda _, new: movement.reshape(new, own)
        )
        result.locate = in_row_major(own, shape)
        result.merges = not movement.only_splits(own, shape)
    else:
        result = ViewOrCopy(a, movement.reshape(a.value, shape))
    result.order = (a.order or Order.UNKNOWN) if own else Order.CONTIGUOUS
    return result


def _leads(shape: Shape) -> list[Extent]:
    return [extent for extent in shape if extent.lead]


def _is_vector(given: Any) -> bool:
    return not isinstance(given, OpenShape) and np.ndim(given) == 1


def _completed(given: Any, own: Shape) -> Shape:
    """The new shape, with its -1 worked out. A call whose sizes do not fit is refused."""
    listed = given if isinstance(given, tuple | list) or _is_vector(given) else [given]
    is_open = isinstance(given, OpenShape)
    shape = list(given.extents if is_open else map(variables.counted, map(extent_of, listed)))
    complaint = f"cannot reshape {describe(own)} to {describe(tuple(shape))}"
    old, new = list(own), [extent for extent in shape if extent.static != -1]
    if len(new) < len(shape) - 1:
        raise source.error(complaint, "only one extent can be -1")
    for extent in list(new):
        # Beside an extent of 0, any other would fit in the place of -1.
        require(extent - int(Extent.of(-1) in shape and not extent.lead), complaint)
        if extent in old:
            old.remove(extent)
            new.remove(extent)
    if Extent.of(-1) in shape:
        new.append(call("floordiv", product(old), product(new)))
        shape[shape.index(Extent.of(-1))] = variables.counted(new[-1])
    for excess in product(old) - product(new), product(new) - product(old):
        require(excess, complaint)
    return tuple(shape)


@handles(np.flip)
def flip(m: Traced, axis: Any = None) -> Traced:
    if axis is None:
        m.require_rank("a flip of all axes")
    shape, index = m.extents, list(identity(m.extents))
    for number in axis_numbers(axis, shape):
        index[number] = shape[number] - 1 - index[number]
    return indexed_view(m, shape, index) if shape else Traced(m.value)


handles(np.flipud)(lambda m: flip(m, 0))
handles(np.fliplr)(lambda m: flip(m, 1))


@handles(np.lib.stride_tricks.sliding_window_view)
def sliding_window_view(
    x: Traced, window_shape: Any, axis: Any = None, *, writeable: bool = False
) -> Traced:
    """A change through it is refused whatever `writeable` says."""
    windows, shape, index = as_shape(window_shape), list(x.extents), list(identity(x.extents))
    if axis is None:
        axis = list(range(x.require_rank("a window over all axes")))
    axes = [axis_number(n, x.extents) for n in (axis if isinstance(axis, tuple | list) else [axis])]
    if len(axes) != len(windows):
        raise source.error(f"the window {describe(windows)} does not fit {len(axes)} axes")
    inside = identity((*shape, *windows))[len(shape) :]
    for number, window, position in zip(axes, windows, inside, strict=True):
        complaint = f"a window of {window} is longer than an axis of extent {shape[number]}"
        require(shape[number] - window, complaint)
        shape[number] = call("max", shape[number] - window + 1, ZERO)
        index[number] += position
    return indexed_view(x, (*shape, *windows), index, overlaps=True)
