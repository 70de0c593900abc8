"""Measures the errors of the math functions on this CPU, and writes their table in the docs.

python -m tools.measure_accuracy [--stride N] [--samples N] [--jobs N]
"""

from __future__ import annotations

import argparse
import operator
import os
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

import kernelkiln as kk
from kernelkiln.targets import host_architecture
from tools import math_kernels
from tools.accuracy import FUNCTIONS, Array, Function

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/numerics.md"
LIBRARY = ROOT / "generated/math_kernels/libmath_kernels.so"
CHUNK = 1 << 20
MPMATH_SHARE = 500
"""mpmath is slow, so it gets one sample for every so many that a wider type gets."""
TYPES = {"f32": np.float32, "f64": np.float64}

Worst = dict[tuple[str, str, str], float]
"""The largest error of each function, type and ISA level."""


def levels() -> dict[str, str]:
    """The ISA levels that round differently, and the heading of each."""
    if host_architecture() == "aarch64":
        return {"aarch64": ""}
    with_fma = {"x86-64-v3": ""} if __cpu_features__["AVX2"] and __cpu_features__["FMA3"] else {}
    return with_fma | {"x86-64": ", no FMA"}


@cache
def library(level: str) -> Any:
    """A copy of its own, since a library reads its ISA level once, when it loads."""
    os.environ.update(KERNELKILN_CPU=level, KERNELKILN_NUM_THREADS="1")
    with tempfile.TemporaryDirectory() as folder:
        return kk.load(shutil.copy(LIBRARY, folder))


def worst_error(function: Function, actual: Array, exact: Array, operands: list[Array]) -> float:
    """Most results are correctly rounded, and it saves much time to set those aside."""
    with np.errstate(all="ignore"):
        is_right = (actual == exact.astype(actual.dtype)) & (
            np.signbit(actual) == np.signbit(exact)
        )
    at = np.flatnonzero(~(is_right | (np.isnan(actual) & np.isnan(exact))))
    errors = function.errors(actual[at], exact[at], *(operand[at] for operand in operands))
    return float(errors.max(initial=0.5))


def sweep(group: str, patterns: range) -> Worst:
    x = np.arange(patterns.start, patterns.stop, patterns.step).astype(np.uint32).view(np.float32)
    results = {level: getattr(library(level), group)(x) for level in levels()}
    worst: Worst = {}
    for position, name in enumerate(math_kernels.GROUPS[group]):
        exact = FUNCTIONS[name].in_wider_type(x)
        for level, actual in results.items():
            worst[name, "f32", level] = worst_error(FUNCTIONS[name], actual[position], exact, [x])
    return worst


def sample(name: str, type_: str, count: int, seed: int) -> Worst:
    function, dtype = FUNCTIONS[name], TYPES[type_]
    is_quick = function.has_wide_form(dtype)
    operands = function.samples(dtype, count if is_quick else -(-count // MPMATH_SHARE), seed)
    exact = (function.in_wider_type if is_quick else function.in_mpmath)(*operands)
    results = {level: function.run(library(level), *operands) for level in levels()}
    return {
        (name, type_, level): worst_error(function, actual, exact, operands)
        for level, actual in results.items()
    }


def tasks(stride: int, samples: int) -> Iterator[Callable[[], Worst]]:
    patterns = range(0, 1 << 32, stride)
    for group in math_kernels.UNARY_GROUPS:
        for start in range(0, len(patterns), CHUNK):
            yield partial(sweep, group, patterns[start : start + CHUNK])
    for name in FUNCTIONS:
        for type_ in TYPES:
            for seed, start in enumerate(range(0, samples, CHUNK)):
                yield partial(sample, name, type_, min(CHUNK, samples - start), seed)


def report(worst: Worst, stride: int, samples: int) -> str:
    swept = "every f32" if stride == 1 else f"one f32 bit pattern in {stride:,}, evenly spaced"
    method = (
        f"`python -m tools.measure_accuracy --stride {stride} --samples {samples}` wrote this "
        f"table, on {' and '.join(levels())}. Functions of one argument ran on {swept}. Each "
        f"function also ran on {samples:,} seeded samples of each type. f32 is compared with NumPy "
        "or SciPy in f64, and f64 with NumPy in `long double`. For `erf` and the rows below it, "
        f"f64 is compared with mpmath, on {-(-samples // MPMATH_SHARE):,} samples."
    )
    columns = [(type_, level) for type_ in TYPES for level in levels()]
    rows = [["Function", *(type_ + levels()[level] for type_, level in columns), "Bound"]]
    rows.append(["---"] * len(rows[0]))
    for name, function in FUNCTIONS.items():
        errors = (np.ceil(100 * worst[name, *column]) / 100 for column in columns)
        rows.append([f"`{name}`", *(f"{error:.2f}" for error in errors), str(function.bound)])
    return textwrap.fill(method, 100) + "\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--stride", type=int, default=1, help="try every Nth f32; best if odd")
    parser.add_argument("--samples", type=int, default=4_000_000, help="for each function and type")
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1)
    options = parser.parse_args()
    if min(options.stride, options.samples, options.jobs) < 1:
        parser.error("the numbers must be 1 or more")
    build = [sys.executable, "-m", "kernelkiln", "build", math_kernels.__file__]
    targets = [f"--target={level}" for level in levels()]
    subprocess.run([*build, *targets, f"-j{options.jobs}"], check=True, cwd=ROOT)
    worst: Worst = defaultdict(float)
    with ProcessPoolExecutor(options.jobs) as pool:
        for found in pool.map(operator.call, tasks(options.stride, options.samples)):
            worst.update({key: max(worst[key], error) for key, error in found.items()})
    text = report(worst, options.stride, options.samples)
    print(text)
    marked = r"(?s)(?<=<!-- measured -->\n).*(?=<!-- /measured -->)"
    PAGE.write_text(re.sub(marked, text, PAGE.read_text()))
    too_far = sorted({name for (name, *_), error in worst.items() if error > FUNCTIONS[name].bound})
    if too_far:
        print(f"beyond their bounds: {', '.join(too_far)}", file=sys.stderr)
    return 1 if too_far else 0


if __name__ == "__main__":
    sys.exit(main())
