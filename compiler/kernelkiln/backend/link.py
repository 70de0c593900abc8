"""Links objects with the C runtime into a shared library, or into one object."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path

from kernelkiln.backend.zig import run_zig

RUNTIME = Path(__file__).parents[1] / "runtime"
OLDEST_GLIBC = "2.17"
C_FLAGS = ("-std=gnu11", "-O2", "-fPIC", "-fvisibility=hidden", "-fno-strict-aliasing")


def link(file_name: str, architecture: str, objects: Sequence[bytes]) -> bytes:
    flags = "-shared", "-s", "-Wl,-z,defs", "-Wl,--gc-sections", f"-Wl,-soname,{file_name}"
    return _with_runtime(architecture, objects, flags, "library.so")


def link_object(architecture: str, objects: Sequence[bytes]) -> bytes:
    """One relocatable object. Debug information would hold this machine's paths."""
    return _with_runtime(architecture, objects, ("-r", "-g0"), "library.o")


def _with_runtime(
    architecture: str, objects: Sequence[bytes], flags: Sequence[str], output: str
) -> bytes:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        names = [f"{number}.o" for number in range(len(objects))]
        for object_name, code in zip(names, objects, strict=True):
            (folder / object_name).write_bytes(code)
        run_zig(
            "cc",
            f"--target={architecture}-linux-gnu.{OLDEST_GLIBC}",
            *C_FLAGS,
            *flags,
            *sorted(RUNTIME.glob("*.c")),
            *names,
            "-o",
            output,
            cwd=folder,
        )
        return (folder / output).read_bytes()
