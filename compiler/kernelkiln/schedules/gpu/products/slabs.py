"""A slab: the part of a factor that is in shared memory at one time.

Its blocks of 16 bytes are swizzled, by an xor with the low bits of their row's number. The same
block of eight neighbouring rows then lies in different banks, with no padding. Rows longer than all
the banks are cut into panels, which follow one another. That is also the layout that `wgmma` reads.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeVar

from kernelkiln.dialects.num import Num
from kernelkiln.ir.types import Scalar

_Offset = TypeVar("_Offset", Num, int)
_ALL_BANKS, _BLOCK = 128, 16
_SWIZZLED_BITS = _ALL_BANKS - _BLOCK


@dataclass(frozen=True)
class Slab:
    element: Scalar
    lines: int
    depth: int
    along_depth: bool
    """The levels of a line are neighbours. Else the lines of a level are."""

    @property
    def bytes(self) -> int:
        return self.lines * self.depth * self.element.size

    def offset(self, line: _Offset, level: _Offset) -> _Offset:
        row, column = (line, level) if self.along_depth else (level, line)
        rows = self.lines if self.along_depth else self.depth
        pitch, byte = min(self.bytes // rows, _ALL_BANKS), column * self.element.size
        plain = (byte & -pitch) * rows + row * pitch + (byte & (pitch - 1))
        return plain ^ ((plain >> 7) & (pitch // _BLOCK - 1)) * _BLOCK

    def moved(self, offset: Num, lines: int, levels: int) -> Num:
        """These counts share no bit with the place of `offset`. Most of it is then a constant."""
        step = self.offset(lines, levels)
        return (offset ^ (step & _SWIZZLED_BITS)) + (step & ~_SWIZZLED_BITS)
