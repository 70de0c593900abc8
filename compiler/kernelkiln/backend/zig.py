"""zig, from its wheel: our C compiler and linker for every target."""

from __future__ import annotations

import subprocess
from importlib.util import find_spec
from pathlib import Path

from kernelkiln.diagnostics import CompileError


def run_zig(*arguments: str | Path, cwd: Path) -> None:
    package = find_spec("ziglang")
    if package is None or package.origin is None:
        raise CompileError("the ziglang package is missing", note="pip install ziglang")
    command = [Path(package.origin).with_name("zig"), *arguments]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise CompileError(f"zig {arguments[0]} failed:\n{done.stderr.strip()}")
