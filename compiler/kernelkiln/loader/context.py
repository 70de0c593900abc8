"""A device and a stream, and what a library's runtime can do there."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import operator
import os
import weakref
from collections import deque
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int, c_int64, c_void_p
from typing import Any, NamedTuple

from . import _abi, rocm
from .errors import DeviceError, exception_for, raise_own

_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "last_error": (c_char_p,),
    "free": (None, c_void_p, c_void_p),
    "context_create": (c_void_p,),
    "context_destroy": (None, c_void_p),
    "context_set_device": (c_int, c_void_p, c_char_p, c_void_p),
    "context_synchronize": (c_int, c_void_p),
    "kernelkiln_last_raised": (c_void_p,),
    "kernelkiln_shapes": (c_int, c_void_p, c_void_p, c_void_p),
    "kernelkiln_call": (c_int, c_void_p, c_void_p, c_void_p, c_char_p),
    "kernelkiln_allocate": (c_int, c_void_p, c_int64, c_void_p),
    "kernelkiln_locate": (c_int, c_void_p, c_void_p, c_void_p),
    "kernelkiln_order": (c_int, c_void_p, c_void_p, c_void_p),
    "kernelkiln_mark": (c_int, c_void_p, c_void_p),
    "kernelkiln_has_passed": (c_int64, c_void_p, c_void_p),
    "kernelkiln_is_capturing": (c_int64, c_void_p),
    "kernelkiln_exchange_capture_mode": (c_int64, c_void_p, c_int64),
    "kernelkiln_lasting_stream": (c_int, c_void_p, c_void_p),
    "kernelkiln_drain": (c_int, c_void_p),
    "kernelkiln_set_package_folders": (None, c_char_p),
}
_RELAXED_CAPTURE = 2
_KEPT_CONTEXTS = 256
LEGACY_STREAM = 1
"""The protocols' name for CUDA's default stream, which is 0 everywhere else."""


class Device(NamedTuple):
    kind: str
    ordinal: int | None = None
    """None for the stream's GPU, or else the thread's current one."""

    def __str__(self) -> str:
        return self.kind if self.ordinal is None else f"{self.kind}:{self.ordinal}"

    def includes(self, other: Device) -> bool:
        return self.kind == other.kind and self.ordinal in (None, other.ordinal)


CPU = Device("cpu")


def stream_handle(stream: Any) -> int:
    """Of an integer, or of a stream of cuda-python, PyTorch or CuPy."""
    handle = stream
    if hasattr(stream, "__cuda_stream__"):
        found = stream.__cuda_stream__
        _, handle = found() if callable(found) else found
    for name in ("cuda_stream", "ptr"):
        handle = getattr(handle, name, handle)
    if isinstance(handle, c_void_p):
        handle = handle.value or 0
    elif type(handle).__name__ == "CUstream":
        handle = int(handle)
    if isinstance(handle, bool) or not hasattr(handle, "__index__"):
        raise TypeError(f"stream must be a stream or its handle, not {type(stream).__name__}")
    number = operator.index(handle)
    if not 0 <= number < 1 << 64:
        raise ValueError(f"{number} is not the handle of a stream")
    return 0 if number == LEGACY_STREAM else number


class Runtime:
    """The exports of one library."""

    def __init__(self, library: _abi.Library) -> None:
        addresses = ctypes.cast(library.exports, ctypes.POINTER(c_void_p))
        self.functions = {
            name: ctypes.CFUNCTYPE(*_PROTOTYPES[name])(addresses[number])
            for number, name in enumerate(library.export_names.decode().split())
            if name in _PROTOTYPES
        }
        self.functions["kernelkiln_call_from_python"] = self._with_signals(library, addresses)
        names = library.export_names.decode().split()
        if (name := "kernelkiln_call_making_results") in names:
            prototype = ctypes.PYFUNCTYPE(*_PROTOTYPES["kernelkiln_call"], c_void_p)
            self.functions[name] = prototype(addresses[names.index(name)])
        for function in self.functions.values():
            vars(function)["library"] = library  # A finalizer may hold nothing but the function.
        # Weakly, so that nothing but the contexts keeps it, and they can be cleared.
        own: Callable[[], Any] = weakref.ref(self)
        self.context = functools.lru_cache(_KEPT_CONTEXTS)(lambda *key: Context(own(), *key))
        self.contexts: weakref.WeakSet[Context] = weakref.WeakSet()
        self.in_use: deque[tuple[Context, int, object]] = deque()
        self.put_off: deque[tuple[Context, Callable[[], object]]] = deque()
        """Releases that came up during a capture."""

    def _with_signals(self, library: _abi.Library, addresses: Any) -> Any:
        """It needs the GIL, to run Python's signal handlers. An older library runs none."""
        names = library.export_names.split()
        if b"kernelkiln_call_from_python" not in names:
            return self.functions["kernelkiln_call"]
        address = addresses[names.index(b"kernelkiln_call_from_python")]
        return ctypes.PYFUNCTYPE(*_PROTOTYPES["kernelkiln_call"])(address)

    def release_finished(self) -> None:
        for _ in range(len(self.put_off)):
            with contextlib.suppress(IndexError):  # Another thread is doing the same.
                waiting, release = self.put_off.popleft()
                if waiting.is_capturing():
                    self.put_off.append((waiting, release))
                else:
                    release()
        for _ in range(len(self.in_use)):
            try:
                context, event, _ = entry = self.in_use.popleft()
            except IndexError:  # Another thread is doing the same.
                return
            if not self.functions["kernelkiln_has_passed"](context.handle, event):
                self.in_use.appendleft(entry)
                return


class Context:
    """It never changes, so threads share it."""

    def __init__(self, runtime: Runtime, device: str, stream: int) -> None:
        self._runtime, self.stream = runtime, stream
        self.handle = runtime.functions["context_create"]()
        if not self.handle:
            raise MemoryError("cannot allocate a context")
        weakref.finalize(self, runtime.functions["context_destroy"], self.handle).atexit = False
        runtime.contexts.add(self)
        self.run("context_set_device", ascii(device)[1:-1].encode(), stream)
        kind, _, ordinal = device.partition(":")
        self.device = Device(kind, int(ordinal) if ordinal else None)
        if kind == "hip" and self.offers("kernelkiln_set_package_folders"):
            folders = os.fsencode(":".join(rocm.package_folders()))
            runtime.functions["kernelkiln_set_package_folders"](folders)

    def run(self, name: str, *arguments: Any) -> None:
        functions = self._runtime.functions
        if status := functions[name](self.handle, *arguments):
            if self.offers("kernelkiln_last_raised") and (
                raised := functions["kernelkiln_last_raised"]()
            ):
                raise_own(raised)
            raise exception_for(status)(functions["last_error"]().decode(errors="replace"))

    def locate(self, data: int = 0) -> Device:
        """The GPU that holds this address; without one, that on which calls would run now."""
        ordinal = c_int64()
        self.run("kernelkiln_locate", data, byref(ordinal))
        return Device(self.device.kind, ordinal.value)

    def offers(self, name: str) -> bool:
        """A library of an earlier release lacks some exports."""
        return name in self._runtime.functions

    def with_stream(self, stream: int) -> Context:
        return self._runtime.context(str(self.device), stream)

    def lasting(self) -> Context:
        """One whose stream stands for this one's, and which no caller can destroy."""
        if not self.stream or not self.offers("kernelkiln_lasting_stream"):
            return self
        stream = c_void_p()
        self.run("kernelkiln_lasting_stream", byref(stream))
        return self.with_stream(stream.value or 0)

    def allocate(self, size: int) -> int:
        data = c_void_p()
        self.run("kernelkiln_allocate", size, byref(data))
        return data.value or 0

    def free(self, data: int) -> None:
        self._runtime.functions["free"](self.handle, data)

    def is_capturing(self) -> bool:
        """Also true of the default stream while one that it would wait for is being captured."""
        return bool(self._runtime.functions["kernelkiln_is_capturing"](self.handle) > 0)

    def is_surely_outside_a_graph(self) -> bool:
        """Unlike `is_capturing`, it raises an error if the device cannot be asked."""
        functions = self._runtime.functions
        state = functions["kernelkiln_is_capturing"](self.handle) if self.stream else 0
        if state < 0:
            raise exception_for(-state)(functions["last_error"]().decode(errors="replace"))
        return not state

    def is_captured(self, stream: int) -> bool:
        """Whether work in that stream would go into a graph."""
        return bool(stream) and self.with_stream(stream).is_capturing()

    def put_off(self, release: Callable[[], object]) -> None:
        """Until a call after the capture. As a finalizer it runs at exit, if none comes first."""
        self._runtime.put_off.append((self, weakref.finalize(self._runtime, release)))

    def release_finished(self) -> None:
        """Another library may spoil a capture by freeing an array, even one of another stream."""
        runtime = self._runtime
        if not (runtime.in_use or runtime.put_off) or self.is_capturing():
            return
        exchange = runtime.functions.get("kernelkiln_exchange_capture_mode", lambda *_: None)
        mode = exchange(self.handle, _RELAXED_CAPTURE)
        try:
            runtime.release_finished()
        finally:
            exchange(self.handle, mode)

    def order(self, waiting: int, awaited: int) -> None:
        """A graph cannot wait for work outside it: whoever launches it sees to that."""
        if waiting == awaited:
            return
        if not self.is_captured(awaited):
            if self.is_captured(waiting):
                return
        elif not waiting:
            raise DeviceError(
                "the default stream cannot wait for an array's stream, which is being captured"
            )
        self.run("kernelkiln_order", waiting, awaited)

    def hold_up(self, stream: int) -> None:
        """Make it wait for this one, unless that would draw it into a capture."""
        if stream != self.stream and self.is_captured(stream) == self.is_captured(self.stream):
            self.run("kernelkiln_order", stream, self.stream)

    def keep_until_done(self, owners: object) -> None:
        """For memory that its library would use again at once, in a stream that we do not know."""
        event = c_void_p()
        self.run("kernelkiln_mark", byref(event))
        if event.value:
            self._runtime.in_use.append((self, event.value, owners))
