"""Traced arrays that share their elements with another array, as they would in NumPy."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kernelkiln.dialects import arith, hlo
from kernelkiln.frontend import source
from kernelkiln.frontend.numpy.operands import as_constant, as_value
from kernelkiln.frontend.numpy.traced import Order, Traced, in_doubt
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import ONE, Extent, Shape, axis


class TracedView(Traced):
    """It shows any later change to the whole array, and a change to it goes there."""

    place: tuple[object, ...] | None = None
    """Its shape and its index into the whole, if it is a window of that."""

    def __init__(
        self,
        whole: Traced,
        read: Callable[[Value], Value],
        write: Callable[[Value, Value], Value] | None,
    ) -> None:
        """`read` gives the view from the whole. `write` gives the whole with a changed view."""
        self.whole = whole if whole.is_array else Traced(whole.value).as_array()
        self._read, self._write, self._seen = read, write, self.whole.changes
        super().__init__(read(self.whole.value))

    @property
    def changes(self) -> int:
        return self.whole.changes

    @property
    def value(self) -> Value:
        own = super().value
        return own if self.changes == self._seen else self._read(self.whole.value)

    def overwrite(self, value: Value | None) -> None:
        self._require_array()
        if self._write is None:
            raise source.error("this view cannot be changed in place", "change a .copy() of it")
        self.whole.overwrite(value and self._write(self.whole.value, value))


class ViewOrCopy(Traced):
    """NumPy decides by the strides. That is of no account until one of the two arrays changes.

    From then on, only the one that has changed can be used.
    """

    def __init__(self, origin: Traced, value: Value) -> None:
        super().__init__(value)
        self.origin, self._seen = origin, origin.changes

    @property
    def changes(self) -> int:
        return self._changes + self.origin.changes

    @property
    def value(self) -> Value:
        if self.origin.changes != self._seen:
            raise in_doubt()
        return super().value

    def overwrite(self, value: Value | None) -> None:
        super().overwrite(value)
        self.origin.overwrite(None)
        self._seen = self.origin.changes


class Borrowed(Traced):
    """A NumPy array of the spec's own. It follows that array, which cannot follow it in turn."""

    def __init__(self, array: np.ndarray[Any, Any]) -> None:
        super().__init__(as_value(array))
        self._array: np.ndarray[Any, Any] | None = array
        self._bytes = array.tobytes()
        self.order = order_of_constant(array)
        self.as_array()

    @property
    def changes(self) -> int:
        if self._array is not None and (now := self._array.tobytes()) != self._bytes:
            self._bytes, self._changes = now, self._changes + 1
        return self._changes

    @property
    def value(self) -> Value:
        own = super().value
        return as_value(self._array) if self._array is not None and self.changes else own

    def overwrite(self, value: Value | None) -> None:
        if self._array is not None:
            is_writable, owner = self._array.flags.writeable, _owner(self._array)
            self._array = None
            if not is_writable or owner is None or owner() is not None:
                raise source.error(
                    "this would change the NumPy array that kk.asarray was given",
                    "change a .copy(), or make the array with kk.zeros",
                )
        super().overwrite(value)


def _owner(array: np.ndarray[Any, Any]) -> weakref.ref[Any] | None:
    """The array that all its views keep alive. Once that is gone, nobody can see a change."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return weakref.ref(array) if array.base is None else None


def holder_of(array: Any) -> Any:
    """The array whose elements this one shows, or may show."""
    while isinstance(array, TracedView | ViewOrCopy):
        array = array.whole if isinstance(array, TracedView) else array.origin
    return array


def as_alias(given: Any) -> Traced:
    """What `np.asarray` gives: the same array if it is one."""
    if isinstance(given, Traced):
        return given if given.is_array else Traced(given.value).as_array()
    return Borrowed(as_constant(given))


def order_of_constant(array: np.ndarray[Any, Any]) -> Order:
    if array.flags.c_contiguous:
        return Order.CONTIGUOUS
    steps = [abs(step) for step, count in zip(array.strides, array.shape, strict=True) if count > 1]
    return Order.ROW_MAJOR if all(steps) and steps == sorted(steps)[::-1] else Order.UNKNOWN


def indexed_view(
    whole: Traced, shape: Shape, index: Sequence[Extent], *, overlaps: bool = False
) -> Traced:
    """A view that `overlaps` shows some element twice, and is read-only."""
    view = TracedView(
        whole,
        lambda old: hlo.view(old, shape, index),
        None if overlaps else lambda old, window: hlo.update(old, window, index),
    )
    view.place = shape, tuple(index)
    view.order = Order.UNKNOWN if overlaps else order_of_window(whole, shape, index)
    return view


def order_of_window(whole: Traced, shape: Shape, index: Sequence[Extent]) -> Order:
    long = [number for number, extent in enumerate(shape) if extent != ONE]
    entries = [pair for pair in zip(index, whole.extents, strict=True) if pair[1] != ONE]
    moving = [sorted(entry.axes() & {*long}) for entry, _ in entries]
    if [number for own in moving for number in own] != long:
        return Order.UNKNOWN
    # It has no gaps if it is a run along one axis, of the whole of all later ones.
    run = entries[len(entries) - len(long) :]
    is_gapless = len(run) == len(long) and all(
        entry.step(number) == ONE if number == long[0] else (entry, extent) == (axis(number), own)
        for number, own, (entry, extent) in zip(long, (shape[n] for n in long), run, strict=True)
    )
    return min(whole.order or Order.UNKNOWN, Order.CONTIGUOUS if is_gapless else Order.ROW_MAJOR)


def part_view(z: Traced, which: int) -> Traced:
    """The real parts for 0, and the imaginary ones for 1."""

    def write(old: Value, changed: Value) -> Value:
        both = arith.parts(old)
        both[which] = changed
        return arith.elementwise("arith.complex", *both)

    view = TracedView(z, lambda old: arith.parts(old)[which], write)
    view.order = min(z.order or Order.UNKNOWN, Order.ROW_MAJOR)
    return view
