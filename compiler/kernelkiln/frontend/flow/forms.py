"""How a branch or a loop of the IR passes on a Python value: as which IR values, if any."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kernelkiln.diagnostics import CompileError
from kernelkiln.dialects import arith, hlo, memref
from kernelkiln.dialects.num import Num
from kernelkiln.frontend import source, variables
from kernelkiln.frontend.decisions import Site
from kernelkiln.frontend.flow.absent import Maybe, Missing
from kernelkiln.frontend.flow.slots import Slot
from kernelkiln.frontend.handlers import the_trace
from kernelkiln.frontend.numpy.aliases import TracedView, holder_of, retrace_with
from kernelkiln.frontend.numpy.operands import as_value
from kernelkiln.frontend.numpy.storage import Owners
from kernelkiln.frontend.numpy.traced import Order, Traced
from kernelkiln.frontend.python.mixed import ScalarOrArray
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import ZERO, Extent, Shape, Variable, axis, identity
from kernelkiln.ir.types import BOOL, I64, MemRef, Scalar, Tensor, Type


class Form:
    def types(self) -> list[Type]:
        return []

    def stored(self, thing: Any) -> list[Value]:
        return self._blank() if thing is Missing.NOTHING_YET else self._stored(thing)

    def restored(self, values: Iterator[Value]) -> Any:
        raise NotImplementedError

    def _stored(self, thing: Any) -> list[Value]:
        return []

    def _blank(self) -> list[Value]:
        return [_blank(type_) for type_ in self.types()]


def _blank(type_: Type) -> Value:
    if isinstance(type_, Scalar):
        return arith.constant(0, type_)
    assert isinstance(type_, Tensor | MemRef)
    if isinstance(type_, Tensor):
        return hlo.empty(type_.shape, type_.element)
    nothing = hlo.empty(tuple(own if own.lead else ZERO for own in type_.shape), type_.element)
    return memref.view(memref.of(nothing), type_.shape, identity(nothing.shaped.shape))


@dataclass(frozen=True, eq=False)
class Known(Form):
    """One and the same thing on every path."""

    thing: Any
    general: Form | None = None
    """Of a number or a tuple, for when another path has another."""

    def restored(self, values: Iterator[Value]) -> Any:
        return self.thing


@dataclass(frozen=True)
class OneNumber(Form):
    slot: Slot

    def types(self) -> list[Type]:
        return [self.slot.element]

    def _stored(self, thing: Any) -> list[Value]:
        return [self.slot.stored(thing)]

    def restored(self, values: Iterator[Value]) -> Any:
        return self.slot.holding(next(values))


class SharedList:
    """Stands for `list` where Python passes the list itself. A copy does, while neither changes."""

    @staticmethod
    def _make(items: list[Any]) -> list[Any]:
        the_trace().copied_lists.append((items, tuple(items), source.here()))
        return items

    @staticmethod
    def require_unchanged() -> None:
        for now, before, location in the_trace().copied_lists:
            if [*map(id, now)] != [*map(id, before)]:
                complaint = "a list that this passes on is changed afterwards"
                raise CompileError(complaint, location, "make an array of it, with np.array")


@dataclass(frozen=True)
class Several(Form):
    kind: type
    parts: tuple[Form, ...]

    def types(self) -> list[Type]:
        return [type_ for part in self.parts for type_ in part.types()]

    def _stored(self, thing: Any) -> list[Value]:
        if self.kind is SharedList:
            SharedList._make(thing)
        pairs = zip(self.parts, thing, strict=True)
        return [value for part, own in pairs for value in part.stored(own)]

    def restored(self, values: Iterator[Value]) -> Any:
        return getattr(self.kind, "_make", self.kind)([p.restored(values) for p in self.parts])


@dataclass(frozen=True)
class Optional(Form):
    """A flag, and then the value."""

    absent: Missing | None
    inner: Form

    def types(self) -> list[Type]:
        return [BOOL, *self.inner.types()]

    def _stored(self, thing: Any) -> list[Value]:
        if isinstance(thing, Maybe) and thing.absent is self.absent:
            return [thing.is_present.value, *self.inner.stored(thing.value)]
        if thing is self.absent:
            return self._blank()
        return [arith.constant(True, BOOL), *self.inner.stored(thing)]

    def restored(self, values: Iterator[Value]) -> Any:
        return Maybe(Num(next(values)), self.inner.restored(values), self.absent)


@dataclass(frozen=True)
class ByValue(Form):
    """An array's elements, as a tensor."""

    type: Tensor
    order: Order
    site: Site | None
    """Where Python passes the array itself, if it does. See `Storage.copied_at`."""
    may_be_scalar: bool = False

    def types(self) -> list[Type]:
        return [self.type]

    def _stored(self, thing: Any) -> list[Value]:
        if self.site:
            retrace_with(thing)
        if self.site and isinstance(thing, Traced):
            holder_of(thing).copied_at |= {self.site}
            thing.meets_others = True
        return [as_value(thing, self.type.element)]

    def restored(self, values: Iterator[Value]) -> Any:
        if self.may_be_scalar:
            return ScalarOrArray(next(values))
        array = Traced(next(values)).as_array()
        array.order, array.copied_at = self.order, frozenset([self.site] if self.site else [])
        array.meets_others = bool(self.site)
        return array


@dataclass(frozen=True)
class ByReference(Form):
    """The extents that differ between paths, and then the array itself."""

    type: MemRef
    order: Order
    owners: Owners
    varying: dict[int, Variable] = field(default_factory=dict)
    """By axis."""

    def types(self) -> list[Type]:
        return [*[I64] * len(self.varying), self.type]

    def _stored(self, thing: Any) -> list[Value]:
        place, index = _place_of(thing, self.owners.snapshots)
        own = thing.extents if isinstance(thing, Traced) else tuple(map(Extent.of, thing.shape))
        extents = [variables.number(own[number]).value for number in self.varying]
        return [*extents, memref.view(place, self.type.shape, index)]

    def restored(self, values: Iterator[Value]) -> Any:
        for variable in self.varying.values():
            variables.bind(variable, next(values))
        array = Traced(next(values)).as_array()
        array.order, array.owners, array.is_passed_on = self.order, self.owners, True
        array.meets_others = True
        return array


def needs_copy(array: Any) -> bool:
    """Whether it is a view that no reference can stand for, such as a reshape."""
    return isinstance(array, TracedView) and (
        array.index is None or isinstance(array.whole, TracedView)
    )


def _place_of(array: Any, snapshots: frozenset[Site]) -> tuple[Value, Shape]:
    if not isinstance(array, Traced):
        retrace_with(array)
        return memref.of(as_value(array)), tuple(map(axis, range(np.ndim(array))))
    array.meets_others = True
    if not isinstance(array, TracedView):
        return array.in_memory(), identity(array.extents)
    if array.index is not None and not needs_copy(array):
        return array.whole.in_memory(), array.index
    holder = holder_of(array)
    if snapshots and not holder.is_in_memory:
        holder.owners |= Owners(snapshots=snapshots)
        return memref.of(array.value), identity(array.extents)
    if holder.owners.arguments or holder.is_in_memory:
        raise source.error(
            "a branch or a loop cannot pass on this view of an array that may change",
            "take a .copy() of the reshaped array, or reshape it afterwards",
        )
    place = memref.of(array.value)
    holder.overwrite(None)
    return place, identity(array.extents)
