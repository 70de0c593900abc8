"""Sequences that an array stands behind: a list comprehension of run-time length, and `.flat`."""

from __future__ import annotations

from dataclasses import dataclass
from types import EllipsisType
from typing import Any, NoReturn

import numpy as np

from kernelkiln.compose.bounds import Bounds
from kernelkiln.compose.integers import Integer
from kernelkiln.frontend import source
from kernelkiln.frontend.flow.loops import MOST_TURNS
from kernelkiln.frontend.flow.sequences import Counted
from kernelkiln.frontend.flow.slots import Slot
from kernelkiln.frontend.handlers import compiling, handles
from kernelkiln.frontend.numpy import positions
from kernelkiln.frontend.numpy.aliases import in_row_major
from kernelkiln.frontend.numpy.traced import Int, Traced
from kernelkiln.frontend.refusals import unsupported
from kernelkiln.frontend.variables import scalar_of
from kernelkiln.ir.extent import ONE, product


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
        if _is_one_position(key):
            return self.array[self._indices(key)]
        return self.array.flatten()[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        if not _is_one_position(key):
            raise unsupported("assigning to several elements of `.flat`")
        self.array[self._indices(key)] = value

    def __eq__(self, other: object) -> NoReturn:
        raise unsupported("a comparison of `.flat`")

    def _indices(self, key: Any) -> tuple[Any, ...]:
        with compiling():
            at = positions.scalar_position(key, product(self.array.extents))
            own = in_row_major(self.array.extents, (ONE,))([at])
            return tuple(Int(Integer(each, Bounds(0, MOST_TURNS))) for each in own)


@handles((Traced, "flat"))
def _flat(array: Traced) -> Flat:
    array.require_rank("`.flat`")
    own: Flat = Flat(0, array.size, lambda at: own[at], is_iterator=True, array=array)
    return own


def _is_one_position(key: Any) -> bool:
    return not isinstance(key, tuple | list | slice | EllipsisType) and not np.ndim(key)
