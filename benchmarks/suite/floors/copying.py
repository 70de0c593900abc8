"""The copy floor, which the goal is set on: as many bytes as a case moves, at a copy's speed."""

from __future__ import annotations

import ctypes
import os
import time

from benchmarks.suite.floors.native import library, touched

_CHUNK = 1 << 18


class CopyFloor:
    def __init__(self, read: int, written: int) -> None:
        # A case that writes next to nothing is held to the speed of reading.
        copies = 16 * written > read
        self._size = max(1, round((read + written) / (1 + copies) / _CHUNK)) * _CHUNK
        self._source = touched(self._size)
        self._target = touched(self._size) if copies else None
        self._ways = (0, 1, 2, 4) if copies else (1, 2, 4)

    def take_turn(self) -> float:
        return min(self._seconds(streams) for streams in self._ways for _ in range(2))

    def _seconds(self, streams: int) -> float:
        source, move, size = self._source.ctypes, library().move, ctypes.c_size_t(self._size)
        target = None if self._target is None else self._target.ctypes
        threads, start = len(os.sched_getaffinity(0)), time.perf_counter()
        move(source, target, size, streams, threads)
        return time.perf_counter() - start
