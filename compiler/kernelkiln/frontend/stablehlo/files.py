"""The text of a spec that is saved as text, as MLIR bytecode, or by `Exported.serialize()`."""

from __future__ import annotations

import codecs
import importlib.util
import linecache
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from kernelkiln import limits
from kernelkiln.diagnostics import CompileError, Location
from kernelkiln.frontend.file_names import STABLEHLO_SUFFIXES
from kernelkiln.frontend.stablehlo.serialized import Export, is_export, read_export

_BYTECODE = b"ML\xefR"
_HOW_TO_EXPORT = (
    "write text instead: in JAX, export.export(jit(f))(*shapes).mlir_module();"
    " from bytecode, stablehlo-translate --deserialize"
)
_NO_JAX = 3
_PRINT_BYTECODE = f"""
import sys
try:
    from jax.extend.mlir import deserialize_portable_artifact
    from jax.interpreters.mlir import make_ir_context
except ImportError:
    sys.exit({_NO_JAX})
with make_ir_context():
    module = deserialize_portable_artifact(sys.stdin.buffer.read())
    sys.stdout.buffer.write(module.operation.get_asm(binary=True, enable_debug_info=True))
"""


@dataclass(frozen=True)
class Contents:
    text: str
    file: str
    """What positions in the text are said to be in."""
    export: Export | None = None


def read_contents(path: Path) -> Contents:
    contents = _read(path)
    # So that errors and reports quote its lines, however it was saved.
    text, file = contents.text, contents.file
    linecache.cache[file] = (len(text), None, text.split("\n"), file)
    return contents


def _read(path: Path) -> Contents:
    try:
        raw = limits.read_file(path)
    except OSError as fault:
        raise CompileError(f"cannot read {path}: {fault.strerror}") from None
    if raw.startswith(_BYTECODE):
        return _printed(raw, path, "MLIR bytecode")
    is_named_so = path.suffix.lower() in STABLEHLO_SUFFIXES
    if is_export(raw):
        export = read_export(raw, path)
        return _printed(export.bytecode, path, "a serialized JAX export", export)
    if not is_named_so and b"func.func" not in raw.replace(b"\0", b""):
        note = "the name of a Python spec ends in .py"
        raise CompileError(f"the spec {path} is neither a .py file nor StableHLO", note=note)
    return Contents(_decoded(raw, path), str(path))


def _decoded(raw: bytes, path: Path) -> str:
    # Windows' shell writes UTF-16 when it redirects a program's output.
    is_wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = raw.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError as fault:
        before = fault.object[: fault.start]
        where = Location(str(path), before.count(b"\n") + 1, len(before) - before.rfind(b"\n"))
        note = f"save it as UTF-8; if it is binary, {_HOW_TO_EXPORT}"
        raise CompileError("this is not UTF-8 text", where, note) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _printed(bytecode: bytes, path: Path, kind: str, export: Export | None = None) -> Contents:
    """JAX runs in a process of its own, since MLIR may abort on damaged bytecode."""
    command = [sys.executable, "-P", "-c", _PRINT_BYTECODE]
    has_jax = importlib.util.find_spec("jax") is not None
    done = subprocess.run(command, input=bytecode, capture_output=True) if has_jax else None
    if done is None or done.returncode == _NO_JAX:
        raise CompileError(
            f"{path} is {kind}, which can be read only where JAX is installed",
            note=f"pip install jax, or {_HOW_TO_EXPORT}",
        )
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:300]
        raise CompileError(
            f"{path} is {kind} that is cut short, damaged, or newer than the installed JAX",
            note=f"{_HOW_TO_EXPORT}. JAX says: {said or 'nothing'}",
        )
    return Contents(done.stdout.decode(errors="replace"), f"{path} (as text)", export)
