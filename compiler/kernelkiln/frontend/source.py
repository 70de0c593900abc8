"""Finds the line of the user's code that is running."""

from __future__ import annotations

import linecache
import sys
import sysconfig
import traceback
from functools import lru_cache
from pathlib import Path
from types import CodeType

import numpy as np

from kernelkiln.diagnostics import CompileError, Location

_OUR_FOLDERS = (f"{Path(__file__).parents[1]}/", f"{Path(np.__file__).parent}/", "<frozen ")
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + "/"


def here() -> Location | None:
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if _is_users(frame.f_code):
            return _location(frame.f_code, frame.f_lasti)
    return None


def error(message: str, note: str | None = None) -> CompileError:
    return CompileError(message, here(), note)


def as_compile_error(fault: BaseException) -> CompileError:
    """An exception from a spec, as an error at the innermost line of the user's code."""
    if isinstance(fault, SyntaxError) and fault.filename:
        line, column = fault.lineno or 1, max(fault.offset or 1, 1)
        end = (fault.end_offset or 0) if fault.end_lineno == line else 0
        return CompileError(fault.msg, Location(_shown(fault.filename), line, column, end))
    location = None
    entry = fault.__traceback__
    while entry:
        if _is_users(entry.tb_frame.f_code):
            location = _location(entry.tb_frame.f_code, entry.tb_lasti)
        entry = entry.tb_next
    if isinstance(fault, CompileError):
        return CompileError(fault.message, fault.location or location, fault.note)
    return CompileError(f"{type(fault).__name__}: {fault}", location)


def _is_users(code: CodeType) -> bool:
    file = code.co_filename
    if file.startswith(_STANDARD_LIBRARY) and "-packages/" not in file:
        return False
    return not file.startswith(_OUR_FOLDERS)


def _location(code: CodeType, instruction: int) -> Location:
    line, last_line, start, end = _positions(_ByIdentity(code))[instruction // 2]
    line = line or code.co_firstlineno
    # Python counts columns in bytes.
    text = linecache.getline(code.co_filename, line).rstrip().encode()
    stop = end if end and last_line == line else len(text)
    first, last = (len(text[:n].decode(errors="ignore")) if text else n for n in (start or 0, stop))
    return Location(_shown(code.co_filename), line, first + 1, last + 1)


class _ByIdentity:
    """Hashing a code object takes time in proportion to its size, and ignores its file."""

    def __init__(self, code: CodeType) -> None:
        self.code = code

    def __hash__(self) -> int:
        return id(self.code)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByIdentity) and other.code is self.code


@lru_cache(maxsize=64)
def _positions(key: _ByIdentity) -> list[tuple[int | None, ...]]:
    return list(key.code.co_positions())


def _shown(file: str) -> str:
    return file.removeprefix(f"{Path.cwd()}/")
