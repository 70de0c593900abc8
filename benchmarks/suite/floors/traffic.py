"""The memory floor: the time to only read a case's arguments once, and write its results."""

from __future__ import annotations

from ctypes import c_double, c_size_t
from itertools import product

from benchmarks.suite.cases import Array
from benchmarks.suite.floors.native import library, touched

MEMORY = "memory"
WAYS = list(product((1, 2, 4), (False, True)))
"""The number of streams, and whether stores bypass the caches. None is the best everywhere."""


class MemoryFloor:
    def __init__(self, read: int, written: int) -> None:
        self._source, self._target = touched(read), touched(written)

    def take_turn(self) -> dict[str, float]:
        return {MEMORY: min(seconds_to_move(self._source, self._target, *way) for way in WAYS)}


def seconds_to_move(source: Array, target: Array, streams: int, bypasses_caches: bool) -> float:
    timed = library().traffic_seconds
    timed.restype = c_double
    read, written = c_size_t(source.nbytes), c_size_t(target.nbytes)
    return float(timed(source.ctypes, read, target.ctypes, written, streams, bypasses_caches))
