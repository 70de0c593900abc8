"""Times matrix products beside NumPy's BLAS. Fails if a goal is missed.

Each contender runs in a process of its own, since the idle threads of one would spin on the cores
of the other.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from typing import Any

import numpy as np

import kernelkiln as kk
from benchmarks.timing import best_times

GOAL = 0.9
SIZES = (64, 256, 512, 1024)
SIZES_WITH_GOAL = (512, 1024)
CASES = [(dtype, size) for dtype in ("float32", "float64") for size in SIZES]
TURNS = 3


@kk.kernel("T[m, k], T[k, n]", T="f32 f64")
def product(a: Any, b: Any) -> Any:
    return a @ b


def seconds_for_each_case(library: str) -> list[float]:
    multiply = np.matmul if library == "numpy" else kk.load(library).product
    rng, calls = np.random.default_rng(0), []
    for dtype, size in CASES:
        a, b, c = rng.random((3, size, size)).astype(dtype)
        calls.append(partial(multiply, a, b, out=c))
    return best_times(calls, rounds=3)


def measure(library: str, threads: int) -> list[float]:
    limits = dict.fromkeys(("OPENBLAS_NUM_THREADS", "KERNELKILN_NUM_THREADS"), str(threads))
    command = [sys.executable, "-m", "benchmarks.matmul", "--only", library]
    return list(json.loads(subprocess.check_output(command, env=os.environ | limits)))


def compare(library: str, threads: int) -> bool:
    turns = [[measure(each, threads) for each in (library, "numpy")] for _ in range(TURNS)]
    meets_goal = True
    for (dtype, size), ours, theirs in zip(CASES, *np.min(turns, axis=0), strict=True):
        is_short = size in SIZES_WITH_GOAL and theirs / ours < GOAL
        meets_goal &= not is_short
        rates = " | ".join(f"{2e-9 * size**3 / seconds:.0f}" for seconds in (ours, theirs))
        remark = f", below {GOAL}" if is_short else ""
        print(f"| {dtype} | {size} | {threads} | {rates} | {theirs / ours:.2f}{remark} |")
    return meets_goal


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", help=argparse.SUPPRESS)
    if library := parser.parse_args().only:
        print(json.dumps(seconds_for_each_case(library)))
        return 0
    with tempfile.TemporaryDirectory() as folder:
        build = [sys.executable, "-m", "kernelkiln", "build", __file__, "-o", folder]
        subprocess.run(build, check=True, capture_output=True)
        print("| Type | Size | Threads | GFLOP/s | NumPy's | Ratio |\n" + "| --- " * 6 + "|")
        counts = sorted({1, len(os.sched_getaffinity(0))})
        verdicts = [compare(f"{folder}/matmul", threads) for threads in counts]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
