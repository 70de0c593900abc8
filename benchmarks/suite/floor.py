"""The memory floor: the time to only read, or copy, as many bytes as a case moves."""

from __future__ import annotations

import ctypes
import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.suite.cases import Array

_CHUNK = 1 << 18
_LINE = 64


@cache
def _mover() -> Any:
    with tempfile.TemporaryDirectory() as folder:
        compiler = [sys.executable, "-m", "ziglang", "cc", "-O2", "-march=native", "-shared"]
        source, library = Path(__file__).with_suffix(".c"), f"{folder}/floor.so"
        subprocess.run([*compiler, source, "-o", library], check=True)
        move = ctypes.CDLL(library).move
    move.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int
    return move


class Floor:
    """It runs in this process, while the contenders are stopped. Its threads end with each call."""

    def __init__(self, read: int, written: int) -> None:
        # A case that writes next to nothing is held to the speed of reading.
        copies = 16 * written > read
        self._size = max(1, round((read + written) / (1 + copies) / _CHUNK)) * _CHUNK
        self._source = _aligned(self._size)
        self._target = _aligned(self._size) if copies else None
        self._ways = (0, 1, 2, 4) if copies else (1, 2, 4)

    def take_turn(self) -> float:
        return min(self._seconds(streams) for streams in self._ways for _ in range(2))

    def _seconds(self, streams: int) -> float:
        source, move = self._source.ctypes.data, _mover()
        target = None if self._target is None else self._target.ctypes.data
        threads, start = len(os.sched_getaffinity(0)), time.perf_counter()
        move(source, target, self._size, streams, threads)
        return time.perf_counter() - start


def _aligned(size: int) -> Array:
    block = np.ones(size + _LINE, np.uint8)
    return block[-block.ctypes.data % _LINE :][:size]
