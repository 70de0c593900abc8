"""A result's memory on a GPU: which streams its users follow, and when it may be freed."""

from __future__ import annotations

import contextlib

from .context import Context
from .errors import DeviceError


class DeviceMemory:
    """A caller may destroy its stream first, so a lasting one follows each call that uses this."""

    def __init__(self, context: Context, size: int) -> None:
        self._own, self._lasting = context, context.lasting()
        self._is_of_a_graph = self._is_shared = context.is_captured(context.stream)
        self._consumers: set[int] = set()
        self.streams = {(context if self._is_of_a_graph else self._lasting).stream}
        """New work on it waits for these, and they for that."""
        self.stream_owner: object = None
        """Keeps its own stream alive."""
        self.data = context.allocate(size)

    def follow_allocation(self) -> None:
        """Even a call that fails must not free it before its stream has allocated it."""
        self._own.hold_up(self._lasting.stream)

    def lend(self, consumer: int | None) -> None:
        """To work in that stream, or in any that follows it."""
        self._is_shared = True
        if consumer is not None:
            self._consumers.add(consumer)
            for stream in tuple(self.streams):
                self._lasting.order(consumer, stream)

    def open_own_stream(self) -> None:
        """From now on that may get work on it that we never see, such as a graph's."""
        self._is_shared = True
        self.streams.add(self._own.stream)

    def release(self) -> None:
        lasting = self._lasting
        if self._is_of_a_graph and self._own.is_capturing():
            self._own.free(self.data)
        elif lasting.is_capturing():
            # A graph cannot release what is older than its capture.
            lasting.put_off(self._free)
        else:
            self._free()
            lasting.release_finished()

    def _free(self) -> None:
        # Nobody is left to tell of a failure; the next call will meet it too.
        with contextlib.suppress(DeviceError, MemoryError):
            if self._is_shared:
                self._wait_for_consumers()
        self._lasting.free(self.data)

    def _wait_for_consumers(self) -> None:
        """XLA, for one, lets go as soon as it has queued its work, in a stream it never named."""
        lasting = self._lasting
        if lasting.offers("kernelkiln_drain"):
            lasting.run("kernelkiln_drain")
        else:
            for consumer in self._consumers:
                lasting.order(lasting.stream, consumer)
