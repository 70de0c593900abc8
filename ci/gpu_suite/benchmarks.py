"""A table of kernels' times, beside a copy, PyTorch's own kernels and torch.compile."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, partial
from typing import Any

import numpy as np
from ci.gpu_suite import cuda
from ci.gpu_suite.cases import Array, optional
from ci.gpu_suite.cuda import Buffer
from ci.gpu_suite.report import Report

Work = Callable[[], object]

_COPIED_BYTES, _SMALL_COPIED_BYTES = 512 << 20, 4096
_SHARE_OF_COPY, _SHARE_OF_BLAS = 0.9, 0.8
_NOISE = 1.02
_PEERS = ("torch", "compiled")
_ROUNDS, _MOST_REPEATS = 5, 20
_ROUND_SECONDS = 0.2
"""A slow kernel is repeated less, so that it cannot use up its part's time."""
_ROW = "{:24}{:>22}{:>10}{:>9}{:>8}{:>10}{:>10}"


class Goal(Enum):
    NONE = auto()
    COPY = auto()
    """90% of a copy's bandwidth, and no slower than torch.compile."""
    COMPILED = auto()
    """No slower than torch.compile."""
    BLAS = auto()
    """80% of the speed of PyTorch's own kernels, which are cuBLAS's or cuDNN's."""

    def is_missed(self, share_of_copy: float, paces: Mapping[str, float]) -> bool:
        """A pace is our speed over a peer's. A peer that did not run sets no goal."""
        is_behind = paces.get("compiled", 1) * _NOISE < 1
        return {
            Goal.NONE: False,
            Goal.COPY: share_of_copy < _SHARE_OF_COPY or is_behind,
            Goal.COMPILED: is_behind,
            Goal.BLAS: paces.get("torch", 1) < _SHARE_OF_BLAS,
        }[self]


@dataclass(frozen=True)
class Subject:
    name: str
    sizes: tuple[int, ...]
    kernel: Callable[..., Any]
    on_host: list[Any]
    in_torch: Callable[..., Array]
    """Takes the torch module first."""


class Table:
    """Prints each row as it is measured. One that misses its goal counts as a failure."""

    def __init__(self, small: bool, report: Report) -> None:
        self._small, self._report = small, report

    @cached_property
    def _torch(self) -> Any:
        return _find_torch(self._report)

    @cached_property
    def _bandwidth(self) -> float:
        """Its first use also prints the table's head."""
        block = np.zeros(_SMALL_COPIED_BYTES if self._small else _COPIED_BYTES, np.uint8)
        copy = partial(cuda.copy, Buffer.of(block), Buffer.of(block), block.nbytes)
        bandwidth = 2 * block.nbytes / self._best_times({"copy": copy})["copy"]
        print(f"copy: {bandwidth / 1e9:.0f} GB/s, reads and writes together")
        print(_ROW.format("kernel", "sizes", "µs", "of copy", "Top/s", *_PEERS))
        return bandwidth

    def add(self, subject: Subject, goal: Goal, operations: int = 0) -> None:
        torch, bandwidth = self._torch, self._bandwidth
        ours, moved = _ours(torch, subject.kernel, subject.on_host)
        times = {}
        for peer in _PEERS if torch else ():
            try:
                work = _theirs(torch, subject, compiles=peer == "compiled")
                times[peer] = self._best_times({"ours": ours, peer: work})
            except Exception as fault:
                self._report.skip(f"{subject.name} of {subject.sizes} beside {peer}", repr(fault))
        own = min(pair["ours"] for pair in [self._best_times({"ours": ours}), *times.values()])
        share = moved / own / bandwidth
        paces = {peer: pair[peer] / own for peer, pair in times.items()}
        is_miss = goal.is_missed(share, paces) and not self._small
        self._report.failures += is_miss
        rate = f"{operations / own / 1e12:.1f}" if operations else "-"
        theirs = (f"{times[p][p] * 1e6:.0f}" if p in times else "-" for p in _PEERS)
        cells = subject.name, str(subject.sizes), f"{own * 1e6:.0f}", f"{share:.0%}", rate, *theirs
        print(_ROW.format(*cells) + "  too slow" * is_miss, flush=True)

    def _best_times(self, contenders: dict[str, Work]) -> dict[str, float]:
        """They take turns, so that a change of clock speed favours none."""
        best = {name: cuda.seconds(work, 1) for name, work in contenders.items()}
        for _ in range(0 if self._small else _ROUNDS):
            for name, work in contenders.items():
                if repeats := min(int(_ROUND_SECONDS / best[name]), _MOST_REPEATS):
                    best[name] = min(best[name], cuda.seconds(work, repeats))
        return best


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


def _ours(torch: Any, kernel: Callable[..., Any], on_host: list[Any]) -> tuple[Work, int]:
    """Also the bytes that must be read or written at the least.

    A call on bare buffers takes longer in Python than many a kernel does, so tensors are preferred.
    """
    read = sum(a.nbytes for a in on_host if np.ndim(a))
    if torch:
        work = partial(kernel, *_on_device(torch, on_host))
        return work, read + work().nbytes
    arguments = [Buffer.of(a) if np.ndim(a) else a for a in on_host]
    out = kernel(*arguments)
    return partial(kernel, *arguments, out=out), read + cuda.read(out).nbytes


def _on_device(torch: Any, on_host: list[Any]) -> list[Any]:
    return [as_tensor(torch, a).cuda() if np.ndim(a) else a for a in on_host]


def _theirs(torch: Any, subject: Subject, compiles: bool) -> Work:
    def function(*given: Any) -> Any:
        return subject.in_torch(torch, *given)

    tensors = _on_device(torch, subject.on_host)
    if not compiles:
        return partial(function, *tensors)
    torch.compiler.reset()
    return partial(torch.compile(function, dynamic=False), *tensors)


def as_tensor(torch: Any, array: Array) -> Any:
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)
