"""What the exchange protocols leave out: a library's current stream, and how to make its arrays.

No library is imported here. If the caller has one of its arrays, it is loaded already.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from .context import CPU, Context, Device, stream_handle
from .device_array import DeviceArray
from .native import name_of


class Family:
    """The arrays of any library with DLPack or `__cuda_array_interface__`."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def stream(self, device: Device) -> int | None:
        """That in which the library would use the array next, if that is known."""
        if isinstance(self._array, DeviceArray):
            return self._array.stream
        if hasattr(self._array, "__dlpack__"):
            return None
        stream = self._array.__cuda_array_interface__.get("stream")
        return None if stream is None else stream_handle(stream)

    def on(self, device: Device) -> AbstractContextManager[Any]:
        """Makes a GPU the library's current one."""
        return contextlib.nullcontext()

    def empty(self, context: Context, shape: Sequence[int], dtype: np.dtype[Any]) -> Any:
        return DeviceArray(context, shape, dtype)

    def adopt(self, result: Any) -> Any:
        """What `empty` gave, now filled, as an array of this library."""
        array = self._array
        if hasattr(array, "__array_namespace__"):
            return array.__array_namespace__().from_dlpack(result)
        package = type(array).__module__.partition(".")[0]
        if package.startswith("numba") and "numba.cuda" in sys.modules:
            return sys.modules["numba.cuda"].as_cuda_array(result)
        convert = getattr(sys.modules.get(package), "from_dlpack", None)
        return convert(result) if convert else result


class _Torch(Family):
    """Its own allocator makes the results, so they count in its statistics and its graphs."""

    def __init__(self, array: Any) -> None:
        super().__init__(array)
        # DLPack cannot say that the stored values have the wrong sign, and PyTorch exports them.
        if array.is_neg():
            raise BufferError("a tensor has its negative bit set; pass tensor.resolve_neg()")

    def stream(self, device: Device) -> int | None:
        return stream_handle(sys.modules["torch"].cuda.current_stream(device.ordinal).cuda_stream)

    def on(self, device: Device) -> AbstractContextManager[Any]:
        torch = sys.modules["torch"]
        return super().on(device) if device == CPU else torch.cuda.device(device.ordinal)

    def empty(self, context: Context, shape: Sequence[int], dtype: np.dtype[Any]) -> Any:
        torch = sys.modules["torch"]
        return torch.empty(shape, dtype=getattr(torch, name_of(dtype)), device=self._array.device)

    def adopt(self, result: Any) -> Any:
        return result


class _CuPy(Family):
    def stream(self, device: Device) -> int | None:
        with self.on(device):
            return stream_handle(sys.modules["cupy"].cuda.get_current_stream().ptr)

    def on(self, device: Device) -> AbstractContextManager[Any]:
        manager: AbstractContextManager[Any] = sys.modules["cupy"].cuda.Device(device.ordinal)
        return manager

    def empty(self, context: Context, shape: Sequence[int], dtype: np.dtype[Any]) -> Any:
        with self.on(context.device):
            return sys.modules["cupy"].empty(shape, dtype)

    def adopt(self, result: Any) -> Any:
        return result


_KNOWN = (("torch", "Tensor", _Torch), ("cupy", "ndarray", _CuPy))


def is_foreign(value: Any) -> bool:
    """Whether it is an array that NumPy should not be asked to convert."""
    return not isinstance(value, np.ndarray | np.generic) and (
        hasattr(value, "__dlpack__") or hasattr(value, "__cuda_array_interface__")
    )


def family_of(array: Any) -> Family:
    for package, class_name, family in _KNOWN:
        if isinstance(array, getattr(sys.modules.get(package), class_name, ())):
            return family(array)
    return Family(array)


def is_immutable(array: Any) -> bool:
    """JAX's arrays are, though its capsules do not say so."""
    return isinstance(array, getattr(sys.modules.get("jax"), "Array", ()))
