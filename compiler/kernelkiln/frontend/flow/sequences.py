"""What a loop can run over without knowing its items at build time."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np

from kernelkiln.compose.bounds import Bounds
from kernelkiln.compose.control import raise_if
from kernelkiln.compose.integers import Integer
from kernelkiln.dialects.num import Num
from kernelkiln.frontend import source, variables
from kernelkiln.frontend.flow import conditions
from kernelkiln.frontend.flow.conditions import as_scalar, truth
from kernelkiln.frontend.flow.loops import MOST_TURNS
from kernelkiln.frontend.handlers import compiling, dispatch, refuse_escape
from kernelkiln.frontend.numpy import positions
from kernelkiln.frontend.numpy.aliases import as_alias
from kernelkiln.frontend.numpy.traced import (
    PYTHON_OPERATOR,
    Int,
    Number,
    OpenShape,
    Traced,
    extent_of,
    is_weak,
)
from kernelkiln.frontend.python.numbers import bounds_of, integer_of
from kernelkiln.ir.extent import Extent
from kernelkiln.ir.types import I64

_NOT_IN_A_CONTAINER = (
    "its length is known only then: loop over it with `for` or a comprehension, or pass it to "
    "sum, min, max, any, all or np.array"
)
_INDEX_THEM = "give it ranges, and index the arrays in the loop"


@dataclass(eq=False)
class Counted:
    """The items at the positions from `begin` up to `end`, which may be run-time integers."""

    begin: Any
    end: Any
    item: Callable[[Any], Any]
    is_iterator: bool = False
    marks: tuple[str, ...] | None = None
    """Attributes for its loop. With any tuple, that is never unrolled. See `routines.py`."""
    _rest: Iterator[Any] | None = field(default=None, init=False)

    @property
    def length(self) -> Any:
        return greatest(self.end if _is_zero(self.begin) else self.end - self.begin, 0)

    @property
    def is_fixed(self) -> bool:
        return type(self.begin) is type(self.end) is int and self.marks is None

    def at(self, offset: Any) -> Any:
        return self.item(offset if _is_zero(self.begin) else self.begin + offset)

    def __iter__(self) -> Iterator[Any]:
        return self if self.is_iterator else self._items()

    def __next__(self) -> Any:
        self._rest = self._rest or self._items()
        return next(self._rest)

    def _items(self) -> Iterator[Any]:
        if not self.is_fixed:
            refuse_escape("this use of a sequence", _NOT_IN_A_CONTAINER)
        return map(self.item, range(self.begin, self.end))

    def spend(self) -> None:
        """Once a loop of the IR has run over it."""
        if self.is_iterator:
            self._rest = map(_refuse_again, [self])


def _refuse_again(_: Any) -> NoReturn:
    raise source.error("a loop of the kernel has already used this iterator", "make it again")


@dataclass(eq=False)
class Range(Counted):
    start: Any = 0
    stop: Any = 0
    step: Any = 1
    specimen = range(0)

    def has(self, number: Any) -> Any:
        return conditions.is_in_range(number, self.start, self.step, self.length)

    def __eq__(self, other: object) -> NoReturn:
        refuse_escape("this comparison of ranges", "compare their bounds")


@dataclass(eq=False)
class Generated:
    """A generator expression, or one of its inner loops."""

    items: Any
    turn: Callable[[Any], list[tuple[Callable[[], Any], ...]]]
    """Of an item: its tests, and then what gives the element."""
    native: Iterator[Any] | None = None
    is_started: bool = False

    def __iter__(self) -> Iterator[Any]:
        return self

    def spend(self, *, is_whole: bool) -> None:
        """As a loop starts on it, which may leave some items behind."""
        self.is_started, self.native = True, map(_refuse_again, [] if is_whole else [self])

    def __next__(self) -> Any:
        self.is_started = True
        if self.native is None:
            refuse_escape("this use of a comprehension", _NOT_IN_A_CONTAINER)
        return next(self.native)


class InnerClause(Generated):
    pass


def generated(items: Any, turn: Any, as_written: Callable[[Any], Any]) -> Any:
    """The hook for a generator expression, and for a list comprehension."""
    if (own := counted(items)) and not own.is_fixed:
        return Generated(items, turn)
    native = as_written(items)
    return native if isinstance(native, list) else Generated(items, turn, native)


def counted(items: Any) -> Counted | None:
    if isinstance(items, Counted):
        return None if items._rest else items
    if isinstance(items, range):
        if items.step == 1:
            return Counted(items.start, items.stop, lambda at: at)
        count = (items[-1] - items.start) // items.step + 1 if items else 0
        return Counted(0, count, lambda at: items.start + at * items.step)
    if isinstance(items, Traced):
        return Counted(0, items.length, items.__getitem__)
    if type(items) is np.ndarray and items.ndim and items.dtype.kind in "biufc":
        return Counted(0, len(items), lambda at: item_of(items, at))
    return None


def item_of(table: Any, key: Any) -> Any:
    """Of an array, a tuple or a list that is known at build time."""
    if not any(map(is_computed, key if isinstance(key, tuple) else [key])):
        return table[key]
    if isinstance(table, np.ndarray):
        return dispatch(as_alias, table)[key]
    if isinstance(key, slice | tuple) or not len(table):
        refuse_escape("this part of a list or a tuple", "make an array of it, with np.array")
    with compiling():
        at = positions.scalar_position(key, Extent.of(len(table)))
        index = Int(Integer(at, Bounds(0, len(table) - 1)))
    kinds = {type(own) for own in table}
    if len(kinds) > 1 or not isinstance(table[0], int | float | complex | np.generic):
        return _picked(table, index, 0, len(table))
    found = item_of(np.array(table), index)
    if not is_weak(table[0]):
        return found
    with compiling():
        known = None if kinds == {complex} else Bounds.around(*(own for own in table if own == own))
        if kinds == {int}:
            return Int(Integer.of_tensor(variables.scalar_of(found.value).value, known))
        return Number(found.value, known)


def value_of(table: dict[Any, Any], key: Any) -> Any:
    """Of a dict that is known at build time."""
    if not (isinstance(key, Traced) and table and all(type(own) in (int, bool) for own in table)):
        return table[key]
    matches = np.array(list(table)) == key
    fail_when(~matches.any(), KeyError, f"a dict has no such key{source.at_line()}")
    return item_of(list(table.values()), matches.argmax())


def _picked(table: Any, index: Any, low: int, high: int) -> Any:
    if (middle := (low + high) // 2) == low:
        return table[low]
    return conditions.choose(
        truth(index < middle),
        lambda: _picked(table, index, low, middle),
        lambda: _picked(table, index, middle, high),
    )


def is_computed(thing: Any) -> bool:
    """Whether it is, or directly holds, what is known only when the kernel runs."""
    if isinstance(thing, slice):
        return any(map(is_computed, (thing.start, thing.stop, thing.step)))
    if isinstance(thing, tuple | list):
        return any(map(is_computed, thing))
    return isinstance(thing, Traced | OpenShape)


def range_(*bounds: Any) -> Any:
    if not is_computed(bounds):
        return range(*bounds)
    range(*[1] * len(bounds))  # It may have too many.
    start, stop, step = map(_as_int, [0, *bounds, 1] if len(bounds) == 1 else [*bounds, 1][:3])
    if type(step) is int and step == 1:
        result = Range(start, stop, lambda at: at)
    else:
        fail_when(step == 0, ValueError, "range() arg 3 must not be zero")
        count = _count(stop - start, step)
        result = Range(0, count, lambda at: _between(start, stop, step, start + at * step))
    result.start, result.stop, result.step = start, stop, step
    return result


def _count(distance: Any, step: Any) -> Any:
    if type(step) is int and step < 0:
        distance, step = -distance, -step
    if type(step) is int:
        return distance if step == 1 else (distance + (step - 1)) // step
    return -(-distance // step)


def _between(start: Any, stop: Any, step: Any, number: Any) -> Any:
    """A range's item, with all that is known of it. It cannot have overflowed."""
    if not isinstance(number, Int):
        return number
    with compiling():
        known = bounds_of(step)
        if 0 in known:
            own = bounds_of(start) | bounds_of(stop)
        else:
            low, high = (start, stop - 1) if known.low > 0 else (stop + 1, start)
            own = Bounds(bounds_of(low).low, max(bounds_of(high).high, bounds_of(low).low))
        item = Int(Integer(number.integer.wrapped, own.clipped(I64)))
        if 0 not in known:
            at = extent_of(item)
            variables.assume(at - extent_of(low))
            variables.assume(extent_of(high) - at)
        return item


def _as_int(number: Any) -> Any:
    if not isinstance(number, Traced):
        return operator.index(number)
    with compiling():
        extent_of(number)  # It must be an integer, and fit 64 bits.
        if isinstance(number, Int) and not number.integer.estimate:
            return number
        scalar: Num = variables.scalar_of(number.value).to(I64)
        return Int(Integer(scalar, integer_of(number).bounds.clipped(I64)))


def _is_zero(number: Any) -> bool:
    return type(number) is int and number == 0


def least(a: Any, b: Any) -> Any:
    """Of two Python integers."""
    return dispatch(PYTHON_OPERATOR, np.minimum, a, b) if is_computed([a, b]) else min(a, b)


def greatest(a: Any, b: Any) -> Any:
    return dispatch(PYTHON_OPERATOR, np.maximum, a, b) if is_computed([a, b]) else max(a, b)


def fail_when(is_bad: Any, kind: type[Exception], message: str) -> None:
    if not isinstance(condition := truth(is_bad), Number):
        if condition:
            raise kind(message)
        return
    with compiling():
        raise_if(as_scalar(condition), kind, [message])


def len_(items: Any) -> Any:
    is_ours = isinstance(items, Traced | Range) or hasattr(type(items), "length")
    return items.length if is_ours and not getattr(items, "is_iterator", False) else len(items)


def enumerate_(iterable: Any, start: Any = 0) -> Any:
    if (items := counted(iterable)) is None:
        if not isinstance(start, Traced):
            return enumerate(iterable, start)
        return ((operator.add(start, number), item) for number, item in enumerate(iterable))
    first = _as_int(start)
    count = items.end if _is_zero(items.begin) else items.end - items.begin
    return Counted(0, count, lambda at: (at if _is_zero(first) else first + at, items.at(at)), True)


def zip_(*iterables: Any, strict: bool = False) -> Any:
    each = list(map(counted, iterables))
    has_others = any(own is None for own in each)
    if not each or (has_others and all(own is None or own.is_fixed for own in each)):
        return zip(*iterables, strict=strict)
    parts = [own or _listed(given) for own, given in zip(each, iterables, strict=True)]
    count = parts[0].length
    for part in parts[1:]:
        if strict:
            fail_when(part.length != count, ValueError, "the arguments of zip() differ in length")
        count = least(count, part.length)
    return Counted(0, count, lambda at: tuple(part.at(at) for part in parts), True)


def _listed(items: Any) -> Counted:
    if not isinstance(items, tuple | list):
        refuse_escape("zipping this with a sequence of run-time length", "make an array of it")
    return Counted(0, len(items), lambda at: item_of(items, at))


def reversed_(sequence: Any) -> Any:
    if isinstance(sequence, range):
        return replace(counted(sequence[::-1]), is_iterator=True)  # type: ignore[type-var]
    if (items := counted(sequence)) is None or items.is_iterator:
        return reversed(sequence)
    count = items.end - items.begin

    def item(at: Any) -> Any:
        return items.item(_between(items.end - 1, items.begin - 1, -1, items.end - 1 - at))

    return Counted(0, count, item, True, items.marks)


def count_(start: Any = 0, step: Any = 1) -> Any:
    if not all(isinstance(own, int | Int) for own in (start, step)):
        return itertools.count(start, step)
    return Counted(0, MOST_TURNS, lambda at: start + at * step, True)


def product_(*iterables: Any, repeat: int = 1) -> Any:
    if all(not own or own.is_fixed for own in map(counted, iterables)):
        return itertools.product(*iterables, repeat=repeat)
    _require_ranges("this product", iterables, _INDEX_THEM)
    return _nest([*iterables] * repeat, (), lambda point: point, Generated)


def combinations_(iterable: Any, r: int) -> Any:
    if not (items := counted(iterable)) or items.is_fixed or not r:
        return itertools.combinations(iterable, r)
    _require_ranges("this use of combinations", [iterable], _INDEX_THEM)

    def after(first: Any, outer: tuple[Any, ...], kind: type[Generated]) -> Any:
        if len(outer) == r:
            return outer
        return kind(
            range_(first, items.length),
            lambda at: [(lambda: after(at + 1, (*outer, items.at(at)), InnerClause),)],
        )

    return after(0, (), Generated)


def _require_ranges(what: str, iterables: Iterable[Any], advice: str) -> None:
    """Python reads each ahead of the loop, which only a range is sure not to notice."""
    if any(isinstance(own, Traced | Iterator) and not isinstance(own, Range) for own in iterables):
        refuse_escape(what, advice)


def _nest(
    axes: list[Any], outer: tuple[Any, ...], finish: Callable[[Any], Any], kind: type[Generated]
) -> Any:
    if not axes:
        return finish(outer)
    return kind(axes[0], lambda at: [(lambda: _nest(axes[1:], (*outer, at), finish, InnerClause),)])


def ndindex_(*shape: Any) -> Any:
    extents = shape[0] if len(shape) == 1 and isinstance(shape[0], tuple) else shape
    return product_(*map(range_, extents)) if is_computed(extents) else np.ndindex(*shape)


def ndenumerate_(array: Any) -> Any:
    if not (isinstance(array, Traced) and array.extents):
        return np.ndenumerate(array)
    axes = list(map(range_, array.shape))
    return _nest(axes, (), lambda point: (point, array[point]), Generated)
