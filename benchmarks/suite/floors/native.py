"""The C of this folder, compiled for this processor, and memory for it to move."""

from __future__ import annotations

import ctypes
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.suite.cases import Array

_HUGE_PAGE = 1 << 21


@cache
def library() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        compiler = [sys.executable, "-m", "ziglang", "cc", "-O2", "-march=native", "-shared"]
        sources, path = sorted(Path(__file__).parent.glob("*.c")), f"{folder}/floors.so"
        subprocess.run([*compiler, *sources, "-o", path], check=True)
        return ctypes.CDLL(path)


def touched(size: int) -> Array:
    """Bytes in huge pages, like the contenders'. NumPy asks for those from two pages up."""
    block = np.ones(size + 2 * _HUGE_PAGE, np.uint8)
    return block[-block.ctypes.data % _HUGE_PAGE :][:size]
