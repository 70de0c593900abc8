"""The copy floor, which the goal is set on: as many bytes as a case moves, at a copy's speed."""

from __future__ import annotations

from benchmarks.suite.floors.traffic import MEMORY, MemoryFloor


class CopyFloor:
    def __init__(self, read: int, written: int) -> None:
        # A case that writes next to nothing is held to the speed of reading.
        moved = read + written
        stored = moved // 2 if 16 * written > read else 0
        self._traffic = MemoryFloor(moved - stored, stored)

    def take_turn(self) -> float:
        return self._traffic.take_turn()[MEMORY]
