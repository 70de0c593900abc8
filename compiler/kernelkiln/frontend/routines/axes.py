"""Lets a routine work along any axis of an array, also beside `...`, and check its extents."""

from __future__ import annotations

from typing import Any

from kernelkiln.abi import Status
from kernelkiln.frontend.handlers import dispatch, handles
from kernelkiln.frontend.numpy import operands
from kernelkiln.frontend.numpy.traced import extent_of


def from_end(axis: Any, a: Any) -> int:
    """The negative number of an axis of a traced array."""
    return operands.axis_number(axis, a.extents) - len(a.extents)


def along(axis: int, entry: Any) -> tuple[Any, ...]:
    """The key that has `entry` at a negative axis."""
    return ..., entry, *[slice(None)] * (-1 - axis)


def laid_along(axis: int, vector: Any) -> Any:
    """So that it broadcasts along a negative axis."""
    return vector[(..., *[None] * (-1 - axis))]


def is_vector(a: Any) -> bool:
    return len(a.extents) == 1 and not a.has_lead


def require_at_least(
    size: Any, least: Any, complaint: str, status: Status = Status.WRONG_SHAPE
) -> None:
    """A `ValueError` otherwise. Unlike after `if` and `raise`, later shapes can rely on it."""
    dispatch(require_at_least, size, least, complaint, status)


def require_same(size: Any, other: Any, complaint: str) -> None:
    require_at_least(size, other, complaint)
    require_at_least(other, size, complaint)


@handles(require_at_least)
def _require_at_least(size: Any, least: Any, complaint: str, status: Status) -> None:
    operands.require(extent_of(size) - extent_of(least), complaint, status)
