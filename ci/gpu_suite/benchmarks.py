"""Each kernel's time in f32, beside a copy, PyTorch's own kernels and torch.compile."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from ci.gpu_suite import cuda
from ci.gpu_suite.cases import CASES, optional
from ci.gpu_suite.cuda import Buffer

Work = Callable[[], object]

_SHAPES = [(32_768, 4096), (1 << 20, 128)]
"""512 MiB: far more than any cache, and long enough to hide the time that Python takes."""
_SMALL_SHAPES = [(8, 128)]
_SHARE_OF_COPY = 0.9
_NOISE = 1.02


def run(fused: Any, small: bool) -> int:
    """Prints a table, and returns how many rows miss a goal."""
    torch = optional("torch")
    torch = torch if torch and torch.cuda.is_available() else None
    shapes = _SMALL_SHAPES if small else _SHAPES
    time = partial(_best_times, rounds=1 if small else 5, repeats=1 if small else 20)
    block = np.zeros(shapes[0], np.float32)
    (copy_time,) = time([partial(cuda.copy, Buffer.of(block), Buffer.of(block), block.nbytes)])
    bandwidth = 2 * block.nbytes / copy_time
    print(f"\ncopy: {bandwidth / 1e9:.0f} GB/s, reads and writes together")
    print(f"{'kernel':14}{'shape':>16}{'µs':>9}{'of copy':>9}{'torch':>9}{'compiled':>9}")
    misses = 0
    for name, case in CASES.items():
        for shape in shapes:
            contenders, moved = _contenders(getattr(fused, name), name, shape, torch)
            ours, *others = time(contenders)
            share = moved / ours / bandwidth
            is_slow = share < _SHARE_OF_COPY or bool(others and ours > others[-1] * _NOISE)
            is_miss = is_slow and case.is_memory_bound and not small
            misses += is_miss
            theirs = "".join(f"{t * 1e6:9.0f}" for t in others) or f"{'-':>9}" * 2
            row = f"{name:14}{shape!s:>16}{ours * 1e6:9.0f}{share:9.0%}{theirs}"
            print(row + "  too slow" * is_miss, flush=True)
    return misses


def _contenders(
    kernel: Callable[..., Any], name: str, shape: tuple[int, ...], torch: Any
) -> tuple[list[Work], int]:
    """Ours comes first. Also the bytes that must be read or written at the least."""
    case = CASES[name]
    on_host = case.arguments(shape, np.float32)
    arguments = [Buffer.of(a) if np.ndim(a) else a for a in on_host]
    out = kernel(*arguments)
    moved = sum(a.nbytes for a in on_host if np.ndim(a)) + cuda.read(out).nbytes
    contenders: list[Work] = [partial(kernel, *arguments, out=out)]
    if torch:
        tensors = [torch.from_numpy(a).cuda() if np.ndim(a) else a for a in on_host]
        torch.compiler.reset()
        compiled = torch.compile(lambda *given: case.in_torch(torch, *given), dynamic=False)
        contenders += [partial(case.in_torch, torch, *tensors), partial(compiled, *tensors)]
    return contenders, moved


def _best_times(contenders: list[Work], rounds: int, repeats: int) -> list[float]:
    """They take turns, so that a change of clock speed favours none."""
    times = [[cuda.seconds(work, repeats) for work in contenders] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]
