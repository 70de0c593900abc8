"""Timing on a noisy machine: contenders take turns, and each keeps its best round."""

from __future__ import annotations

import os
import platform
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path

Call = Callable[[], object]

_ROUND_SECONDS = 0.02


def best_times(calls: Sequence[Call], rounds: int) -> list[float]:
    """Seconds for one call of each."""
    best = [float("inf")] * len(calls)
    for _ in range(rounds):
        best = [min(so_far, _round(call)) for so_far, call in zip(best, calls, strict=True)]
    return best


def _round(call: Call) -> float:
    """The fastest of at least two calls."""
    times: list[float] = []
    while len(times) < 2 or sum(times) < _ROUND_SECONDS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def spelled(seconds: float) -> str:
    for unit, name in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")):
        if seconds >= unit:
            return f"{seconds / unit:.{0 if seconds >= 100 * unit else 1}f} {name}"
    return f"{seconds * 1e9:.0f} ns"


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
