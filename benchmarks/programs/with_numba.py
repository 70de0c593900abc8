"""The same source under numba's defaults: one thread, and no checks of indices."""

from __future__ import annotations

import inspect
import sys

import numba
import numba.extending

from benchmarks.programs.calling import Call, fastest
from benchmarks.programs.catalog import PROGRAMS as CASES
from benchmarks.programs.program import Arguments, Program

__all__ = ["CASES", "fastest"]

VERSION = numba.__version__

for _name in {program.function.__module__ for program in CASES.values()}:
    for _, _helper in inspect.getmembers(sys.modules[_name], inspect.isfunction):
        numba.extending.register_jitable(_helper)


def prepare(program: Program, arguments: Arguments) -> Call:
    return Call(numba.njit(program.function), arguments)
