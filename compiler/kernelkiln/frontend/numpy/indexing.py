"""Reading and writing by index: integers, slices, and arrays of integers. See also `masks`."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from kernelkiln.abi import Status
from kernelkiln.compose import control, movement, scattering
from kernelkiln.compose.index_bounds import are_in_range
from kernelkiln.dialects import hlo
from kernelkiln.dialects.arith import cast
from kernelkiln.dialects.num import Num, larger, select
from kernelkiln.dialects.shape import extent_value
from kernelkiln.frontend import source, variables
from kernelkiln.frontend.handlers import handles, is_nested
from kernelkiln.frontend.numpy import positions
from kernelkiln.frontend.numpy.aliases import (
    TracedView,
    as_changeable,
    holder_of,
    indexed_view,
    order_of_window,
)
from kernelkiln.frontend.numpy.operands import (
    as_constant,
    as_shape,
    as_traced,
    as_value,
    axis_number,
    broadcast_shapes,
    broadcast_to,
    gathered,
    promotion_class,
    require,
)
from kernelkiln.frontend.numpy.reducing.reductions import combiner, formula_of
from kernelkiln.frontend.numpy.traced import Int, Order, Traced, is_weak
from kernelkiln.frontend.numpy.ufuncs import loop_types, require_whole_powers, store_result
from kernelkiln.frontend.numpy.views import flattened
from kernelkiln.frontend.refusals import describe, needs_rank
from kernelkiln.ir.core import Value
from kernelkiln.ir.extent import (
    ONE,
    ZERO,
    Extent,
    Shape,
    axis,
    call,
    product,
    static_count,
    without_units,
)
from kernelkiln.ir.types import I64, U64, Scalar

_EVERYTHING = slice(None)
_FEW_INDICES = 64
"""The reductions that check so few may be written out, and then no longer show what they check."""


@dataclass
class _Selection:
    """The elements that a key picks. `offsets` are added to `index`, by the array's axis."""

    shape: Shape
    index: list[Extent]
    offsets: dict[int, Num]
    numbers: tuple[tuple[int, Value], ...] | None
    """What the offsets come from, if NumPy would see plain integers there and give a view."""
    first: int
    """Where the axes of the index arrays begin in `shape`."""

    def place(self, array: Traced) -> tuple[object, ...]:
        return id(array), self.shape, tuple(self.index), *(self.numbers or ())

    def valid(self, array: Traced) -> Num:
        """The error is reported on the side, so the access itself must still be guarded."""
        tests = (movement.is_within(at, array.extents[n]) for n, at in self.offsets.items())
        return reduce(operator.and_, tests)


@handles(operator.getitem)
def getitem(array: Traced, key: Any) -> Traced:
    if (indices := _one_element(array, key)) is not None:
        return Traced(hlo.splat(array.read_element(indices).value, ()))
    picked = _select(array, key)
    view = (
        _gathered_view(array, picked)
        if picked.offsets
        else indexed_view(array, picked.shape, picked.index)
    )
    has_ellipsis = any(entry is ... for entry in (key if isinstance(key, tuple) else [key]))
    is_view = picked.numbers is not None and (picked.shape or has_ellipsis)
    if is_view:
        return view.as_array()
    copy = Traced(view.value)
    if picked.first:  # NumPy gathers along the first axes, and transposes that.
        copy.order = Order.UNKNOWN
    return copy


def _gathered_view(array: Traced, picked: _Selection) -> Traced:
    valid = picked.valid(array)
    view = TracedView(
        array,
        lambda whole: movement.gather(whole, picked.shape, picked.index, picked.offsets, valid),
        lambda old, window: _scattered(Traced(old), picked, window, lambda old, given: given),
    )
    view.place, view.order = picked.place(array), order_of_window(array, picked.shape, picked.index)
    return view


@handles(operator.setitem)
def setitem(array: Traced, key: Any, new: Any) -> None:
    new = gathered(new, array.element)
    is_number = not (new.extents if isinstance(new, Traced) else np.ndim(new))
    if is_number and (indices := _one_element(array, key)) is not None:
        require_to_fit(new, array.element, is_basic=True)
        return array.write_element(variables.scalar_of(as_value(new, array.element)), indices)
    picked = _select(array, key)
    # After `y[a:b] += x`, Python assigns the view that has just been changed to itself.
    is_own_view = isinstance(new, TracedView) and new.place == picked.place(array)
    if is_own_view and picked.numbers is not None:
        return None
    require_to_fit(new, array.element, is_basic=picked.numbers is not None)
    value = as_value(new, array.element)
    if picked.offsets:
        return array.overwrite(_scattered(array, picked, value, lambda old, given: given))
    array._require_array()
    window = indexed_view(array, picked.shape, picked.index).as_array()
    return window.overwrite(fitted(value, picked.shape))


def _is_on_host(array: Traced) -> bool:
    """Whether an integer that indexes it is fetched. Elsewhere a GPU is spared the wait."""
    return is_nested() or array.is_in_memory


def _one_element(array: Traced, key: Any) -> list[Num] | None:
    """Its indices, if the key picks one element, and that is to be touched as a scalar."""
    entries = key if isinstance(key, tuple) else (key,)
    if len(entries) != len(array.extents) or array.has_lead or not array.is_array:
        return None
    if not (_is_on_host(array) and all(map(_is_integer, entries))):
        return None
    return list(map(positions.scalar_position, entries, array.extents))


def _is_integer(entry: Any) -> bool:
    if isinstance(entry, Traced):
        return not entry.is_array and entry.element.kind in "iu"
    return isinstance(entry, int | np.integer) and not isinstance(entry, bool)


@handles(setattr)
def set_flat(array: Traced, new: Any) -> None:
    """`array.flat = new`, which repeats the new elements as often as it takes."""
    if holder_of(new) is holder_of(array) and new.extents:
        raise source.error(
            "NumPy would read elements that it has just assigned", "assign a .copy()"
        )
    values = Traced(as_value(new, array.element))
    if values.extents not in ((), array.extents):
        flat, shape = flattened(values), array.extents
        length = movement.filled(shape, flat.extents[0])
        at = Num(hlo.positions(shape)) % larger(length, 1)
        picked = Num(movement.gather(flat.value, shape, [ZERO], {0: at}, length > 0))
        values = Traced(select(length > 0, picked, Num(array.value)).value)
    setitem(array, ..., values)


@handles((np.ufunc, "at"))
def at(ufunc: np.ufunc, given: Any, key: Any, operand: Any = None) -> None:
    array = as_changeable(given)
    if ufunc.signature or ufunc.nout > 1 or (operand is None) != (ufunc.nin == 1):
        raise source.error(f"np.{ufunc.__name__}.at cannot take these operands")
    operands = [operand] * (ufunc.nin - 1)
    picked, elements = _select(array, key), loop_types(ufunc, array, *operands)
    if not picked.offsets:
        result = ufunc(getitem(array, key), *operands)
        return setitem(array, key, Traced(as_value(result, array.element)).as_array())
    if ufunc is np.power:
        require_whole_powers(operand, elements[0], picked.shape)
    if ufunc.nin == 2 and elements[0] is elements[1]:
        formula = combiner(ufunc, elements[0])
    else:
        formula = formula_of(ufunc, elements)

    def combine(old: Value, given: Value) -> Value:
        return cast(formula([cast(old, elements[0])], [given])[0], array.element)

    terms = as_value(False if operand is None else operand, elements[-1])
    return array.overwrite(_scattered(array, picked, terms, combine))


@handles(np.take)
def take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: str = "raise") -> Traced:
    table = flattened(as_traced(a)) if axis is None else as_traced(a)
    along = axis_number(0 if axis is None else axis, table.extents)
    length: Any = table.shape[along - len(table.extents)]
    if np.dtype(promotion_class(indices)).kind not in "biu" and np.size(indices):
        raise source.error("the indices of np.take must be integers", "use .astype(int)")
    if out is not None and not np.can_cast(out.dtype, table.dtype):
        raise source.error(f"np.take cannot store {table.dtype} in an array of {out.dtype}")
    if mode == "clip":
        indices = np.maximum(np.minimum(Traced(as_value(indices, I64)), length - 1), 0)
    elif mode == "wrap":
        indices = np.remainder(Traced(as_value(indices, I64)), length)
    elif mode != "raise":
        raise source.error(f"np.take has no mode {mode!r}", "use raise, wrap or clip")
    return store_result(Traced(_taken(table, indices, along).value), out)


def _taken(table: Traced, indices: Any, along: int) -> Traced:
    """NumPy checks the indices for each position before the axis, so perhaps never."""
    before, after = table.extents[:along], [_EVERYTHING] * (len(table.extents) - along - 1)
    length = table.extents[along].static or 0
    is_in_range = isinstance(indices, int) and -length <= indices < length
    if is_in_range or all(count.static for count in before):
        return getitem(table, (..., indices, *after))
    if not _shape_of(indices):
        return getitem(_taken(table, np.reshape(indices, 1), along), (..., 0, *after))
    return _gathered_view(table, _select(table, (..., indices, *after), repeats=before))


@handles(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Traced:
    table = flattened(as_traced(arr)) if axis is None else as_traced(arr)
    along, own = axis_number(0 if axis is None else axis, table.extents), table.extents
    theirs = _shape_of(indices)
    if len(theirs) != len(own):
        raise source.error(f"indices of shape {describe(theirs)} do not fit {describe(own)}")
    shape = broadcast_shapes((*own[:along], ONE, *own[along + 1 :]), theirs)
    offsets = Num(hlo.broadcast(_checked(indices, own[along], shape).value, shape))
    return Traced(
        movement.take_along(table.value, offsets, along, movement.is_within(offsets, own[along]))
    )


def require_to_fit(new: Any, element: Scalar, is_basic: bool) -> None:
    """NumPy casts an array, but puts some scalars into integers by way of a Python int."""
    if not isinstance(new, Traced) or new.is_array or element.kind not in "iu":
        return
    goes_by_int = is_weak(new) or (is_basic and element.kind == "i")
    if not goes_by_int or isinstance(new, Int) or np.can_cast(new.dtype, element.dtype):
        return
    if new.element.kind == "c":
        raise source.error(f"cannot store a complex number in {element.name}", "take .real")
    number: Any = Traced(new.value)
    if new.element.kind == "f":
        number = np.trunc(number.astype(np.float64))
        control.fail_if(Num(np.isnan(number).value), Status.BAD_VALUE, "NaN is no integer")
    room = np.iinfo(element.dtype)
    is_beyond = (number < room.min) | (number >= room.max + 1)
    control.fail_if(
        Num(is_beyond.value), Status.OVERFLOW, f"a value does not fit in {element.name}"
    )


def _scattered(
    array: Traced, picked: _Selection, new: Value, combine: Callable[[Value, Value], Value]
) -> Value:
    if picked.shape and picked.shape[0].lead and not array.has_lead:
        raise needs_rank("writing through an array of indices")
    (changed,) = scattering.scatter(
        [array.value],
        [fitted(new, picked.shape)],
        picked.index,
        picked.offsets,
        picked.valid(array),
        lambda old, given: [combine(*old, *given)],
    )
    return changed


def fitted(new: Value, shape: Shape) -> Value:
    """An assignment may also drop leading axes of extent 1."""
    own = new.shaped.shape
    extra = len(own) - len(shape)
    if extra > 0 and all(extent == ONE for extent in own[:extra]):
        new = movement.reshape(new, own[extra:])
    return broadcast_to(new, shape)


def _select(array: Traced, key: Any, repeats: Shape = ()) -> _Selection:
    """Index arrays go unchecked if any of the `repeats` is 0."""
    given = [_entry(entry) for entry in (key if isinstance(key, tuple) else [key])]
    entries = _one_entry_for_each_axis(array, given)
    along = [entry for entry in entries if entry is not None]

    def is_gathered(entry: Any) -> bool:
        if isinstance(entry, Traced) and _is_integer(entry):
            is_at_hand = isinstance(entry, Int) or isinstance(entry.value.op, hlo.Splat)
            return not (is_at_hand or _is_on_host(array))
        return isinstance(entry, np.ndarray | Traced)

    gathering = {number: entry for number, entry in enumerate(along) if is_gathered(entry)}
    together = reduce(broadcast_shapes, [*map(_shape_of, gathering.values())] or [()])
    checked = (*repeats, *together)
    arrays = {n: _checked(entry, array.extents[n], checked) for n, entry in gathering.items()}
    # NumPy puts the axes of the index arrays in their place, or first if anything parts them.
    picking = [place for place, entry in enumerate(given) if _picks(entry)]
    are_parted = bool(picking) and picking[-1] - picking[0] >= len(picking)
    start = 0 if are_parted else next((n for n, e in enumerate(entries) if _picks(e)), 0)

    extents, first = iter(array.extents), 0
    shape: list[Extent] = []
    index: list[Extent] = []
    for place, entry in enumerate(entries):
        if place == start:
            first = len(shape)
            shape += together
        if entry is None:
            shape.append(ONE)
        elif isinstance(entry, slice):
            origin, step, length = positions.window(entry, next(extents))
            index.append(origin + axis(len(shape)) * step)
            shape.append(length)
        else:
            extent = next(extents)
            index.append(ZERO if is_gathered(entry) else positions.position(entry, extent))
    if any(extent.lead for extent in shape[1:]):
        raise needs_rank("the place of these indices' axes")
    own_axes = [axis(first + number) for number in range(len(together))]
    offsets = {
        number: Num(hlo.view(hlo.broadcast(at.value, together), tuple(shape), own_axes))
        for number, at in arrays.items()
    }
    are_numbers = all(_is_number(along[number]) for number in arrays)
    numbers = tuple((number, along[number].value) for number in arrays) if are_numbers else None
    return _Selection(tuple(shape), index, offsets, numbers, first)


def _entry(entry: Any) -> Any:
    """A list becomes an array."""
    if entry is None or entry is ... or isinstance(entry, slice | Traced):
        return entry
    if isinstance(entry, tuple | list) and any(isinstance(part, Traced) for part in entry):
        return np.stack([as_traced(part) for part in entry])
    array = as_constant(entry)
    if array.size and array.dtype.kind not in "iu":
        raise source.error(f"an index cannot have the type {array.dtype}")
    return array if array.ndim else int(array)


def _is_number(entry: Any) -> bool:
    """Such as a loop's counter. A 0-d array is not one."""
    return isinstance(entry, Traced) and not entry.is_array


def _picks(entry: Any) -> bool:
    return not (entry is None or entry is ... or isinstance(entry, slice))


def _shape_of(indices: Any) -> Shape:
    return indices.extents if isinstance(indices, Traced) else as_shape(np.shape(indices))


def _checked(indices: Any, extent: Extent, together: Shape) -> Num:
    """As i64, counted from the start. One that is out of range fails the call.

    NumPy first broadcasts the index arrays `together`, which may leave none to check.
    """
    complaint, own = positions.out_of_range(extent), _shape_of(indices)
    has_any = product(call("min", count, ONE) for count in together) if own else ONE
    if not isinstance(indices, Traced):
        known = as_constant(indices)
        if known.size:
            needed = min(max(int(known.max()) + 1, -int(known.min())), positions.BEYOND_ANY_AXIS)
            require(extent - has_any * needed, complaint, Status.BAD_INDEX)
        return _counted_from_start(Num(as_value(known.astype(np.int64))), extent)
    if indices.element.kind not in "iu":
        raise source.error(f"an index cannot have the type {indices.dtype}", "use .astype(int)")
    value = indices.value
    offsets = Num(cast(value, I64))
    offsets = _counted_from_start(offsets, extent) if value.element.kind == "i" else offsets
    if isinstance(value.op, hlo.Splat):
        # The host has this index, such as a loop's counter, and need not wait for the device.
        known_index, length = control.on_host(value), Num(extent_value(extent))
        lowest = -length if value.element.kind == "i" else 0
        is_bad = (known_index < lowest) | (known_index >= length)
        if has_any != ONE:
            is_bad &= Num(extent_value(has_any)) > 0
        control.fail_if(is_bad, Status.BAD_INDEX, complaint)
    elif are_in_range(value, extent):
        require(extent - has_any, complaint, Status.BAD_INDEX)
    else:
        is_bad = _any_is_outside(value, extent)
        if any(count not in own and not count.static for count in together) and own:
            is_bad &= movement.filled((), has_any) > 0
        count = static_count(without_units(value.shaped.shape))
        hints = {"indexes": extent} if count is None or count > _FEW_INDICES else {}
        hlo.Check.build([is_bad.to(I64).value], status="BAD_INDEX", message=complaint, **hints)
    return offsets


def _any_is_outside(indices: Value, extent: Extent) -> Num:
    """By their extremes, which are found in the indices' own type, and so in narrow lanes."""
    limits, every_axis = np.iinfo(indices.element.dtype), range(len(indices.shaped.shape))
    least = Num(hlo.reduce_by("math.minimum", indices, every_axis, limits.max))
    greatest = Num(hlo.reduce_by("math.maximum", indices, every_axis, limits.min))
    length, exist = movement.filled((), extent), least <= greatest
    if indices.element.kind == "u":
        return exist & (greatest.to(U64) >= length.to(U64))
    return exist & ((least.to(I64) < -length) | (greatest.to(I64) >= length))


def _counted_from_start(indices: Num, extent: Extent) -> Num:
    return select(
        indices < 0, indices + movement.filled(indices.value.shaped.shape, extent), indices
    )


def _one_entry_for_each_axis(array: Traced, entries: list[Any]) -> list[Any]:
    gaps = [place for place, entry in enumerate(entries) if entry is ...]
    spare = len(array.extents) - sum(entry is not None and entry is not ... for entry in entries)
    if array.has_lead and entries and (gaps != [0] or spare < 1):
        raise needs_rank("this index")
    if spare < 0 or len(gaps) > 1:
        raise source.error(f"too many indices for the shape {describe(array.extents)}")
    gap = gaps[0] if gaps else len(entries)
    return entries[:gap] + [slice(None)] * spare + entries[gap + 1 :]
