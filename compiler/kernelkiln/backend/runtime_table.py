"""The runtime's functions in the order of a library's table, and the version of that runtime."""

from __future__ import annotations

import hashlib
from functools import cache
from pathlib import Path

from kernelkiln import abi

SYMBOLS = tuple(f.symbol(device) for f in abi.RUNTIME.values() for device in f.devices)


@cache
def version() -> int:
    """Any change counts, since generated code relies on what functions do, not only on structs."""
    sources = sorted((Path(__file__).parents[1] / "runtime").rglob("*.[ch]"))
    return int.from_bytes(hashlib.sha256(b"".join(map(Path.read_bytes, sources))).digest()[:7])
