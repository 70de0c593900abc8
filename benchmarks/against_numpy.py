"""Times `kernels/fused` beside its own specs run in NumPy. Fails if a goal is missed.

Page faults would dominate at 16M elements, so glibc is told to keep its memory and to use huge
pages, for both contenders. `--stock-malloc` leaves it as it is.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from kernels.fused import elementwise, reductions, rows

import kernelkiln as kk
from benchmarks import allocations
from benchmarks.timing import best_times, spelled

SIZES = {"256K": 1 << 18, "16M": 1 << 24}
ROW = 1024
GOAL = 6.0
TUNABLES = "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=17179869184:glibc.malloc.hugetlb=1"

Array = np.ndarray[Any, Any]


@dataclass(frozen=True)
class Case:
    spec: Any
    arguments: Callable[[Array], tuple[Any, ...]]
    has_goal: bool = False


# black_scholes is left out: NumPy has no erf, so its spec runs one element at a time.
CASES = (
    Case(rows.softmax, lambda x: (x,), has_goal=True),
    Case(elementwise.bias_gelu, lambda x: (x, x[0].copy()), has_goal=True),
    Case(rows.layer_norm, lambda x: (x, x[0].copy(), x[1].copy()), has_goal=True),
    Case(rows.rms_norm, lambda x: (x, x[0].copy())),
    Case(rows.logsumexp, lambda x: (x,)),
    Case(elementwise.axpy, lambda x: (2.5, x, x[::-1].copy())),
    Case(reductions.sum, lambda x: (x,)),
    Case(reductions.column_sum, lambda x: (x,)),
    Case(reductions.argmax, lambda x: (x,)),
)


def measure(case: Case, size: str, rounds: int) -> bool:
    """Print one row of the table, and say whether its goals hold."""
    name = case.spec.__name__
    built = getattr(kk.load("generated/fused"), name)
    x = np.random.default_rng(0).standard_normal((SIZES[size] // ROW, ROW), np.float32)
    arguments = case.arguments(x)
    result = built(*arguments)
    exact = case.spec(*(np.asarray(argument, np.float64) for argument in arguments))
    np.testing.assert_allclose(result, exact, rtol=1e-5, atol=1e-6 * np.abs(exact).max())
    del exact
    beyond_output = max(0, allocations.allocated_bytes(lambda: built(*arguments)) - result.nbytes)
    ours, numpys = best_times([lambda: built(*arguments), lambda: case.spec(*arguments)], rounds)
    holds = not case.has_goal or (numpys / ours >= GOAL and beyond_output == 0)
    cells = name, size, spelled(ours), spelled(numpys), f"{numpys / ours:.1f}x", beyond_output
    print(f"| {' | '.join(map(str, cells))} |{'' if holds else ' MISSES ITS GOAL'}", flush=True)
    return holds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stock-malloc", action="store_true")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--measure", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.measure:  # The allocator can only be set up before a process starts.
        with tempfile.TemporaryDirectory() as folder:
            settings = {"LD_PRELOAD": str(allocations.build_counter(Path(folder)))}
            settings |= {} if options.stock_malloc else {"GLIBC_TUNABLES": TUNABLES}
            command = [sys.executable, "-m", __spec__.name, "--measure", *sys.argv[1:]]
            return subprocess.run(command, env=os.environ | settings).returncode
    print("| Kernel | Elements | kernelkiln | NumPy | Ratio | Bytes allocated beyond the output |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    held = [measure(case, size, options.rounds) for case in CASES for size in SIZES]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
