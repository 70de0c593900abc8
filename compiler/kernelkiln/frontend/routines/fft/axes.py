"""Brings the axes of a traced array into the form that `compose/fourier/` transforms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kernelkiln.abi import Status
from kernelkiln.compose import movement
from kernelkiln.compose.fourier.parts import Memory
from kernelkiln.compose.fourier.transforms import Transforms
from kernelkiln.dialects import hlo
from kernelkiln.dialects.num import Num, apply
from kernelkiln.frontend import variables
from kernelkiln.frontend.numpy.batches import stacked, unstacked
from kernelkiln.frontend.numpy.operands import as_value, require
from kernelkiln.frontend.numpy.traced import Traced, extent_of
from kernelkiln.frontend.routines.axes import from_end
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import ZERO, Extent, product
from kernelkiln.ir.types import C64, C128, F32, F64, Scalar

Method = Callable[[Transforms, Value, Extent], Value]


def along_axis(method: Method, a: Traced, n: Any, axis: Any, power: float) -> Traced:
    """The results are divided by `n ** power`."""
    length, axes = _length(n), [from_end(axis, a)]
    moved, part = _moved_last(a, axes), _part_of(a)
    is_one_row = len(moved.extents) == 1
    rows = (moved if is_one_row else stacked(moved, 1)).value
    result = Traced(method(Transforms(_memory(part), _scale(length, power, part)), rows, length))
    return result if is_one_row else _moved_back(unstacked(result, moved, 1), axes)


def along_axes(
    a: Traced, sizes: Sequence[Any], axes: Sequence[Any], power: float, *, is_inverse: bool
) -> Traced:
    """A complex transform along several different axes."""
    lengths, places = list(map(_length, sizes)), [from_end(axis, a) for axis in axes]
    moved, part = _moved_last(a, places), _part_of(a)
    memory = _memory(part)
    x = as_value(stacked(moved, len(places)), memory.whole)
    batch, *own = x.shaped.shape
    edges = [(ZERO, new - old, 0) for old, new in zip(own, lengths, strict=True)]
    x = movement.pad(x, as_value(0, memory.whole), [(ZERO, ZERO, 0), *edges])
    result: Any = Traced(Transforms(memory, None).of_last_axes(x, is_inverse=is_inverse))
    if (scale := _scale(product(lengths), power, part)) is not None:
        factor = Num(hlo.splat(scale.value, (batch, *lengths)))
        parts = (Num(own.value) * factor for own in (result.real, result.imag))
        result = Traced(apply("arith.complex", *parts).value)
    return _moved_back(unstacked(result, moved, len(places)), places)


def _length(n: Any) -> Extent:
    length = extent_of(n)
    require(length - 1, "an FFT needs at least one data point", Status.BAD_VALUE)
    return length


def _part_of(a: Traced) -> Scalar:
    return F64 if a.element.kind in "biu" or a.element in (F64, C128) else F32


def _moved_last(a: Traced, axes: list[int]) -> Any:
    """In the type that is computed in."""
    part = _part_of(a)
    own: Any = a if a.element in (C64, C128, part) else Traced(as_value(a, part))
    return np.moveaxis(own, axes, list(range(-len(axes), 0)))


def _moved_back(result: Any, axes: list[int]) -> Traced:
    return Traced(np.moveaxis(result, list(range(-len(axes), 0)), axes).value)


def _memory(part: Scalar) -> Memory:
    return Memory(part, lambda size: variables.bind(variables.new_variable(), size.value))


def _scale(count: Extent, power: float, part: Scalar) -> Num | None:
    if not power:
        return None
    points = variables.number(count).to(F64)
    return (1 / (points if power == 1 else apply("arith.sqrt", points))).to(part)
