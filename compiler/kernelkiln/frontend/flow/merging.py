"""Finds the form that suits the values of one variable on several paths."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kernelkiln.frontend import source, variables
from kernelkiln.frontend.decisions import Decision, Site
from kernelkiln.frontend.flow.absent import Maybe, Missing, Unavailable
from kernelkiln.frontend.flow.forms import (
    ByReference,
    ByValue,
    Form,
    Known,
    OneNumber,
    Optional,
    Several,
    SharedList,
    needs_copy,
)
from kernelkiln.frontend.flow.slots import Slot, is_number
from kernelkiln.frontend.handlers import the_trace
from kernelkiln.frontend.numpy.aliases import (
    Borrowed,
    TracedView,
    ViewOrCopy,
    holder_of,
    order_of_constant,
)
from kernelkiln.frontend.numpy.operands import as_constant, scalar_of
from kernelkiln.frontend.numpy.storage import Owners
from kernelkiln.frontend.numpy.traced import Order, Size, Traced
from kernelkiln.frontend.python.mixed import ScalarOrArray
from kernelkiln.frontend.refusals import describe
from kernelkiln.ir.extent import Extent
from kernelkiln.ir.types import MemRef, Tensor

_NOTHING = Known(Missing.NOTHING_YET)
_ATOMS = (bool, int, float, complex, str, bytes, range, np.generic)


class _Disagreement(Exception):
    pass


@dataclass(frozen=True)
class Merger:
    """For Python's own statements, which pass on the arrays themselves, and anything else too."""

    site: Site
    is_loop: bool = False

    def form_of(self, thing: Any) -> Form:
        """Asked where the thing is in scope."""
        if isinstance(thing, Maybe):
            return Known(thing, Optional(thing.absent, self.form_of(thing.value)))
        if isinstance(thing, tuple) or type(thing) is list:
            return Known(thing, Several(self._kind_of(thing), tuple(map(self.form_of, thing))))
        return Known(thing, OneNumber(Slot.of(thing)) if is_number(thing) else None)

    def _kind_of(self, sequence: Any) -> type:
        return SharedList if type(sequence) is list else type(sequence)

    def joined(self, first: Form, second: Form) -> Form:
        """Asked outside the paths. Where there is no such form, the variable cannot be read."""
        try:
            return self._joined(first, second)
        except _Disagreement as fault:
            return self._disagreeing(str(fault))

    def _disagreeing(self, reason: str) -> Form:
        return Known(Unavailable(reason, self.site if self.is_loop else None))

    def _joined(self, first: Form, second: Form) -> Form:
        for own in first, second:
            if isinstance(own, Known) and isinstance(own.thing, Unavailable):
                return own
        second = first if _is(second, Missing.NOTHING_YET) else second
        first = second if _is(first, Missing.NOTHING_YET) else first
        if isinstance(first, Known) and isinstance(second, Known) and self._keeps(first, second):
            return first
        first, second = (getattr(own, "general", None) or own for own in (first, second))
        for absent in Missing.UNBOUND, None:
            present = [_without(absent, own) for own in (first, second)]
            if present[0] is not first or present[1] is not second:
                return Optional(absent, self._joined(*present))
        if isinstance(first, Several) and isinstance(second, Several):
            if len(first.parts) == len(second.parts):
                return Several(first.kind, tuple(map(self._joined, first.parts, second.parts)))
        elif isinstance(first, OneNumber) and isinstance(second, OneNumber):
            if slot := self._joined_slots(first.slot, second.slot):
                return OneNumber(slot)
        elif form := self._joined_arrays(first, second):
            return form
        one, other = _spelled(first), _spelled(second)
        raise _Disagreement(f"{one} is not {'the other' if one == other else other}")

    def _keeps(self, first: Known, second: Known) -> bool:
        return _are_same(first.thing, second.thing) and _is_visible(first.thing)

    def _joined_slots(self, first: Slot, second: Slot) -> Slot | None:
        return first.joined(second, promotes=True)

    def _joined_arrays(self, first: Form, second: Form) -> Form | None:
        a, b = self._as_array(first), self._as_array(second)
        if a is None or b is None:
            return _of_scalar_and_array(a or b, second if a else first, self.site)
        if a.type.element is not b.type.element or len(a.type.shape) != len(b.type.shape):
            return None
        order = min(a.order, b.order)
        if isinstance(a, ByValue) and isinstance(b, ByValue) and a.type == b.type:
            return replace(a, order=order, may_be_scalar=a.may_be_scalar or b.may_be_scalar)
        if isinstance(a, ByValue) or isinstance(b, ByValue):
            if a.type.lead != b.type.lead:
                return None
            the_trace().decisions.restart(Decision.BY_REFERENCE, self.site)
        shape, varying = list(a.type.shape), dict(a.varying)
        for number, (own, other) in enumerate(zip(a.type.shape, b.type.shape, strict=True)):
            if number not in varying and (own != other or not variables.are_bound(own)):
                if own.lead or other.lead:
                    return None
                varying[number] = variables.new_variable()
                shape[number] = Extent.of(varying[number])
        return ByReference(
            MemRef(tuple(shape), a.type.element), order, a.owners | b.owners, varying
        )

    def _as_array(self, form: Form) -> ByValue | ByReference | None:
        if isinstance(form, ByValue | ByReference):
            return form
        if not (isinstance(form, Known) and isinstance(form.thing, Traced | np.ndarray)):
            return None
        array = form.thing
        if isinstance(array, Traced):
            type_, order = Tensor(array.extents, array.element), array.order or Order.UNKNOWN
        else:
            type_ = Tensor(tuple(map(Extent.of, array.shape)), scalar_of(as_constant(array).dtype))
            order = order_of_constant(array)
        return self._array_form(array, type_, order)

    def _array_form(self, array: Any, type_: Tensor, order: Order) -> ByValue | ByReference:
        decisions, holder = the_trace().decisions, holder_of(array)
        if decisions.has(Decision.BY_REFERENCE, self.site):
            is_fixed = isinstance(array, TracedView) and not array.is_writable
            owners = holder.owners if isinstance(holder, Traced) else Owners(is_read_only=True)
            owners |= Owners(is_read_only=is_fixed)
            if needs_copy(array) and not decisions.has(Decision.TAKEN_OVER, self.site):
                owners = Owners(is_read_only=is_fixed, snapshots=frozenset([self.site]))
            return ByReference(MemRef(type_.shape, type_.element), order, owners)
        may_change = isinstance(holder, Traced) and holder.is_in_memory and (
            holder.is_in_scope or holder.is_passed_on
        )  # fmt: skip
        # An array from further out would be copied in each turn of a loop around this branch.
        is_far = isinstance(holder, Traced) and not self.is_loop and holder.is_in_scope and (
            holder.scope.home is not the_trace().scopes[-1] and _is_window(array)
        )  # fmt: skip
        if may_change or (is_far and type_.shape) or not all(map(variables.are_bound, type_.shape)):
            decisions.restart(Decision.BY_REFERENCE, self.site)
        return ByValue(type_, order, self.site, isinstance(array, ScalarOrArray))


@dataclass(frozen=True)
class CopyingMerger(Merger):
    """For `kk.cond` and the loops of `kk`, which copy arrays, and insist on equal types."""

    between: str = ""

    def form_of(self, thing: Any) -> Form:
        if not (isinstance(thing, tuple | list | Traced | np.ndarray) or is_number(thing)):
            raise source.error(f"{thing!r} is not an array, a number or a tuple of them")
        return super().form_of(thing)

    def _kind_of(self, sequence: Any) -> type:
        return type(sequence)

    def _disagreeing(self, reason: str) -> Form:
        note = None if "array" in reason else "use .astype or np.broadcast_to"
        raise source.error(f"{self.between} disagree: {reason}", note)

    def _keeps(self, first: Known, second: Known) -> bool:
        return False

    def _joined_slots(self, first: Slot, second: Slot) -> Slot | None:
        return first.joined(second, promotes=False)

    def _joined_arrays(self, first: Form, second: Form) -> Form | None:
        a, b = self._as_array(first), self._as_array(second)
        if a and b and (a.type != b.type or not all(map(variables.are_bound, a.type.shape))):
            return None
        form = super()._joined_arrays(first, second)
        return replace(form, site=None) if isinstance(form, ByValue) else None

    def _array_form(self, array: Any, type_: Tensor, order: Order) -> ByValue:
        return ByValue(type_, Order.CONTIGUOUS, None, isinstance(array, ScalarOrArray))


def _of_scalar_and_array(array: Form | None, other: Form, site: Site) -> Form | None:
    """An array of rank 0 may stand where another path has a scalar of its type."""
    if not (isinstance(array, ByValue) and isinstance(other, OneNumber)) or array.type.shape:
        return None
    own = Slot(array.type.element, False, None)
    fits = own.joined(other.slot, promotes=False)
    return replace(array, may_be_scalar=True) if fits else None


def _is_window(array: Traced) -> bool:
    """Whether a reference can stand for it."""
    if not isinstance(array, TracedView):
        return not isinstance(array, Borrowed | ViewOrCopy)
    return array.index is not None and _is_window(array.whole) and holder_of(array) is array.whole


def _is(form: Form, thing: Any) -> bool:
    return isinstance(form, Known) and form.thing is thing


def _without(absent: Missing | None, form: Form) -> Form:
    if isinstance(form, Optional) and form.absent is absent:
        return form.inner
    return _NOTHING if _is(form, absent) else form


def _are_same(first: Any, second: Any) -> bool:
    if first is second or type(first) is not type(second):
        return first is second
    if type(first) is Size:
        return bool(first.extent == second.extent)
    return issubclass(type(first), _ATOMS) and repr(first) == repr(second)


def _is_visible(thing: Any) -> bool:
    if isinstance(thing, Size):
        return variables.are_bound(thing.extent)
    if isinstance(thing, Maybe):
        return thing.scope.home in the_trace().scopes
    if isinstance(thing, tuple | list):
        return all(map(_is_visible, thing))
    return thing.is_in_scope if isinstance(thing, Traced) else True


def _spelled(form: Form, *, briefly: bool = False) -> str:
    form = getattr(form, "general", None) or form
    if isinstance(form, Several):
        return f"({', '.join(_spelled(part, briefly=True) for part in form.parts)})"
    if briefly:
        return "array"
    if isinstance(form, OneNumber):
        return str(form.slot)
    if isinstance(form, ByValue | ByReference):
        return describe(form.type.shape, form.type.element.name)
    thing = getattr(form, "thing", None)
    if isinstance(thing, Traced):
        return describe(thing.extents, thing.element.name)
    if isinstance(thing, np.ndarray):
        return describe(tuple(map(Extent.of, thing.shape)), scalar_of(thing.dtype).name)
    kind = "function" if callable(thing) else type(thing).__name__
    return repr(thing) if isinstance(thing, str) else f"this {kind}"
