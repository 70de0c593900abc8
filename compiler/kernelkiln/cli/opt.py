"""Run passes on IR text, and print the result.

    kernelkiln opt dump/softmax_f32/00-import.mlir --pass simplify --pass fuse

`kernelkiln build --dump-ir` writes such files. With no pass, the text is only checked and printed.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from kernelkiln import limits
from kernelkiln.diagnostics import CompileError
from kernelkiln.dialects.builtin import parse_module
from kernelkiln.ir.printer import print_ir
from kernelkiln.ir.verifier import verify
from kernelkiln.pipeline import PASSES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", nargs="?", help="IR text, or - for standard input")
    parser.add_argument(
        "--pass",
        metavar="NAME",
        dest="passes",
        action="extend",
        nargs="+",
        default=[],
        help="passes to run, in order; may be repeated",
    )
    parser.add_argument(
        "--list", action="store_true", help="name the passes, in the pipeline's order"
    )
    parser.add_argument("--locations", action="store_true", help="print each op's source position")
    parser.add_argument("--generic", action="store_true", help="print MLIR's generic form")


def run(arguments: argparse.Namespace) -> int:
    if arguments.list:
        for name, function in PASSES.items():
            summary = (sys.modules[function.__module__].__doc__ or "").partition("\n")[0]
            print(f"{name:22} {summary}")
        return 0
    if arguments.file is None:
        arguments.usage_error("give a FILE, or --list")
    if unknown := [name for name in arguments.passes if name not in PASSES]:
        arguments.usage_error(f"unknown pass '{unknown[0]}'; --list names them")
    module = parse_module(_read(arguments.file), arguments.file)
    verify(module)
    for name in arguments.passes:
        try:
            PASSES[name](module)
        except CompileError:
            raise
        except Exception as fault:  # Valid IR is not always IR that the earlier passes can produce.
            note = "each pass expects what the earlier ones in --list produce"
            raise CompileError(f"{name} cannot run on this IR: {fault!r}", note=note) from fault
        verify(module)
    sys.stdout.write(print_ir(module, locations=arguments.locations, generic=arguments.generic))
    return 0


def _read(file: str) -> str:
    data = (
        limits.read_stream(sys.stdin.buffer, file) if file == "-" else limits.read_file(Path(file))
    )
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as fault:
        raise CompileError(f"{file} is not UTF-8 text: {fault}") from None
