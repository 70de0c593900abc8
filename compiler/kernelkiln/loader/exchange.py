"""A call on a GPU, or with arrays of another library: where it runs, and in which stream."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from . import buffers, dlpack, view
from .context import CPU, Context, Device, Runtime, stream_handle
from .device_array import DeviceArray
from .device_memory import DeviceMemory
from .errors import DeviceError, MixedDevicesError
from .families import Family, family_of
from .variants import ADAPTS_TO, Variant
from .view import View


class Exchange:
    def __init__(
        self, runtime: Runtime, arrays: Mapping[str, Any], device: Any, stream: Any
    ) -> None:
        """`arrays` has the arguments and any `out`, by name. Numbers belong to no device."""
        self._runtime = runtime
        self._foreign: list[tuple[Family, Any]] = []
        """The arrays at home that are not NumPy's. The results will be like the first."""
        self._own_streams: dict[int, int | None] = {}
        """By each GPU array's `id`, where its library would use it next, if that is known."""
        self._unordered: list[object] = []
        """The memory of those for which it is not."""
        self._awaited: set[int] = set()
        self._own_memory: list[DeviceMemory] = []
        self._stream_owner = stream
        self._is_stream_given = stream is not None
        self._unwatched: list[View] = []
        """Arrays whose library may read them in a stream that we cannot hold up."""
        wanted = None if device is None else runtime.context(str(device), 0).device
        self._home = self._find_home(arrays, wanted)

        if self._home == CPU:
            place = wanted or CPU
        elif wanted is None or wanted.includes(self._home):
            place = self._home
        else:
            raise MixedDevicesError(f"the arrays are on {self._home}, but device is '{wanted}'")
        if stream is None:
            handle = 0 if self._home == CPU else self._choose_stream(arrays.values())
        elif place == CPU:
            raise ValueError("the CPU has no streams")
        else:
            handle = stream_handle(stream)
        self._context = runtime.context(str(place), handle)

    @property
    def context(self) -> Context:
        return self._context

    def _find_home(self, arrays: Mapping[str, Any], wanted: Device | None) -> Device:
        """Where the arrays are, and the results will be."""
        homes: dict[Device, str] = {}
        models: list[tuple[Device, Family, Any]] = []
        for name, value in arrays.items():
            family, device = family_of(value), CPU
            if family:
                device = family.device(value) or self._locate(value, wanted)
                models.append((device, family, value))
            is_like_a_number = device == CPU and (_has_no_axes(value) or type(value) in ADAPTS_TO)
            if not is_like_a_number or name.partition("[")[0] == "out":
                homes.setdefault(device, name)
        if len(homes) > 1:
            # An empty array of the CUDA interface has no address, so any of the GPUs will do.
            vague = {d for d in homes for other in homes if d != other and d.includes(other)}
            homes = {device: name for device, name in homes.items() if device not in vague}
        if len(homes) > 1:
            places = ", but ".join(f"{name} is on {device}" for device, name in homes.items())
            raise MixedDevicesError(f"the arrays are on different devices: {places}")
        home = next(iter(homes), CPU)
        self._foreign = [(f, v) for device, f, v in models if device.kind == home.kind]
        if home != CPU and home.ordinal is None:
            guess = wanted if wanted and home.includes(wanted) else home
            return self._runtime.context(str(guess), 0).locate()
        return home

    def _locate(self, value: Any, wanted: Device | None) -> Device:
        """The interface names no device. Libraries built for AMD's GPUs offer it too."""
        kind = "hip" if wanted and wanted.kind == "hip" else "cuda"
        data = value.__cuda_array_interface__["data"][0]
        if not data:
            return Device(kind)
        asked = wanted if wanted and wanted.kind == kind else kind
        return self._runtime.context(str(asked), 0).locate(data)

    def _gpu_family(self, value: Any) -> Family | None:
        """None for what is in host memory."""
        family = None if self._home == CPU else family_of(value)
        is_on_host = family and _has_no_axes(value) and family.device(value) == CPU
        return None if is_on_host else family

    def _stream_of(self, family: Family, value: Any) -> int | None:
        if id(value) not in self._own_streams:
            self._own_streams[id(value)] = family.stream(value, self._home)
        return self._own_streams[id(value)]

    def _choose_stream(self, values: Iterable[Any]) -> int:
        """The first that is known, unless another is being captured."""
        streams: list[int] = []
        for value in values:
            family = self._gpu_family(value)
            if not family or (stream := self._stream_of(family, value)) is None:
                continue
            if isinstance(value, DeviceArray):
                if not streams:
                    self._stream_owner = value._memory.stream_owner
                elif stream not in value._memory.streams:  # It may be gone.
                    continue
            if stream not in streams:
                streams.append(stream)
        if len(streams) > 1:
            is_captured = self._runtime.context(str(self._home), 0).is_captured
            return next(filter(is_captured, streams), streams[0])
        return streams[0] if streams else 0

    def borrow(self, value: Any) -> View:
        """After this, the call's stream follows whatever work has been queued for the array."""
        family, home, context = self._gpu_family(value), self._home, self._context
        if family is None:
            family = family_of(value)
            return family.borrow(value, CPU, None) if family else view.of_ndarray(value)
        if isinstance(value, DeviceArray):
            self._own_memory.append(value._memory)
            self._wait_for(value._memory.streams)
            return value._view()
        stream = self._stream_of(family, value)
        if stream is not None:
            self._wait_for([stream])
        # A library that was told of a captured stream would make it wait for work outside it.
        if stream is not None or context.is_captured(context.stream):
            return family.borrow(value, home, dlpack.NO_ORDERING)
        borrowed = family.borrow(value, home, dlpack.stream_number(home, context.stream))
        self._unordered.append(borrowed.owner)
        if hasattr(value, "__dlpack__") and not self._is_stream_given:
            self._unwatched.append(borrowed)
        return borrowed

    def _wait_for(self, streams: Iterable[int]) -> None:
        """Each time: a library may have queued more work there, to make a result."""
        for stream in tuple(streams):
            self._context.order(self._context.stream, stream)
            self._awaited.add(stream)

    def run_into(
        self, variant: Variant, arguments: Sequence[View], results: Sequence[View]
    ) -> None:
        views = [*arguments, *results]
        self._call(
            lambda: buffers.call(self._context, variant.address, views), variant, arguments, results
        )

    def _call(
        self,
        call: Callable[[], None],
        variant: Variant,
        arguments: Sequence[View],
        results: Sequence[View],
    ) -> None:
        try:
            call()
        except BaseException:
            # Some work may have been queued. If the device is lost, the first error says so best.
            with contextlib.suppress(DeviceError):
                self._give_back()
            raise
        self._give_back()
        changed = [*results, *(arguments[position] for position in variant.written)]
        is_unwatched = any(array is own for own in self._unwatched for array in changed)
        if is_unwatched or (variant.checks_data and self._would_miss_a_verdict()):
            self._context.run("context_synchronize")

    def _would_miss_a_verdict(self) -> bool:
        """A library reads its arrays after a wait of its own, which knows nothing of our checks."""
        if self._home == CPU or self._is_stream_given:
            return False
        has_own_waits = any(family.has_own_waits(array) for family, array in self._foreign)
        return has_own_waits and self._context.is_surely_outside_a_graph()

    def _give_back(self) -> None:
        """No library may write or free an array while the call's work still uses it."""
        context = self._context
        for stream in self._awaited:
            context.hold_up(stream)
        if self._own_memory and context.is_captured(context.stream):
            for memory in self._own_memory:
                memory.open_own_stream()
        if self._unordered:
            context.keep_until_done(self._unordered)
        context.release_finished()

    def run(self, variant: Variant, arguments: Sequence[View]) -> list[Any]:
        dtypes = variant.results
        if variant.has_late_shapes:
            results = self._run_making_results(variant, arguments)
        else:
            shapes = buffers.result_shapes(self._context, variant.address, arguments, len(dtypes))
            results = list(map(self._empty, shapes, dtypes))
            self.run_into(variant, arguments, list(map(self.borrow, results)))
        if not self._foreign:
            return results
        family, model = self._foreign[0]
        return [family.adopt(model, result) for result in results]

    def _run_making_results(self, variant: Variant, arguments: Sequence[View]) -> list[Any]:
        results: list[Any] = [None] * len(variant.results)
        views: list[View] = []

        def make(index: int, shape: buffers.Shape) -> View:
            results[index] = self._empty(shape, variant.results[index])
            views.append(self.borrow(results[index]))
            return views[-1]

        def call() -> None:
            on_host = [self._home == CPU] * len(results)
            buffers.call_making_results(self._context, variant.address, arguments, on_host, make)

        self._call(call, variant, arguments, views)
        return results

    def _empty(self, shape: buffers.Shape, dtype: np.dtype[Any]) -> Any:
        if not self._foreign:
            return np.empty(shape, dtype)
        family, model = self._foreign[0]
        home = self._runtime.context("cpu", 0) if self._home == CPU else self._context
        result = family.empty(model, home, shape, dtype)
        if isinstance(result, DeviceArray) and self._home != CPU:
            result._memory.stream_owner = self._stream_owner
        return result


def _has_no_axes(array: Any) -> bool:
    """`ndim` comes first, since PyTorch's nested tensors raise an error for `shape`."""
    return bool(array.ndim == 0 if hasattr(array, "ndim") else getattr(array, "shape", None) == ())
