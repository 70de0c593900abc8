"""A library's x86-64 code as basic blocks, and the vector work of each instruction."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

_REGISTER_BYTES = {"x": 16, "y": 32, "z": 64}
_MEMORY_BYTES = {"byte": 1, "word": 2, "dword": 4, "qword": 8}
_MEMORY_BYTES |= {f"{letter}mmword": size for letter, size in _REGISTER_BYTES.items()}
_KINDS = {
    "add": r"v?(add|sub)[ps][sd] ",
    "multiply": r"v?(mul|fn?m(add|sub)\w+)[ps][sd] ",
    "divide_f32": r"v?div[ps]s ",
    "divide_f64": r"v?div[ps]d ",
    "root_f32": r"v?sqrt[ps]s ",
    "root_f64": r"v?sqrt[ps]d ",
}
# Moves, stores, broadcasts from memory and zeroing may all be done with no vector unit.
_FREE = r"v?(mov|pmovmsk)|\w+ \w+ ptr|vp?broadcast.* ptr|v?p?xor\w* (\w+,)?(\w+),\3$"
_TRANSFER = re.compile(r"(?:notrack |bnd )?(?:j\w+|call|ret)\b(?: (?:0x)?([0-9a-f]+)\b)?")


class Instruction(NamedTuple):
    address: int
    size: int
    text: str

    @property
    def is_movable(self) -> bool:
        """It does the same at any other address, and is not padding, which may never run."""
        return not (_TRANSFER.match(self.text) or "rip" in self.text or "nop" in self.text)


def basic_blocks(library: Path) -> Iterator[list[Instruction]]:
    code = _disassemble(library)
    starts = set()
    for address, size, text in code:
        if transfer := _TRANSFER.match(text):
            starts |= {address + size, int(transfer[1] or "0", 16)}
    cuts = [n for n, instruction in enumerate(code) if instruction.address in starts]
    return (code[start:end] for start, end in pairwise([0, *cuts, len(code)]))


def _disassemble(library: Path) -> list[Instruction]:
    command = ["objdump", "-d", "-j", ".text", "-M", "intel", "--no-show-raw-insn", str(library)]
    listing = subprocess.check_output(command, text=True).lower()
    lines = re.findall(r"^ *([0-9a-f]+):\s+([^#\n]*)", listing, re.MULTILINE)
    return [
        Instruction(int(start, 16), int(end, 16) - int(start, 16), " ".join(text.split()))
        for (start, text), (end, _) in pairwise(lines)
    ]


@cache
def vector_work(text: str) -> dict[str, int]:
    """Bytes of each kind. A narrow instruction counts as part of a wide one, which is a bound."""
    if not (registers := re.findall(r"\b([xyz])mm\d", text)):
        return {}
    width = _REGISTER_BYTES[max(registers)]
    work = {kind: width for kind, pattern in _KINDS.items() if re.match(pattern, text)}
    if not re.match(_FREE, text):
        work["any"] = width
    if memory := re.search(r"([ ,])(\w+) (ptr|bcst)", text):
        work["store" if memory[1] == " " else "load"] = _MEMORY_BYTES[memory[2]]
    return work
