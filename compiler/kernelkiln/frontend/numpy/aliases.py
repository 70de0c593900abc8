"""Traced arrays that share their elements with another array, as they would in NumPy."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from kernelkiln.diagnostics import CompileError
from kernelkiln.dialects import arith, hlo, memref, scf
from kernelkiln.dialects.num import Num, i64
from kernelkiln.frontend import source, variables
from kernelkiln.frontend.decisions import Decision, current_site
from kernelkiln.frontend.handlers import (
    dispatch,
    entered,
    handles,
    is_nested,
    open_scopes,
    the_trace,
)
from kernelkiln.frontend.numpy.operands import as_constant, as_value
from kernelkiln.frontend.numpy.storage import in_doubt
from kernelkiln.frontend.numpy.traced import Order, Traced
from kernelkiln.frontend.scopes import Scope
from kernelkiln.ir.core import Region, Value, building
from kernelkiln.ir.extent import ONE, ZERO, Extent, Shape, axis
from kernelkiln.ir.types import I64

Locate = Callable[[Sequence[Num]], list[Num]]


class TracedView(Traced):
    """It shows any later change to the whole array, and a change to it goes there."""

    place: tuple[object, ...] | None = None
    """The array that it was taken from, its shape and its index, if it is a window of that."""
    index: Shape | None = None
    """Into the whole, if it is a window of that."""
    locate: Locate | None = None
    """Gives the whole's indices for those of an element, so that one can be touched alone."""
    merges = False
    """It is a reshape that joins axes, so its value is a copy of the whole."""

    def __init__(
        self,
        whole: Traced,
        read: Callable[[Value], Value],
        write: Callable[[Value, Value], Value] | None,
    ) -> None:
        """`read` gives the view from the whole. `write` gives the whole with a changed view."""
        self.whole = whole if whole.is_array else Traced(whole.value).as_array()
        self._read, self._write, self._source = read, write, self.whole.value
        super().__init__(read(self._source))
        self.whole.viewers.append(weakref.ref(self))

    @property
    def changes(self) -> int:
        return self.whole.changes

    @property
    def is_in_memory(self) -> bool:
        return self.whole.is_in_memory

    @property
    def is_writable(self) -> bool:
        return self._write is not None

    @property
    def value(self) -> Value:
        if self.is_in_memory and self._is_moving_window and getattr(self.whole, "merges", False):
            copy = memref.of(hlo.empty(self.extents, self.element))
            _for_each(self.extents, lambda at: memref.store(self.read_element(at), copy, at))
            return memref.read(copy)
        own, now = super().value, self.whole.value
        return own if now is self._source else self._read(now)

    def overwrite(self, value: Value | None) -> None:
        self._require_array()
        write = self._writer()
        if value and self._is_moving_window:
            new = memref.of(value)
            return _for_each(self.extents, lambda at: self.write_element(memref.load(new, at), at))
        return self.whole.overwrite(value and write(self.whole.value, value))

    @property
    def reaches_elements(self) -> bool:
        """Whether one can be touched without the rest of the whole."""
        return bool(self.locate) and _reaches_elements(self.whole)

    @property
    def _is_moving_window(self) -> bool:
        """Of a view such as a reshape, all of which would be copied in each turn."""
        is_moving = is_nested() and any(entry.variables() for entry in self.index or ())
        return is_moving and isinstance(self.whole, TracedView) and self.reaches_elements

    def read_element(self, indices: Sequence[Num]) -> Num:
        self._require_in_scope()
        if self.locate:
            return self.whole.read_element(self.locate(indices))
        return memref.load(self.value, indices)

    def write_element(self, scalar: Num, indices: Sequence[Num]) -> None:
        self._require_in_scope()
        self._writer()
        if self.locate:
            return self.whole.write_element(scalar, self.locate(indices))
        index = [variables.formula(at.value, never_negative=True) for at in indices]
        return self.overwrite(hlo.update(self.value, hlo.splat(scalar.value, ()), index))

    def _writer(self) -> Callable[[Value, Value], Value]:
        if self._write is None:
            raise source.error("this view cannot be changed in place", "change a .copy() of it")
        return self._write


def _for_each(shape: Shape, visit: Callable[[list[Num]], None], outer: Sequence[Num] = ()) -> None:
    if len(outer) == len(shape):
        return visit(list(outer))
    count, body = variables.number(shape[len(outer)]), Region([I64])
    with entered(Scope(body)):
        _for_each(shape, visit, [*outer, Num(body.args[0])])
        scf.Yield.build()
    scf.For.build([i64(0).value, count.value, i64(1).value], [], [body])
    return None


def _reaches_elements(array: Traced) -> bool:
    return not isinstance(array, TracedView) or array.reaches_elements


class PartView(TracedView):
    """Of a complex array: the real parts for 0, and the imaginary ones for 1."""

    def __init__(self, z: Traced, which: int) -> None:
        self._which = which
        super().__init__(z, lambda old: arith.parts(old)[which], self._with_part)
        self.order = min(z.order or Order.UNKNOWN, Order.ROW_MAJOR)

    @property
    def reaches_elements(self) -> bool:
        return _reaches_elements(self.whole)

    def read_element(self, indices: Sequence[Num]) -> Num:
        self._require_in_scope()
        return Num(arith.parts(self.whole.read_element(indices).value)[self._which])

    def write_element(self, scalar: Num, indices: Sequence[Num]) -> None:
        self._require_in_scope()
        old = self.whole.read_element(indices)
        self.whole.write_element(Num(self._with_part(old.value, scalar.value)), indices)

    def _with_part(self, old: Value, changed: Value) -> Value:
        both = arith.parts(old)
        both[self._which] = changed
        return arith.elementwise("arith.complex", *both)


class ViewOrCopy(Traced):
    """NumPy decides by the strides. That is of no account until one of the two arrays changes.

    From then on, only the one that has changed can be used.
    """

    def __init__(self, origin: Traced, value: Value) -> None:
        super().__init__(value)
        self.origin, self._seen = origin, origin.changes
        origin.viewers.append(weakref.ref(self))

    @property
    def changes(self) -> int:
        return self._changes + self.origin.changes

    @property
    def value(self) -> Value:
        # A loop may change the origin further down, and then come here again.
        may_change = self.origin.is_in_memory and self.scope.home is not open_scopes()[-1]
        if self.origin.changes != self._seen or may_change:
            raise in_doubt()
        return super().value

    def in_memory(self) -> Value:
        if not super().is_in_memory:
            holder = holder_of(self)
            if holder.is_in_memory or holder.owners.arguments or holder.copied_at:
                raise in_doubt()
            super().in_memory()
            holder._is_in_doubt = True
        return super().in_memory()

    def overwrite(self, value: Value | None) -> None:
        super().overwrite(value)
        if not self.is_in_memory:
            self.origin.overwrite(None)
            self._seen = self.origin.changes


class Borrowed(Traced):
    """A NumPy array of the spec's own. It follows that array, which cannot follow it in turn."""

    def __init__(self, array: np.ndarray[Any, Any]) -> None:
        super().__init__(as_value(array))
        self._array: np.ndarray[Any, Any] | None = array
        self._bytes = array.tobytes()
        self.order, self.is_fortran = order_of_constant(array), array.flags.f_contiguous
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

    def in_memory(self) -> Value:
        self._take_over()
        return super().in_memory()

    def overwrite(self, value: Value | None) -> None:
        self._take_over()
        super().overwrite(value)

    def _take_over(self) -> None:
        if self._array is None:
            return
        is_writable, owner = self._array.flags.writeable, _owner(self._array)
        with building(self.scope.home.region):
            self._value, self._array = self.value, None
        if not is_writable or owner is None or owner() is not None:
            retrace_with(owner and owner())
            raise cannot_change_constant()


def as_changeable(array: Any) -> Traced:
    """For a store that a NumPy array cannot take: of run-time values, or in a branch or a loop."""
    if not isinstance(array, Traced):
        retrace_with(array)
        raise cannot_change_constant()
    return array


def retrace_with(array: Any) -> None:
    """If the kernel has made this NumPy array, start again with a traced one in its place."""
    if isinstance(array, np.ndarray) and (owner := _owner(array)):
        trace = the_trace()
        known, site = trace.births.get(id(owner()), (None, ()))
        if known and known() is owner():
            trace.decisions.restart(Decision.TRACED, site)


def newborn(array: np.ndarray[Any, Any]) -> Any:
    """What the spec gets for a NumPy array that it has just computed."""
    trace, owner = the_trace(), _owner(array)
    known = owner and trace.births.get(id(owner()))
    if not owner or (known and known[0]() is owner()) or array.dtype.kind not in "biufc":
        return array
    site = current_site()
    if trace.decisions.has(Decision.TRACED, site):
        return dispatch(Borrowed, array)
    trace.births[id(owner())] = owner, site
    return array


handles(Borrowed)(Borrowed)


def cannot_change_constant() -> CompileError:
    return source.error(
        "this would change a NumPy array that the kernel has not made itself",
        "pass the array as an argument, or change a .copy()",
    )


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


handles(as_alias)(as_alias)


def order_of_constant(array: np.ndarray[Any, Any]) -> Order:
    if array.flags.c_contiguous:
        return Order.CONTIGUOUS
    steps = [abs(step) for step, count in zip(array.strides, array.shape, strict=True) if count > 1]
    return Order.ROW_MAJOR if all(steps) and steps == sorted(steps)[::-1] else Order.UNKNOWN


def indexed_view(
    whole: Traced, shape: Shape, index: Sequence[Extent], *, overlaps: bool = False
) -> Traced:
    """A view that `overlaps` shows some element twice, and is read-only."""
    base, own = whole, hlo.canonical_index(whole._value, shape, index)
    if isinstance(whole, TracedView) and whole.index is not None:
        whole._require_in_scope()
        base, own = whole.whole, tuple(entry.at(own) for entry in whole.index)
    is_writable = not overlaps and (not isinstance(whole, TracedView) or whole.is_writable)
    view = TracedView(
        base,
        lambda old: hlo.view(old, shape, own),
        (lambda old, window: hlo.update(old, window, own)) if is_writable else None,
    )
    view.place, view.index = (id(whole), shape, tuple(index)), own
    view.locate = None if base.has_lead else lambda at: [_position(entry, at) for entry in own]
    view.order = Order.UNKNOWN if overlaps else order_of_window(whole, shape, index)
    return view


def _position(entry: Extent, indices: Sequence[Num]) -> Num:
    terms = [] if entry.origin() == ZERO else [variables.number(entry.origin())]
    for number in sorted(entry.axes()):
        step = entry.step(number)
        terms.append(indices[number] if step == ONE else indices[number] * variables.number(step))
    return reduce(operator.add, terms) if terms else i64(0)


def in_row_major(old: Shape, new: Shape) -> Locate:
    """For a reshape."""

    def locate(indices: Sequence[Num]) -> list[Num]:
        flat = indices[0] if indices else i64(0)
        for at, extent in zip(indices[1:], new[1:], strict=True):
            flat = flat * variables.number(extent) + at
        found = []
        for length in map(variables.number, reversed(old[1:])):
            found.append(flat % length)
            flat //= length
        return [flat, *reversed(found)][: len(old)]

    return locate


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
