"""A result in memory of our own, for libraries that cannot allocate one for us to fill."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from . import dlpack
from .context import CPU, Context, stream_handle
from .errors import DeviceError
from .view import View, row_major

_HOST_ALIGNMENT = 64
"""JAX copies host memory that has less."""


class DeviceArray:
    """A C-contiguous array that offers DLPack and, on CUDA, `__cuda_array_interface__`."""

    def __init__(self, context: Context, shape: Sequence[int], dtype: np.dtype[Any]) -> None:
        self.shape, self.dtype, self._context = tuple(shape), dtype, context
        size = math.prod(shape) * dtype.itemsize
        if context.device == CPU:
            self._memory = np.empty(size + _HOST_ALIGNMENT, np.uint8)
            self._data = -(-self._memory.ctypes.data // _HOST_ALIGNMENT) * _HOST_ALIGNMENT
        else:
            self._data = context.allocate(size, self)

    @property
    def device(self) -> str:
        return str(self._context.device)

    @property
    def stream(self) -> int:
        """It is written, and will be freed, in this stream's order."""
        return self._context.stream

    def __repr__(self) -> str:
        return f"<DeviceArray {self.dtype}{list(self.shape)} on {self.device}>"

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.device_pair(self._context.device)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if copy or (dl_device is not None and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError(f"this array can only be shared in place, on {self.device}")
        context = self._context
        view = self._view()
        if context.device != CPU and stream != dlpack.NO_ORDERING:
            consumer = stream_handle(stream or 0)
            context.hold_up(consumer)
            view = replace(view, owner=_Loan(self, context, consumer))
        return dlpack.lend(view, context.device, max_version)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        device = self._context.device
        if device.kind != "cuda":
            raise AttributeError(f"an array on {device} has no __cuda_array_interface__")
        return {
            "version": 3,
            "data": (self._data if math.prod(self.shape) else 0, False),
            "shape": self.shape,
            "strides": None,
            "typestr": self.dtype.str,
            "stream": dlpack.stream_number(device, self.stream),
        }

    def _view(self) -> View:
        strides, is_on_host = row_major(self.shape, self.dtype), self._context.device == CPU
        return View(self._data, self.shape, strides, self.dtype, is_on_host, True, self)


class _Loan:
    """When it ends, the array's stream waits for the consumer's, which may still be reading."""

    def __init__(self, array: DeviceArray, context: Context, consumer: int) -> None:
        context.when_gone(self, partial(_take_back, array, context, consumer))


def _take_back(array: DeviceArray, context: Context, consumer: int) -> None:
    """`array` is here so that it is freed only afterwards."""
    with contextlib.suppress(DeviceError):  # Nobody is left to tell; the next call will fail too.
        context.wait_for(consumer)
