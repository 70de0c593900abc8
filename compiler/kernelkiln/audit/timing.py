"""Timing on a noisy machine: contenders take turns, and each keeps its best round."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence

Call = Callable[[], object]

_ROUND_SECONDS = 0.02


def best_times(calls: Sequence[Call], rounds: int, prepare: Call | None = None) -> list[float]:
    """Seconds for one call of each. `prepare` runs before every call, and is not timed."""
    best = [float("inf")] * len(calls)
    for _ in range(rounds):
        best = [
            min(so_far, fastest(call, prepare)) for so_far, call in zip(best, calls, strict=True)
        ]
    return best


def fastest(call: Call, prepare: Call | None = None) -> float:
    """One round: as many calls as start within its time."""
    clock, best = time.perf_counter, float("inf")
    end = (start := clock()) + _ROUND_SECONDS
    while start < end:
        if prepare:
            prepare()
            start = clock()
        call()
        best = min(best, clock() - start)
        start = clock()
    return best


def spelled(seconds: float) -> str:
    for unit, name in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")):
        if seconds >= unit:
            return f"{seconds / unit:.{0 if seconds >= 100 * unit else 1}f} {name}"
    return f"{seconds * 1e9:.0f} ns"
