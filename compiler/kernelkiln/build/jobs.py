"""What the workers do: everything that needs LLVM."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from pathlib import Path

from kernelkiln import pipeline
from kernelkiln.backend import emit
from kernelkiln.backend.deferred_object import emit_deferred
from kernelkiln.backend.library_module import library_module
from kernelkiln.build.archive import Archive
from kernelkiln.diagnostics import CompileError
from kernelkiln.dialects.builtin import parse_module
from kernelkiln.ir.printer import print_ir
from kernelkiln.targets import CPU_LEVELS, GPUS, Targets


def compile_variant(text: str, key: str, dump: Path | None) -> Archive:
    module = parse_module(text)
    numbers = count()

    def after_pass(name: str) -> None:
        if dump:
            (dump / f"{next(numbers):02}-{name}.mlir").write_text(print_ir(module))

    if dump:
        dump.mkdir(parents=True, exist_ok=True)
    after_pass("import")
    try:
        pipeline.lower(module, after_pass)
        emitted = emit.emit(module)
    except CompileError as fault:
        fault.location = fault.location or module.location
        raise
    return Archive(key, emitted.object_code, emitted.files, emitted.resources)


def compile_deferred(text: str, target: str, runtime_symbols: Sequence[str], key: str) -> Archive:
    module = parse_module(text)
    module.attrs["targets"] = (_nearest_target(target),)
    try:
        pipeline.lower(module)
        emitted = emit_deferred(module, runtime_symbols)
    except CompileError as fault:
        fault.location = None  # A position in the embedded text would mean nothing to the user.
        raise
    return Archive(key, emitted.object_code, emitted.files, emitted.resources)


def _nearest_target(target: str) -> str:
    """An NVIDIA GPU that we do not know runs the PTX of an older one."""
    if target in CPU_LEVELS or target in GPUS or not target.startswith("sm_"):
        return target
    older = (f"compute_{number}" for number in range(int(target.removeprefix("sm_")), 0, -1))
    return next((name for name in older if name in GPUS), target)


def compile_library_table(name: str, targets: Targets, variants: list[str], manifest: str) -> bytes:
    return emit.host_object(library_module(name, targets, variants, manifest))
