"""A library as a static archive: one object that holds its code and its own copy of the runtime."""

from __future__ import annotations

import io
from collections.abc import Sequence

from elftools.elf.elffile import ELFFile

from kernelkiln.backend import zig
from kernelkiln.backend.link import link_object


def static_archive(library: str, architecture: str, objects: Sequence[bytes]) -> bytes:
    member = {f"{library}.o": _prefix_hidden(link_object(architecture, objects), library)}
    return zig.make("library.a", ["ar", "rcsD", "library.a", *member], member)


def _prefix_hidden(code: bytes, library: str) -> bytes:
    """Hidden symbols still collide in a static link, and every library has the runtime's.

    zig's objcopy cannot rename them, so a longer string table goes at the end of the file.
    """
    elf, edited = ELFFile(io.BytesIO(code)), bytearray(code)
    (symbols,) = elf.iter_sections("SHT_SYMTAB")
    strings = elf.get_section(symbols["sh_link"])
    names = bytearray(strings.data())
    for number, symbol in enumerate(symbols.iter_symbols()):  # type: ignore[attr-defined]
        is_ours = symbol["st_shndx"] != "SHN_UNDEF" and symbol["st_info"]["bind"] != "STB_LOCAL"
        if is_ours and symbol["st_other"]["visibility"] == "STV_HIDDEN":
            symbol.entry["st_name"] = len(names)
            names += f"{library}.{symbol.name}\0".encode()
            position = symbols["sh_offset"] + number * symbols["sh_entsize"]
            _overwrite(edited, position, elf.structs.Elf_Sym.build(symbol.entry))
    strings.header["sh_offset"], strings.header["sh_size"] = len(code), len(names)
    position = elf["e_shoff"] + symbols["sh_link"] * elf["e_shentsize"]
    _overwrite(edited, position, elf.structs.Elf_Shdr.build(strings.header))
    return bytes(edited + names)


def _overwrite(data: bytearray, position: int, part: bytes) -> None:
    data[position : position + len(part)] = part
