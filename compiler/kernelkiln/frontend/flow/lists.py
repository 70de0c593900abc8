"""Sequences that an array stands behind: a list comprehension of run-time length, and `.flat`."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from functools import partialmethod
from types import EllipsisType
from typing import Any, NoReturn

import numpy as np

from kernelkiln.compose.bounds import Bounds
from kernelkiln.compose.integers import Integer
from kernelkiln.dialects import hlo
from kernelkiln.frontend import source
from kernelkiln.frontend.flow.loops import MOST_TURNS
from kernelkiln.frontend.flow.sequences import Counted
from kernelkiln.frontend.flow.slots import Slot
from kernelkiln.frontend.handlers import compiling, handles
from kernelkiln.frontend.numpy import positions, views
from kernelkiln.frontend.numpy.aliases import in_row_major
from kernelkiln.frontend.numpy.traced import Int, Traced
from kernelkiln.frontend.variables import scalar_of
from kernelkiln.ir.extent import ONE, product
from kernelkiln.ir.types import BOOL, C128, F64, I64, U64


@dataclass(eq=False)
class Listed(Counted):
    """It can be read, but not changed."""

    array: Any = None
    slot: Slot | None = None
    """Of its items, if they are numbers."""

    @staticmethod
    def of(array: Any, slot: Slot | None) -> Listed:
        own: Listed = Listed(0, array.length, lambda at: own[at], array=array, slot=slot)
        return own

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return Listed.of(self.array[key], self.slot)
        if self.slot is None:  # Python's list has the arrays themselves, and not copies.
            self._refuse()
        found = self.array[key]
        with compiling():
            return self.slot.holding(scalar_of(found.value).value)

    def has(self, number: Any) -> Any:
        return np.any(self.array == number) if self.slot else self._refuse()

    @property
    def specimen(self) -> list[Any]:
        return []

    def __repr__(self) -> str:
        return "a list of run-time length"

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(list, name):
            raise AttributeError(f"a list has no attribute '{name}'")
        self._refuse()

    def _refuse(self, *_: Any) -> NoReturn:
        raise source.error(
            "a list of run-time length can only be read, and only if it holds numbers",
            "make an array of it, with np.array",
        )

    __setitem__ = __add__ = __radd__ = __mul__ = __eq__ = __hash__ = _refuse


@dataclass(eq=False)
class Flat(Counted):
    """An array's `.flat`."""

    array: Any = None

    def __getitem__(self, key: Any) -> Any:
        found = self.array[self._indices(key)]
        return found if _is_one_position(key) else found.copy()

    def __setitem__(self, key: Any, value: Any) -> None:
        place = self._indices(key)
        if not (_is_one_position(key) or _is_one_position(value)):
            values, value = value.copy() if type(value) is Flat else value, self[key]
            value.flat = values  # They are repeated or cut short, and do not broadcast.
        self.array[place] = value

    def copy(self) -> Any:
        return self.array.flatten()

    def _compare(self, comparison: Any, other: Any) -> Any:
        return comparison(self.copy(), other.copy() if type(other) is Flat else other)

    def _indices(self, key: Any) -> Any:
        """Of the array's own axes."""
        if isinstance(key, tuple) and len(key) == 1:
            (key,) = key
        if key is None or isinstance(key, tuple):
            raise source.error("`.flat` takes one index")
        shape = self.array.extents
        if len(shape) == 1:
            return key
        with compiling():
            if _is_one_position(key):
                own = in_row_major(shape, (ONE,))([positions.scalar_position(key, product(shape))])
                return tuple(Int(Integer(each, Bounds(0, MOST_TURNS))) for each in own)
            rest = Traced(hlo.positions((product(shape),)))
        rest, later = rest[key], []
        for length in self.array.shape[:0:-1]:
            rest, place = divmod(rest, length)
            later.append(place)
        return rest, *reversed(later)


for _name in "eq", "ne", "lt", "le", "gt", "ge":
    setattr(Flat, f"__{_name}__", partialmethod(Flat._compare, getattr(operator, _name)))


@handles((Traced, "flat"))
def _flat(array: Traced) -> Flat:
    if array.has_lead or not array.extents:
        array = views.reshape(array, -1)
    own: Flat = Flat(0, array.size, lambda at: own[at], is_iterator=True, array=array)
    return own


def _is_one_position(key: Any) -> bool:
    if isinstance(key, Traced):
        return not key.extents
    return not isinstance(key, tuple | list | slice | EllipsisType | Flat) and not np.ndim(key)


@handles((Traced, "tolist"))
def _tolist(array: Any) -> Any:
    if not array.require_rank("`.tolist`"):
        return array.item()
    if isinstance(array.length, int):
        return [_tolist(row) for row in array]
    if array.ndim > 1:
        raise source.error("a list of run-time length can hold only numbers", "keep the array")
    wide = {"b": BOOL, "f": F64, "c": C128}.get(array.element.kind, I64)
    wide = U64 if array.element is U64 else wide
    return Listed.of(array.astype(wide.dtype), Slot(wide, True, Bounds.of_type(wide)))
