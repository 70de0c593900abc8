"""Loads this release's runtime beside a library of another, for its deferred code to run on."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence

from kernelkiln import abi
from kernelkiln.loader.native import keep_forever
from kernelkiln.loader.shared_object import SharedObject, open_copy
from kernelkiln.targets import Targets
from kernelkiln.targets.cpus import CPU_LEVELS

_companions: dict[str, SharedObject] = {}
"""By ISA level. All parents share them, and so their threads and GPU pools."""


def attached(
    code: bytes, target: str, parent_symbols: Sequence[str], link: Callable[[str], bytes]
) -> bytes:
    """A deferred object, told where its companion is. `link` builds one for an ISA level."""
    level = target if target in CPU_LEVELS else Targets.of([]).host.name
    if level not in _companions:
        _companions[level] = open_copy(link(level), abi.COMPANION_SYMBOL)
        keep_forever(_companions[level])
    words = (ctypes.c_int64 * len(abi.COMPANION.fields))()
    keep_forever(words)
    own = ctypes.PYFUNCTYPE(ctypes.c_void_p)(_companions[level].entry)()
    device = "cpu" if target in CPU_LEVELS else "hip" if target.startswith("gfx") else "cuda"
    places = map(list(parent_symbols).index, abi.parent_symbols(device))
    words[:] = [*(ctypes.c_int64 * 2).from_address(own), *places]
    address = bytes(ctypes.c_void_p(ctypes.addressof(words)))
    return code.replace(abi.COMPANION_MARK, address.ljust(len(abi.COMPANION_MARK), b"\0"))
