"""A result in memory of our own, for libraries that cannot allocate one for us to fill."""

from __future__ import annotations

import math
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import dlpack
from .context import CPU, Context, stream_handle
from .device_memory import DeviceMemory
from .view import View, row_major

_HOST_ALIGNMENT = 64
"""JAX copies host memory that has less."""


class DeviceArray:
    """A C-contiguous array that offers DLPack and, on CUDA, `__cuda_array_interface__`."""

    def __init__(self, context: Context, shape: Sequence[int], dtype: np.dtype[Any]) -> None:
        self.shape, self.dtype, self._context = tuple(shape), dtype, context
        size = math.prod(shape) * dtype.itemsize
        if context.device == CPU:
            self._bytes = np.empty(size + _HOST_ALIGNMENT, np.uint8)
            self._data = -(-self._bytes.ctypes.data // _HOST_ALIGNMENT) * _HOST_ALIGNMENT
        else:
            self._memory = memory = DeviceMemory(context, size)
            self._data = memory.data
            weakref.finalize(self, memory.release)
            memory.follow_allocation()

    @property
    def device(self) -> str:
        return str(self._context.device)

    @property
    def stream(self) -> int:
        """That of the call that made it, and the default for calls that take it."""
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
        if context.device != CPU:
            self._memory.lend(None if stream == dlpack.NO_ORDERING else stream_handle(stream or 0))
        return dlpack.lend(self._view(), context.device, max_version)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        device = self._context.device
        if device.kind != "cuda":
            raise AttributeError(f"an array on {device} has no __cuda_array_interface__")
        self._memory.lend(self.stream)
        self._memory.open_own_stream()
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
