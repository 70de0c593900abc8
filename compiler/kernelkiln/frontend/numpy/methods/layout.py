"""How an array lies in memory: `strides` and `flags`, and assigning to its `shape`."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Sequence
from functools import reduce
from typing import Any, NoReturn

import numpy as np

from kernelkiln.dialects import hlo
from kernelkiln.frontend import source
from kernelkiln.frontend.handlers import compiling, handles, open_scopes
from kernelkiln.frontend.numpy import views
from kernelkiln.frontend.numpy.aliases import PartView, TracedView, holder_of
from kernelkiln.frontend.numpy.layouts import is_dense_argument, is_flat, rely_on_c_order
from kernelkiln.frontend.numpy.new_arrays import unknown_layout
from kernelkiln.frontend.numpy.traced import Number, Order, Traced, size
from kernelkiln.frontend.refusals import unsupported
from kernelkiln.ir.extent import ZERO, Extent, product


def _strides(array: Traced) -> list[Extent]:
    own, item = array.extents, array.element.size
    if isinstance(array, TracedView) and array.index is not None:
        pairs = list(zip(array.index, _strides(array.whole), strict=True))
        return [sum((at.step(n) * step for at, step in pairs), ZERO) for n in range(len(own))]
    if isinstance(array, PartView):
        return _strides(array.whole)
    if array.order is Order.CONTIGUOUS:
        return [product(own[n + 1 :]) * item for n in range(len(own))]
    if array.is_fortran:
        return [product(own[:n]) * item for n in range(len(own))]
    raise unknown_layout()


@handles((Traced, "strides"))
def strides(array: Traced) -> tuple[Any, ...]:
    array.require_rank("`.strides`")
    rely_on_c_order(array)
    return tuple(map(size, _strides(array)))


class Flags:
    """An array's `.flags`."""

    aligned = True

    def __init__(self, array: Traced) -> None:
        object.__setattr__(self, "_array", array)

    @property
    def c_contiguous(self) -> Any:
        array = self._array
        with compiling():
            if (is_dense := is_dense_argument(array)) is not None:
                return Number(hlo.splat(is_dense.value, ()))
            if array.order is Order.CONTIGUOUS:
                rely_on_c_order(array)
                return True
            steps = strides(array)
        return _is_packed(array, array.shape[::-1], steps[::-1])

    @property
    def f_contiguous(self) -> Any:
        if is_flat(self._array):
            return self.c_contiguous
        with compiling():
            steps = strides(self._array)
        return _is_packed(self._array, self._array.shape, steps)

    @property
    def forc(self) -> Any:
        return self.c_contiguous | self.f_contiguous

    @property
    def writeable(self) -> bool:
        holder = holder_of(self._array)
        if isinstance(self._array, TracedView) and not self._array.is_writable:
            return False
        if not isinstance(holder, Traced) or holder.owners.arguments or holder.owners.is_read_only:
            raise unsupported("`.flags.writeable` of an array that the kernel has not made")
        return bool(self._array.is_array)

    contiguous, fortran = c_contiguous, f_contiguous

    def __getitem__(self, name: str) -> Any:
        return getattr(self, {"C": "contiguous", "F": "fortran"}.get(name, name.lower()))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.empty(0).flags, name):
            raise AttributeError(f"an array has no flag '{name}'")
        raise unsupported(f"`.flags.{name}`")

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise unsupported("setting a flag")

    __setitem__ = __setattr__


def _is_packed(array: Traced, shape: Sequence[Any], steps: Sequence[Any]) -> Any:
    """The axes are given from the innermost. As in NumPy, those of extent 1 do not count."""
    tests, expected = [], array.itemsize
    for extent, step in zip(shape, steps, strict=True):
        tests.append((extent == 1) | (step == expected))
        expected = expected * extent
    return reduce(operator.and_, tests, True) | (array.size == 0)


handles((Traced, "flags"))(Flags)


@handles((Traced, "shape"))
def set_shape(array: Traced, shape: Any) -> None:
    """Every name for this array sees the change, and its views do not."""
    way_out = "write x = x.reshape(shape)"
    if array.owners.arguments or not array.is_array:
        raise source.error("the shape of an argument or a scalar cannot be changed", way_out)
    if array.scope.home is not open_scopes()[-1] or array.meets_others:
        raise source.error("whether this array gets the shape depends on the path", way_out)
    former = array.detached()
    for viewer in [known() for known in former.viewers]:
        if viewer is not None:
            setattr(viewer, "whole" if isinstance(viewer, TracedView) else "origin", former)
    reshaped = views.reshape(former, shape)
    if not isinstance(reshaped, TracedView):
        raise source.error("this shape may need a copy, which NumPy refuses", way_out)
    former.viewers.append(weakref.ref(array))
    array.become(reshaped.as_array())
