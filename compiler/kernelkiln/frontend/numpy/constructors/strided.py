"""Views that are stated in bytes. Each is checked to lie within the array that it is taken from."""

from __future__ import annotations

from functools import partial, reduce
from typing import Any

import numpy as np

from kernelkiln.frontend import source
from kernelkiln.frontend.handlers import handles
from kernelkiln.frontend.numpy.aliases import as_alias, indexed_view
from kernelkiln.frontend.numpy.operands import as_shape, require
from kernelkiln.frontend.numpy.traced import Order, Traced, extent_of, size
from kernelkiln.frontend.numpy.views import flattened
from kernelkiln.ir.extent import ONE, ZERO, Extent, axis, call, product


def _in_memory_order(given: Any, what: str) -> Any:
    array = as_alias(given)
    array.require_rank(what)
    if array.order is not Order.CONTIGUOUS:
        raise source.error(f"{what} needs an array that is contiguous", "pass a .copy()")
    return flattened(array)


@handles(np.lib.stride_tricks.as_strided)
def as_strided(x: Any, shape: Any = None, strides: Any = None, writeable: bool = True) -> Traced:
    """The view is read-only, since it may show an element twice."""
    flat = _in_memory_order(x, "as_strided")
    counts, (length,) = as_shape(x.shape if shape is None else shape), flat.extents
    if strides is None:
        steps = [product(counts[number + 1 :]) for number in range(len(counts))]
    else:
        steps = [_in_elements(extent_of(stride), flat.itemsize) for stride in strides]
    if len(steps) != len(counts):
        raise source.error("as_strided needs a stride for each axis")
    complaint = "this view of as_strided reaches beyond its array"
    has_elements, last = reduce(partial(call, "min"), counts, ONE), ZERO
    for count, step in zip(counts, steps, strict=True):
        turns = (count - 1) * has_elements
        # A division, so that the products below cannot overflow.
        room = call("floordiv", length, call("max", step, ONE))
        require(room - turns * call("min", step, ONE), complaint)
        last += turns * step
    require(length - last - has_elements, complaint)
    index = sum((step * axis(number) for number, step in enumerate(steps)), ZERO)
    return indexed_view(flat, counts, [index], overlaps=True).as_array()


def _in_elements(stride: Extent, itemsize: int) -> Extent:
    require(stride, "a negative stride leaves the array")
    step = call("floordiv", stride, Extent.of(itemsize))
    require(step * itemsize - stride, "a stride must be a whole number of elements")
    return step


@handles(np.frombuffer)
def frombuffer(buffer: Any, dtype: Any = float, count: Any = -1, offset: Any = 0) -> Any:
    raw = _in_memory_order(buffer, "np.frombuffer")
    if type(offset) is not int or offset:
        for room in extent_of(offset), raw.extents[0] * raw.itemsize - extent_of(offset):
            require(room, "the offset lies outside the buffer")
        raw = raw.view(np.uint8)[offset:]
    if type(count) is int and count < 0:
        return raw.view(dtype)
    wanted = as_shape(count)[0] * np.dtype(dtype).itemsize
    require(raw.extents[0] * raw.itemsize - wanted, "the buffer is smaller than count= says")
    return raw.view(np.uint8)[: size(wanted)].view(dtype)
