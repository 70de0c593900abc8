"""Timing on a noisy machine: contenders take turns, and each keeps its best round."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence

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
    return f"{seconds * 1e3:.1f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.0f} µs"
