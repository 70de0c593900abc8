"""Eight truths to a byte."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkiln.frontend.flow.routines import implements
from kernelkiln.frontend.numpy.additions import asarray
from kernelkiln.frontend.routines.axes import along, from_end, laid_along, require_at_least


def _lined_up(a: Any, axis: Any) -> tuple[Any, int]:
    a = asarray(a)
    a = np.ravel(a) if axis is None or not a.extents else a
    return a, from_end(axis or 0, a) if not a.has_lead else from_end(axis, a)


def _shift(place: Any, bitorder: str) -> Any:
    if bitorder not in ("big", "little"):
        raise ValueError("the order of bits must be 'little' or 'big'")
    return 7 - place if bitorder == "big" else place


@implements(np.packbits)
def packbits(a: Any, /, axis: Any = None, bitorder: str = "big") -> Any:
    a, axis = _lined_up(a, axis)
    if a.dtype.kind not in "biu":
        raise TypeError("np.packbits takes bools or integers")
    count = (a.shape[axis] + 7) // 8
    bits = np.pad(a != 0, {axis: (0, 8 * count - a.shape[axis])}).astype(np.uint8)
    planes = [bits[along(axis, slice(n, None, 8))] << _shift(n, bitorder) for n in range(8)]
    return sum(planes[1:], planes[0])


@implements(np.unpackbits)
def unpackbits(a: Any, /, axis: Any = None, count: Any = None, bitorder: str = "big") -> Any:
    a, axis = _lined_up(a, axis)
    if a.dtype != np.uint8:
        raise TypeError("np.unpackbits takes uint8")
    shifts = laid_along(axis, _shift(np.arange(8, dtype=np.uint8), bitorder))
    bits, length = (np.expand_dims(a, axis) >> shifts) & 1, 8 * a.shape[axis]
    later = a.shape[axis + 1 :] if axis < -1 else ()
    bits = bits.reshape(a.shape[:axis] + (length, *later))  # noqa: RUF005
    if count is None:
        return bits
    require_at_least(count, -length, "np.unpackbits has fewer bits than count= takes off")
    return np.pad(bits, {axis: (0, max(count - length, 0))})[along(axis, slice(count))]
