"""`{a.shape for a in arrays}`, with which libraries ask whether shapes agree."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn

from kernelkiln.frontend.flow.sequences import is_computed
from kernelkiln.frontend.numpy.traced import OpenShape, Size
from kernelkiln.frontend.refusals import unsupported


def distinct(items: list[Any]) -> Any:
    """The hook for a set comprehension. Sizes that are written differently may still be equal."""
    is_one = is_computed(items) and len(set(map(_formula, items))) == 1
    return _OneShape(items[0]) if is_one else set(items)


def _formula(item: Any) -> Any:
    if isinstance(item, tuple):
        return tuple(map(_formula, item))
    if type(item) is OpenShape:
        return item.extents
    return item.extent if type(item) is Size else item


@dataclass(eq=False)
class _OneShape:
    shape: Any
    specimen: ClassVar[set[Any]] = set()

    def __len__(self) -> int:
        return 1

    def __iter__(self) -> Iterator[Any]:
        yield self.shape

    def __eq__(self, other: object) -> NoReturn:
        raise unsupported("a comparison of a set of run-time shapes")
