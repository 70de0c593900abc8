"""A call on a GPU, or with arrays of another library: where it runs, and in which stream."""

from __future__ import annotations

import array
import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from . import dlpack, view
from .context import CPU, Device, Runtime, stream_handle
from .errors import DeviceError, MixedDevicesError
from .families import family_of, is_foreign, is_immutable
from .view import View

_MAX_RANK = 64
_WORD = 8
_BUFFER_WORDS = 5
"""A `kk_buffer` is its data, rank, lead, sizes and strides."""


class Exchange:
    def __init__(
        self, runtime: Runtime, arrays: Mapping[str, Any], device: Any, stream: Any
    ) -> None:
        """`arrays` has the arguments and any `out`, by name. Numbers belong to no device."""
        self._runtime = runtime
        wanted = None if device is None else runtime.context(str(device), 0).device
        families = [family_of(value) for value in arrays.values() if is_foreign(value)]
        self._family = families[0] if families else None
        self._home = self._find_home(arrays, wanted)
        """Where the arrays are, and the results will be."""
        self._streams: set[int] = set()
        """Those in which the arrays' libraries would use them next."""
        self._unordered: list[object] = []
        """Arrays whose streams are not known."""

        if self._home == CPU:
            place, own = wanted or CPU, None
        elif wanted is None or wanted.includes(self._home):
            streams = (family.stream(self._home) for family in families)
            place, own = self._home, next((s for s in streams if s is not None), None)
        else:
            raise MixedDevicesError(f"the arrays are on {self._home}, but device is '{wanted}'")
        if place == CPU and stream is not None:
            raise ValueError("the CPU has no streams")
        handle = (own or 0) if stream is None else stream_handle(stream)
        self._context = runtime.context(str(place), handle)

    def _find_home(self, arrays: Mapping[str, Any], wanted: Device | None) -> Device:
        homes: dict[Device, str] = {}
        for name, value in arrays.items():
            if not is_foreign(value):
                if getattr(value, "ndim", 0) or name.partition("[")[0] == "out":
                    homes.setdefault(CPU, name)
            elif hasattr(value, "__dlpack__"):
                homes.setdefault(dlpack.device_of(value), name)
            else:
                homes.setdefault(self._locate(value, wanted), name)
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

    def borrow(self, value: Any) -> View:
        """After this, the call's stream follows whatever work has been queued for the array."""
        if isinstance(value, np.ndarray):
            return view.of_ndarray(value)
        is_on_host = self._home == CPU
        borrowed = dlpack.borrow(value, None) if is_on_host else self._borrow_from_gpu(value)
        borrowed.is_writable &= not is_immutable(value)
        return borrowed

    def _borrow_from_gpu(self, value: Any) -> View:
        context, family = self._context, family_of(value)
        stream = family.stream(self._home)
        if not hasattr(value, "__dlpack__"):
            borrowed = view.of_interface(value)
        elif stream is None:
            borrowed = dlpack.borrow(value, dlpack.stream_number(self._home, context.stream))
        else:
            with family.on(self._home):
                borrowed = dlpack.borrow(value, dlpack.NO_ORDERING)
        if stream is None:
            self._unordered.append(borrowed.owner)
        else:
            context.wait_for(stream)
            self._streams.add(stream)
        return borrowed

    def run_into(self, variant: int, arguments: Sequence[View], results: Sequence[View]) -> None:
        context, views = self._context, [*arguments, *results]
        words = _buffers([(v.data, v.shape, v.strides) for v in views])
        on_host = bytes([v.is_on_host for v in views])
        try:
            context.run("kernelkiln_call", variant, words.buffer_info()[0], on_host)
        except BaseException:
            # Some work may have been queued. If the device is lost, the first error says so best.
            with contextlib.suppress(DeviceError):
                self._give_back()
            raise
        self._give_back()

    def _give_back(self) -> None:
        """No library may write or free an array while the call's work still uses it."""
        for stream in self._streams:
            self._context.hold_up(stream)
        if self._unordered:
            self._context.keep_until_done(self._unordered)
        self._runtime.release_finished()

    def run(
        self, variant: int, arguments: Sequence[View], dtypes: Sequence[np.dtype[Any]]
    ) -> list[Any]:
        """The new results, as arrays of the first argument's library that is not NumPy."""
        shapes = self._shapes(variant, arguments, len(dtypes))
        family = self._family
        if family is None:
            results = list(map(np.empty, shapes, dtypes))
        else:
            home = self._runtime.context("cpu", 0) if self._home == CPU else self._context
            results = [family.empty(home, *pair) for pair in zip(shapes, dtypes, strict=True)]
        self.run_into(variant, arguments, list(map(self.borrow, results)))
        return list(map(family.adopt, results)) if family else results

    def _shapes(self, variant: int, arguments: Sequence[View], count: int) -> list[tuple[int, ...]]:
        room = (0, (0,) * _MAX_RANK, ())
        words = _buffers([(v.data, v.shape, v.strides) for v in arguments] + [room] * count)
        address = words.buffer_info()[0]
        self._context.run("kernelkiln_shapes", variant, address)
        shapes = []
        for number in range(len(arguments), len(arguments) + count):
            _, rank, _, sizes, _ = words[_BUFFER_WORDS * number : _BUFFER_WORDS * (number + 1)]
            first = (sizes - address) // _WORD
            shapes.append(tuple(words[first : first + rank]))
        return shapes


def _buffers(arrays: Sequence[tuple[int, Sequence[int], Sequence[int]]]) -> array.array[int]:
    """A `kk_buffer` for each address, shape and strides, and then what those point to."""
    heads: list[int] = []
    tails: list[int] = []
    for data, shape, strides in arrays:
        sizes = _BUFFER_WORDS * len(arrays) + len(tails)
        heads += [data, len(shape), 0, _WORD * sizes, _WORD * (sizes + len(shape))]
        tails += [*shape, *strides]
    words = array.array("q", heads + tails)
    address = words.buffer_info()[0]
    for end in range(_BUFFER_WORDS, len(heads) + 1, _BUFFER_WORDS):
        words[end - 2] += address
        words[end - 1] += address
    return words
