"""Views as the runtime's `kk_buffer`s. Calls mostly repeat their shapes, so those are kept."""

from __future__ import annotations

import functools
import struct
from array import array
from collections.abc import Sequence

from . import _abi
from .context import Context
from .view import View

Shape = tuple[int, ...]

_WORD = 8
_BUFFER = struct.Struct("Qqqqq")
"""Its data, rank, lead, sizes and strides."""
_REMEMBERED = 1024


class _Axes:
    """The sizes and then the strides of an array, at an address that lasts as long as this."""

    def __init__(self, shape: Shape, strides: Shape) -> None:
        self.words = array("q", shape + strides)
        sizes = self.words.buffer_info()[0]
        self.fields = len(shape), 0, sizes, sizes + _WORD * len(shape)


_axes = functools.lru_cache(_REMEMBERED)(_Axes)
_shapes: dict[tuple[object, ...], list[Shape]] = {}


def call(context: Context, variant: int, views: Sequence[View]) -> None:
    """With the arguments, and then the results."""
    axes = [_axes(view.shape, view.strides) for view in views]
    buffers = [_BUFFER.pack(v.data, *own.fields) for v, own in zip(views, axes, strict=True)]
    on_host = bytes([view.is_on_host for view in views])
    context.run("kernelkiln_call_from_python", variant, b"".join(buffers), on_host)


def result_shapes(
    context: Context, variant: int, arguments: Sequence[View], count: int
) -> list[Shape]:
    key = variant, *[view.shape for view in arguments]
    shapes = _shapes.get(key)
    if shapes is None:
        if len(_shapes) >= _REMEMBERED:
            _shapes.clear()
        shapes = _shapes[key] = _ask_shapes(context, variant, arguments, count)
    return shapes


def forget_shapes() -> None:
    """A new library's variants may lie where an unloaded one's did."""
    _shapes.clear()


def _ask_shapes(
    context: Context, variant: int, arguments: Sequence[View], count: int
) -> list[Shape]:
    given = [_Axes(view.shape, view.strides) for view in arguments]
    found = [_Axes((0,) * _abi.MAX_RANK, ()) for _ in range(count)]
    data = [view.data for view in arguments] + [0] * count
    buffers = array("B")
    for address, axes in zip(data, given + found, strict=True):
        buffers.frombytes(_BUFFER.pack(address, *axes.fields))
    context.run("kernelkiln_shapes", variant, buffers.buffer_info()[0])
    ranks = [rank for _, rank, *_ in _BUFFER.iter_unpack(buffers)][len(given) :]
    return [tuple(axes.words[:rank]) for axes, rank in zip(found, ranks, strict=True)]
