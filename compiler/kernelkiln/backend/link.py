"""Links objects with the C runtime into a shared library."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path

from kernelkiln.backend.zig import run_zig

RUNTIME = Path(__file__).parents[1] / "runtime"
OLDEST_GLIBC = "2.17"
C_FLAGS = ("-std=gnu11", "-O2", "-fPIC", "-fvisibility=hidden", "-fno-strict-aliasing")


def link(file_name: str, architecture: str, objects: Sequence[bytes]) -> bytes:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        names = [f"{number}.o" for number in range(len(objects))]
        for object_name, code in zip(names, objects, strict=True):
            (folder / object_name).write_bytes(code)
        run_zig(
            "cc",
            f"--target={architecture}-linux-gnu.{OLDEST_GLIBC}",
            *C_FLAGS,
            "-shared",
            "-s",
            "-Wl,-z,defs",
            "-Wl,--gc-sections",
            f"-Wl,-soname,{file_name}",
            *sorted(RUNTIME.glob("*.c")),
            *names,
            "-o",
            "library.so",
            cwd=folder,
        )
        return (folder / "library.so").read_bytes()
