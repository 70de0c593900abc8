"""kernelkiln as a contender that is never timed. It reports the vector work of its call."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from benchmarks.suite import ours
from benchmarks.suite.cases import Case
from benchmarks.suite.contender import Call
from benchmarks.suite.floors.counting import WorkCounter

VERSION = ours.VERSION


def _start_counting() -> WorkCounter | None:
    ours.library()
    try:
        return WorkCounter(next(Path(os.environ[ours.LIBRARY_VARIABLE]).glob("lib*.so")))
    except PermissionError:
        return None


_COUNTER = _start_counting()


def prepare(case: Case, arguments: tuple[Any, ...]) -> Call | None:
    return ours.prepare(case, arguments) if _COUNTER else None


def vector_work() -> dict[str, int]:
    return _COUNTER.take() if _COUNTER else {}
