"""Counts the vector work of a loaded library, at nearly full speed and with no hardware counters.

In each basic block, one instruction gives way to a jump to a stub, which counts, runs that
instruction and jumps back. A block with no instruction long enough goes uncounted, which only
lowers the floor. The stubs are for one thread.
"""

from __future__ import annotations

import ctypes
import mmap
import struct
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.suite.floors.listing import basic_blocks, vector_work

_JUMP, _JUMP_SIZE = b"\xe9", 5
_LOAD_RAX, _STORE_RAX, _ADD_ONE_TO_RAX = b"\x48\x8b\x05", b"\x48\x89\x05", b"\x48\x8d\x40\x01"
_STUB_SIZE = 64
_ANY_ACCESS = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC


class WorkCounter:
    def __init__(self, library: Path) -> None:
        """Make it before any large array, so that its stubs lie within a jump of the library."""
        sites, self._blocks = [], []
        for block in basic_blocks(library):
            work: Counter[str] = Counter()
            for instruction in block:
                work.update(vector_work(instruction.text))
            roomy = (each for each in block if each.size >= _JUMP_SIZE and each.is_movable)
            if work and (site := next(roomy, None)):
                sites.append(site)
                self._blocks.append(work)
        # The counts get pages of their own, since a store beside running code is slow.
        self._counts = np.frombuffer(mmap.mmap(-1, 8 * len(sites) + 8), np.int64)
        self._stubs = np.frombuffer(mmap.mmap(-1, _STUB_SIZE * len(sites) + 1), np.uint8)
        base, counts, stubs = _base_of(library), self._counts.ctypes.data, self._stubs.ctypes.data
        for n, site in enumerate(sites):
            stub, count, spare = stubs + _STUB_SIZE * n, counts + 8 * n, counts + 8 * len(sites)
            _divert(base + site.address, site.size, stub, count, spare)

    def take(self) -> dict[str, int]:
        """The bytes that went through each kind of instruction since this was last asked."""
        total: Counter[str] = Counter()
        for work, times in zip(self._blocks, self._counts[:-1].tolist(), strict=True):
            if times:
                total.update({kind: size * times for kind, size in work.items()})
        self._counts[:] = 0
        return dict(total)


def _base_of(library: Path) -> int:
    mappings = Path("/proc/self/maps").read_text().splitlines()
    first = next(line for line in mappings if line.endswith(f" {library.resolve()}"))
    return int(first.partition("-")[0], 16)


def _divert(site: int, size: int, stub: int, count: int, spare: int) -> None:
    """The stub adds with `lea`, which leaves the flags alone."""
    _assemble(
        stub,
        (_STORE_RAX, spare),
        (_LOAD_RAX, count),
        _ADD_ONE_TO_RAX,
        (_STORE_RAX, count),
        (_LOAD_RAX, spare),
        ctypes.string_at(site, size),
        (_JUMP, site + size),
    )
    _assemble(site, (_JUMP, stub))


def _assemble(address: int, *instructions: bytes | tuple[bytes, int]) -> None:
    """Each is whole, or is an opcode and the address that it refers to."""
    code = b""
    for instruction in instructions:
        if isinstance(instruction, bytes):
            code += instruction
        else:
            code += instruction[0]
            code += struct.pack("<i", instruction[1] - (address + len(code) + 4))
    page = address - address % mmap.PAGESIZE
    span = ctypes.c_void_p(page), ctypes.c_size_t(address + len(code) - page)
    if ctypes.pythonapi.mprotect(*span, _ANY_ACCESS):
        raise PermissionError("this system does not let code be patched")
    ctypes.memmove(address, code, len(code))
