"""Reads the FlatBuffer that JAX's `Exported.serialize()` writes.

JAX's own reader needs the `flatbuffers` package, and every class of the arguments' trees to be
registered. A kernel takes only the leaves, and needs few of the fields.
"""

from __future__ import annotations

import struct
from dataclasses import dataclass
from pathlib import Path

from kernelkiln.diagnostics import CompileError
from kernelkiln.frontend.stablehlo.program import Declared
from kernelkiln.ir.literal_scanner import SCALAR_NAMED

# The numbers of fields and types in JAX's serialization.fbs, which only ever gains new ones.
_IN_AVALS, _PLATFORMS, _MODULE, _KEPT, _UNIQUE_AVALS, _IN_AVAL_NUMBERS = 3, 9, 13, 15, 19, 22
_SHAPE, _DTYPE = 1, 2
_NUMBERS = "i1 i8 i16 i32 i64 ui8 ui16 ui32 ui64 f16 f32 f64 complex<f32> complex<f64> bf16"
_FLOAT0 = 22
_ELEMENTS = dict(enumerate(_NUMBERS.split())) | {_FLOAT0: "i1"}
_WORDS_OF_KEY = {27: 2, 28: 4, 29: 4}
"""A random key is passed as its ui32 words."""


@dataclass(frozen=True)
class Export:
    bytecode: bytes
    platforms: list[str]
    arguments: list[Declared | None]
    """Of the original function, with None for each that the module takes."""


def is_export(raw: bytes) -> bool:
    """A FlatBuffer opens with the short way to its root, which no text does."""
    return raw[1:4] == bytes(3) and raw[0] > 0 and raw[0] % 4 == 0


def read_export(raw: bytes, path: Path) -> Export:
    try:
        root = _Table(raw, _followed(raw, 0))
        unique = root.tables(_UNIQUE_AVALS)
        avals = [unique[n] for n in root.numbers(_IN_AVAL_NUMBERS, "I")] or root.tables(_IN_AVALS)
        kept, bytecode = set(root.numbers(_KEPT, "H")), root.octets(_MODULE)
        if bytecode and kept <= set(range(len(avals))):
            arguments = [None if n in kept else _declared(own, path) for n, own in enumerate(avals)]
            return Export(bytecode, root.strings(_PLATFORMS), arguments)
    except (struct.error, IndexError, ValueError):
        pass
    raise CompileError(
        f"{path} begins as a serialized JAX export does, but is cut short or damaged",
        note="write all of exported.serialize() to a file that is opened with 'wb'",
    )


def _declared(aval: _Table, path: Path) -> Declared:
    """JAX drops arguments only if all shapes are static."""
    sizes, code = tuple(map(int, aval.strings(_SHAPE))), aval.octet(_DTYPE)
    if code in _WORDS_OF_KEY:
        return Declared((*sizes, _WORDS_OF_KEY[code]), SCALAR_NAMED["ui32"])
    if code not in _ELEMENTS:
        note = "leave it out of the exported function"
        raise CompileError(f"an unused argument in {path} has an unsupported type", note=note)
    return Declared(sizes, SCALAR_NAMED[_ELEMENTS[code]])


def _number(raw: bytes, at: int, code: str) -> int:
    if at < 0:
        raise IndexError(at)
    return int(struct.unpack_from(f"<{code}", raw, at)[0])


def _followed(raw: bytes, at: int) -> int:
    return at + _number(raw, at, "I")


def _items(raw: bytes, at: int, size: int) -> range:
    """The positions of the items of the vector that `at` points to."""
    head = _followed(raw, at)
    end = head + 4 + size * _number(raw, head, "I")
    if end > len(raw):
        raise IndexError(end)
    return range(head + 4, end, size)


@dataclass(frozen=True)
class _Table:
    """A field that is left out is 0, or empty."""

    raw: bytes
    start: int

    def octet(self, field: int) -> int:
        return self.raw[at] if (at := self._position(field)) else 0

    def octets(self, field: int) -> bytes:
        items = self._vector(field, 1)
        return self.raw[items.start : items.stop]

    def numbers(self, field: int, code: str) -> list[int]:
        return [_number(self.raw, at, code) for at in self._vector(field, struct.calcsize(code))]

    def strings(self, field: int) -> list[str]:
        each = (_items(self.raw, at, 1) for at in self._vector(field, 4))
        return [self.raw[own.start : own.stop].decode() for own in each]

    def tables(self, field: int) -> list[_Table]:
        return [_Table(self.raw, _followed(self.raw, at)) for at in self._vector(field, 4)]

    def _vector(self, field: int, size: int) -> range:
        return _items(self.raw, at, size) if (at := self._position(field)) else range(0)

    def _position(self, field: int) -> int | None:
        offsets, entry = self.start - _number(self.raw, self.start, "i"), 4 + 2 * field
        is_listed = entry < _number(self.raw, offsets, "H")
        offset = _number(self.raw, offsets + entry, "H") if is_listed else 0
        return self.start + offset if offset else None
