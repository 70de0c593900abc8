"""Each program as a library of its own, so that its build is timed alone."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import kernelkiln as kk
from benchmarks.programs.calling import Call, fastest
from benchmarks.programs.catalog import PROGRAMS as CASES
from benchmarks.programs.program import Arguments, Function, Program
from benchmarks.suite.contender import ROOT

__all__ = ["CASES", "fastest"]

VERSION = version("kernelkiln")
FOLDER_VARIABLE = "KERNELKILN_BENCH_PROGRAMS"


def build(program: Program, folder: Path) -> float:
    """For the default targets, by the command line. Gives the seconds that it took."""
    spec = folder / f"of_{program.name}.py"
    spec.write_text(program.spec)
    command = [sys.executable, "-m", "kernelkiln", "build", str(spec), "-o", str(folder)]
    settings = os.environ | {"PYTHONPATH": f"{ROOT}:{ROOT / 'compiler'}"}
    start = time.perf_counter()
    subprocess.run(command, env=settings, capture_output=True, text=True, check=True)
    return time.perf_counter() - start


def load(program: Program, folder: Path) -> Function:
    kernel: Function = getattr(kk.load(folder / f"of_{program.name}"), program.name)
    return kernel


def prepare(program: Program, arguments: Arguments) -> Call:
    return Call(load(program, Path(os.environ[FOLDER_VARIABLE])), arguments)
