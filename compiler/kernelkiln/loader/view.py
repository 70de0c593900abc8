"""An array of any library, as the runtime needs to know it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(slots=True)
class View:
    data: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In bytes."""
    dtype: np.dtype[Any]
    is_on_host: bool
    is_writable: bool
    owner: object
    """Keeps the memory alive."""


def of_ndarray(array: np.ndarray[Any, Any]) -> View:
    data, writable = array.ctypes.data, array.flags.writeable
    return View(data, array.shape, array.strides, array.dtype, True, writable, array)


def of_interface(array: Any) -> View:
    """Through `__cuda_array_interface__`."""
    interface = array.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise TypeError("masked device arrays are not supported")
    (data, is_read_only), shape = interface["data"], tuple(interface["shape"])
    dtype = np.dtype(interface["typestr"])
    strides = tuple(interface.get("strides") or row_major(shape, dtype))
    if len(strides) != len(shape):
        raise ValueError(f"an array has the shape {shape} but the strides {strides}")
    return View(data or 0, shape, strides, dtype, False, not is_read_only, array)


def row_major(shape: Sequence[int], dtype: np.dtype[Any]) -> tuple[int, ...]:
    strides = [dtype.itemsize]
    for extent in reversed(shape):
        strides.append(strides[-1] * extent)
    return tuple(reversed(strides[:-1]))
