"""An AMD GPU object to an HSACO, with no GPU and no ROCm."""

from __future__ import annotations

import io
from typing import Any

import msgpack
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import NoteSection

from kernelkiln.backend import zig
from kernelkiln.diagnostics import CompileError


def link(object_code: bytes) -> tuple[bytes, dict[str, dict[str, int]]]:
    """The HSACO, and what each kernel uses of the device."""
    hsaco = zig.link(["ld.lld", "-shared", "--no-undefined"], [object_code])
    return hsaco, {
        kernel[".name"]: {
            "registers": kernel[".vgpr_count"],
            "shared_bytes": kernel[".group_segment_fixed_size"],
            "spill_bytes": kernel[".private_segment_fixed_size"],
        }
        for kernel in metadata(hsaco)["amdhsa.kernels"]
    }


def metadata(hsaco: bytes) -> Any:
    for section in ELFFile(io.BytesIO(hsaco)).iter_sections():
        for note in section.iter_notes() if isinstance(section, NoteSection) else ():
            if note["n_name"] == "AMDGPU":
                return msgpack.unpackb(note["n_descdata"])
    raise CompileError("the HSACO carries no kernel metadata")
