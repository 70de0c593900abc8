"""A call on a GPU, or with arrays of another library: where it runs, and in which stream."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from . import buffers, dlpack, view
from .context import CPU, Context, Device, Runtime, stream_handle
from .errors import DeviceError, MixedDevicesError
from .families import Family, family_of
from .view import View


class Exchange:
    def __init__(
        self, runtime: Runtime, arrays: Mapping[str, Any], device: Any, stream: Any
    ) -> None:
        """`arrays` has the arguments and any `out`, by name. Numbers belong to no device."""
        self._runtime = runtime
        self._model: tuple[Family, Any] | None = None
        """The first array that is not NumPy's. The results will be like it."""
        self._own_streams: dict[int, int | None] = {}
        """By each GPU array's `id`, where its library would use it next, if that is known."""
        self._unordered: list[object] = []
        """The memory of those for which it is not."""
        wanted = None if device is None else runtime.context(str(device), 0).device
        self._home = self._find_home(arrays, wanted)

        if self._home == CPU:
            place = wanted or CPU
        elif wanted is None or wanted.includes(self._home):
            place = self._home
            for value in arrays.values():
                self._note_stream(value)
        else:
            raise MixedDevicesError(f"the arrays are on {self._home}, but device is '{wanted}'")
        if stream is None:
            handle = next((own for own in self._own_streams.values() if own is not None), 0)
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
        for name, value in arrays.items():
            if family := family_of(value):
                self._model = self._model or (family, value)
                homes.setdefault(family.device(value) or self._locate(value, wanted), name)
            elif getattr(value, "ndim", 0) or name.partition("[")[0] == "out":
                homes.setdefault(CPU, name)
        if len(homes) > 1:
            # An empty array of the CUDA interface has no address, so any of the GPUs will do.
            vague = {d for d in homes for other in homes if d != other and d.includes(other)}
            homes = {device: name for device, name in homes.items() if device not in vague}
        if len(homes) > 1:
            places = ", but ".join(f"{name} is on {device}" for device, name in homes.items())
            raise MixedDevicesError(f"the arrays are on different devices: {places}")
        home = next(iter(homes), CPU)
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

    def _note_stream(self, value: Any) -> None:
        if family := family_of(value):
            self._own_streams[id(value)] = family.stream(value, self._home)

    def borrow(self, value: Any) -> View:
        """After this, the call's stream follows whatever work has been queued for the array."""
        family, home, context = family_of(value), self._home, self._context
        if family is None:
            return view.of_ndarray(value)
        if home == CPU:
            return family.borrow(value, home, None)
        if id(value) not in self._own_streams:
            self._note_stream(value)
        stream = self._own_streams[id(value)]
        if stream is not None:
            context.wait_for(stream)
            return family.borrow(value, home, dlpack.NO_ORDERING)
        borrowed = family.borrow(value, home, dlpack.stream_number(home, context.stream))
        self._unordered.append(borrowed.owner)
        return borrowed

    def run_into(self, variant: int, arguments: Sequence[View], results: Sequence[View]) -> None:
        try:
            buffers.call(self._context, variant, [*arguments, *results])
        except BaseException:
            # Some work may have been queued. If the device is lost, the first error says so best.
            with contextlib.suppress(DeviceError):
                self._give_back()
            raise
        self._give_back()

    def _give_back(self) -> None:
        """No library may write or free an array while the call's work still uses it."""
        for stream in set(self._own_streams.values()):
            if stream is not None:
                self._context.hold_up(stream)
        if self._unordered:
            self._context.keep_until_done(self._unordered)
        self._context.release_finished()

    def run(
        self, variant: int, arguments: Sequence[View], dtypes: Sequence[np.dtype[Any]]
    ) -> list[Any]:
        shapes = buffers.result_shapes(self._context, variant, arguments, len(dtypes))
        if self._model is None:
            results = list(map(np.empty, shapes, dtypes))
            self.run_into(variant, arguments, list(map(view.of_ndarray, results)))
            return results
        family, model = self._model
        home = self._runtime.context("cpu", 0) if self._home == CPU else self._context
        results = [family.empty(model, home, *pair) for pair in zip(shapes, dtypes, strict=True)]
        self.run_into(variant, arguments, list(map(self.borrow, results)))
        return [family.adopt(model, result) for result in results]
