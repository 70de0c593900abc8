"""The instruction floor: a call's vector instructions, each kind at this machine's peak rate."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from ctypes import c_double

from benchmarks.suite.floors.native import library

UNITS = {
    "vector ops": ["any"],
    "adds": ["add"],
    "multiplies": ["multiply"],
    "divides": ["divide_f32", "divide_f64", "root_f32", "root_f64"],
    "loads": ["load"],
    "stores": ["store"],
}
"""The kinds that take turns on one unit. Units work at once, so each sets a floor of its own."""


def is_supported() -> bool:
    return hasattr(library(), "peak_any") and shutil.which("objdump") is not None


class InstructionFloor:
    def __init__(self, work: Mapping[str, int]) -> None:
        """The bytes that go through each kind of instruction."""
        self._work = work

    def take_turn(self) -> dict[str, float]:
        seconds = {kind: size / peak(kind) for kind, size in self._work.items() if size}
        return {unit: sum(seconds.get(kind, 0) for kind in kinds) for unit, kinds in UNITS.items()}


def peak(kind: str) -> float:
    """In bytes a second."""
    measure = library()[f"peak_{kind}"]
    measure.restype = c_double
    return float(measure())
