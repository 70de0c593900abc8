"""What the benchmarks share: the clock of `kernelkiln bench`, tables, and the machine's name."""

from __future__ import annotations

import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path

from kernelkiln.audit.timing import best_times, fastest, spelled

__all__ = ["best_times", "fastest", "machine", "spelled", "table"]


def table(header: Sequence[str], rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """Markdown that also lines up in a terminal. All but the first `left` columns are figures."""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * (width - 1) + "-:"[n >= left] for n, width in enumerate(widths)]

    def line(cells: Sequence[str]) -> str:
        padded = (f"{cell:{'<>'[n >= left]}{widths[n]}}" for n, cell in enumerate(cells))
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, [header, rule, *rows]))


def machine() -> str:
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    name = facts.get("model name", platform.machine())
    if "cpu family" in facts:
        name += f" (family {facts['cpu family']}, model {facts.get('model')})"
    virtual = ", virtual" if "hypervisor" in facts.get("flags", "").split() else ""
    return f"{len(os.sched_getaffinity(0))} CPUs of {name}{virtual}"
