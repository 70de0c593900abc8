"""Each kernel's time in f32, beside a copy, PyTorch's own kernels and torch.compile."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from ci.gpu_suite import cuda
from ci.gpu_suite.cases import CASES, Case, optional
from ci.gpu_suite.cuda import Buffer
from ci.gpu_suite.report import Report

Work = Callable[[], object]

_SHAPES = [(32_768, 4096), (1 << 20, 128)]
"""512 MiB: far more than any cache, and long enough to hide the time that Python takes."""
_SMALL_SHAPES = [(8, 128)]
_SHARE_OF_COPY = 0.9
_NOISE = 1.02
_PEERS = ("torch", "compiled")


def run(fused: Any, small: bool, report: Report) -> None:
    """Prints a table. A row that misses a goal counts as a failure."""
    torch = _find_torch(report)
    shapes = _SMALL_SHAPES if small else _SHAPES
    time = partial(_best_times, rounds=1 if small else 5, repeats=1 if small else 20)
    block = np.zeros(shapes[0], np.float32)
    copy = partial(cuda.copy, Buffer.of(block), Buffer.of(block), block.nbytes)
    bandwidth = 2 * block.nbytes / time({"copy": copy})["copy"]
    del copy
    print(f"\ncopy: {bandwidth / 1e9:.0f} GB/s, reads and writes together")
    print(f"{'kernel':14}{'shape':>16}{'µs':>9}{'of copy':>9}{'torch':>9}{'compiled':>9}")

    def measure(name: str, shape: tuple[int, ...]) -> None:
        case = CASES[name]
        on_host = case.arguments(shape, np.float32)
        ours, moved = _ours(getattr(fused, name), on_host)
        times = {}
        for peer in _PEERS if torch else ():
            try:
                work = _theirs(torch, case, on_host, compiles=peer == "compiled")
                times[peer] = time({"ours": ours, peer: work})
            except Exception as fault:
                report.skip(f"{name} of {shape} beside {peer}", repr(fault))
        own = min(pair["ours"] for pair in [time({"ours": ours}), *times.values()])
        share = moved / own / bandwidth
        is_behind = "compiled" in times and own > times["compiled"]["compiled"] * _NOISE
        is_miss = (share < _SHARE_OF_COPY or is_behind) and case.is_memory_bound and not small
        report.failures += is_miss
        theirs = "".join(f"{times[p][p] * 1e6:9.0f}" if p in times else f"{'-':>9}" for p in _PEERS)
        row = f"{name:14}{shape!s:>16}{own * 1e6:9.0f}{share:9.0%}{theirs}"
        print(row + "  too slow" * is_miss, flush=True)

    for name, shape in itertools.product(CASES, shapes):
        report.run(f"timing {name} of {shape}", partial(measure, name, shape))


def _find_torch(report: Report) -> Any:
    try:
        torch = optional("torch")
        if torch and torch.cuda.is_available():
            return torch
        reason = "no PyTorch with CUDA"
    except Exception as fault:
        reason = repr(fault)
    report.skip("timings beside PyTorch", reason)
    return None


def _ours(kernel: Callable[..., Any], on_host: list[Any]) -> tuple[Work, int]:
    """Also the bytes that must be read or written at the least."""
    arguments = [Buffer.of(a) if np.ndim(a) else a for a in on_host]
    out = kernel(*arguments)
    moved = sum(a.nbytes for a in on_host if np.ndim(a)) + cuda.read(out).nbytes
    return partial(kernel, *arguments, out=out), moved


def _theirs(torch: Any, case: Case, on_host: list[Any], compiles: bool) -> Work:
    def function(*given: Any) -> Any:
        return case.in_torch(torch, *given)

    tensors = [torch.from_numpy(a).cuda() if np.ndim(a) else a for a in on_host]
    if not compiles:
        return partial(function, *tensors)
    torch.compiler.reset()
    return partial(torch.compile(function, dynamic=False), *tensors)


def _best_times(contenders: dict[str, Work], rounds: int, repeats: int) -> dict[str, float]:
    """They take turns, so that a change of clock speed favours none."""
    times = [[cuda.seconds(work, repeats) for work in contenders.values()] for _ in range(rounds)]
    return dict(zip(contenders, map(min, zip(*times, strict=True)), strict=True))
