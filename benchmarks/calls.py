"""Times calls from Python on 16 elements. Fails if `add` is slower than `np.add`."""

from __future__ import annotations

import argparse
import subprocess
import sys
import timeit
from typing import Any

import numpy as np

import kernelkiln as kk
from benchmarks import manual
from benchmarks.timing import machine, table

ROUNDS, REPEATS = 40, 2000
STATEMENTS = {
    "add(x, y)": "np_add(x, y)",
    "add(x, y, out=z)": "np_add(x, y, out=z)",
    "add(square, square)": "np_add(square, square)",
    "add(square, row)": "np_add(square, row)",
    "add(strided, y)": "np_add(strided, y)",
    "axpy(2.5, x, y)": "2.5 * x + y",
    "total(x)": "x.sum()",
}


@kk.kernel("T[...], T[...]", T="f32 f64")
def add(x: Any, y: Any) -> Any:
    return x + y


@kk.kernel("f32, f32[...], f32[...]")
def axpy(a: Any, x: Any, y: Any) -> Any:
    return a * x + y


@kk.kernel("f32[...]")
def total(x: Any) -> Any:
    return x.sum()


def measure(library: Any) -> dict[str, float]:
    """The seconds of each statement. A single call is too short for the clock."""
    x, y, z, strided = (np.arange(n, dtype=np.float32) for n in (16, 16, 16, 32))
    names = {"x": x, "y": y, "z": z, "strided": strided[::2], "np_add": np.add}
    names |= {"square": x.reshape(4, 4), "row": y[:4], **vars(library)}
    for ours, numpys in STATEMENTS.items():
        np.testing.assert_array_equal(np.copy(eval(ours, names)), eval(numpys, names))
    timers = {s: timeit.Timer(s, globals=names) for pair in STATEMENTS.items() for s in pair}
    rounds = [[timer.timeit(REPEATS) / REPEATS for timer in timers.values()] for _ in range(ROUNDS)]
    return dict(zip(timers, np.min(rounds, axis=0), strict=True))


def main() -> int:
    parser = argparse.ArgumentParser("./dev bench calls", description=__doc__)
    manual.add_argument(parser)
    arguments = parser.parse_args()
    build = [sys.executable, "-m", "kernelkiln", "build", __file__, "-o", "generated/benchmarks"]
    subprocess.run(build, check=True)
    seconds = measure(kk.load("generated/benchmarks/calls"))
    rows = []
    for ours, numpys in STATEMENTS.items():
        gain = seconds[numpys] / seconds[ours]
        times = (f"{seconds[statement] * 1e9:.0f} ns" for statement in (ours, numpys))
        shown = f"**{gain:.2f}**" if gain < 1 else f"{gain:.2f}"
        rows.append([f"`{ours}`", f"`{numpys.replace('np_', 'np.')}`", *times, shown])
    report = table(["Call", "In NumPy", "kernelkiln", "NumPy", "Gain"], rows, left=2)
    report += f"\n\n{machine()}; NumPy {np.__version__}."
    print(report)
    if arguments.write_docs:
        manual.write("./dev bench calls", report)
    return int(seconds["add(x, y)"] > seconds["np_add(x, y)"])


if __name__ == "__main__":
    sys.exit(main())
