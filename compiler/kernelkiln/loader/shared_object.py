"""Opens a library's `.so` file, safely and afresh."""

from __future__ import annotations

import ctypes
import os
import platform
import struct
import tempfile
import uuid
from pathlib import Path
from typing import IO

from . import _abi

_MACHINES = {62: "x86_64", 183: "aarch64"}
_ELF_HEADER = struct.Struct("<4s14xH20xQ10xHH")


def open_library(file: Path, name: str) -> _abi.Library:
    inode = _check_whole(file)
    try:
        handle = ctypes.CDLL(_spelling_for(file, inode))
        table = handle[f"{name}_kernelkiln_library"]
    except AttributeError:
        raise OSError(f"{file} is not a kernelkiln library called '{name}'") from None
    table.restype = ctypes.POINTER(_abi.Library)
    library: _abi.Library = table().contents
    if library.version > _abi.VERSION:
        raise OSError(f"{file} was built by a newer kernelkiln; upgrade this one to load it")
    return library


def open_copy(contents: bytes) -> ctypes.CDLL:
    """Load exactly these bytes, with data that nobody else shares."""
    try:
        # A file in memory works even where the temporary folder may not hold programs.
        with open(os.memfd_create("kernelkiln"), "wb") as file:  # noqa: PTH123
            return _write_and_open(file, Path(f"/proc/self/fd/{file.fileno()}"), contents)
    except (OSError, AttributeError):
        with tempfile.NamedTemporaryFile(suffix=".so") as named:
            return _write_and_open(named.file, Path(named.name), contents)


def _write_and_open(file: IO[bytes], path: Path, contents: bytes) -> ctypes.CDLL:
    file.write(contents)
    file.flush()
    return ctypes.CDLL(_spelling_for(path, uuid.uuid4().int))


def _check_whole(file: Path) -> int:
    """The system would map a truncated file, and crash on touching what is missing."""
    with file.open("rb") as stream:
        header, status = stream.read(_ELF_HEADER.size), os.fstat(stream.fileno())
    if len(header) == _ELF_HEADER.size:
        magic, machine, sections_start, section_size, sections = _ELF_HEADER.unpack(header)
        if magic != b"\x7fELF":
            raise OSError(f"{file} is not a shared library")
        if (built_for := _MACHINES.get(machine, "another machine")) != platform.machine():
            raise OSError(f"{file} was built for {built_for}, not for {platform.machine()}")
        if status.st_size >= sections_start + section_size * sections:
            return status.st_ino
    raise OSError(f"{file} is truncated; build it again")


def _spelling_for(file: Path, inode: int) -> str:
    """`dlopen` gives the old library for a path that it has seen, even after a rebuild.

    So each file gets a path of its own, with its inode spelt out in steps that go nowhere.
    """
    steps = "".join("./" if bit == "1" else ".//" for bit in f"{inode:b}")
    return f"{file.parent}/{steps}{file.name}"
