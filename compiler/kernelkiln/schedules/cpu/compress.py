"""Stores some lanes of a vector side by side."""

from __future__ import annotations

from functools import cache

import numpy as np

from kernelkiln.dialects import ptr, vector
from kernelkiln.dialects.num import Num, apply
from kernelkiln.ir.types import I64, U8, U32, Vector
from kernelkiln.targets.cpus import CpuLevel


def lanes_to_compress(level: CpuLevel, size: int) -> int:
    """0 if the level has no way to, for elements of that size. Narrow ones move in wider lanes."""
    return level.vector_bytes // max(size, U32.size) if level.picks_lanes and size <= 8 else 0


def lanes_overwritten(level: CpuLevel, size: int) -> int:
    """How far beyond the chosen lanes `store_chosen` may write."""
    return 0 if level.picks_lanes == "by mask" else lanes_to_compress(level, size)


def store_chosen(level: CpuLevel, lanes: Num, bits: Num, address: Num) -> None:
    """The lanes are unsigned integers. `bits` is a u64 with a bit for each, and no others."""
    element, count = lanes.element, vector.lane_count(lanes)
    wide = lanes if element.size >= U32.size else lanes.to(U32)
    if level.picks_lanes == "by mask":
        first = (bits.like(1) << apply("arith.count_ones", bits)) - 1
        packed = vector.compress(wide, vector.mask_of(bits, count))
        ptr.store(packed.to(element), address, vector.mask_of(first, count))
        return
    parts = level.vector_bytes // U32.size
    order = ptr.load(
        Vector(parts, U8), ptr.address_of(_orders(count, parts)) + bits.to(I64) * parts
    )
    ptr.store(vector.permute(wide, order.to(U32)).to(element), address)


@cache
def _orders(lanes: int, parts: int) -> np.ndarray[tuple[int, ...], np.dtype[np.uint8]]:
    """For each mask, the 32-bit parts of its lanes, and then the others."""
    is_chosen = np.arange(1 << lanes)[:, None] >> (np.arange(parts) * lanes // parts) & 1
    return np.argsort(1 - is_chosen, kind="stable").astype(np.uint8).ravel()
