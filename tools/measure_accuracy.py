"""Measures the errors of the math functions on this CPU, and writes their table in the docs.

python -m tools.measure_accuracy [FUNCTION ...] [--stride N] [--samples N] [--jobs N]
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

import kernelkiln as kk
from kernelkiln.build import fingerprint, steps
from kernelkiln.build.files import replace_all
from kernelkiln.build.library import read_library
from kernelkiln.targets import host_architecture
from tools import math_kernels, screen_kernels, sweep, swept_kernels
from tools.accuracy import FUNCTIONS

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/numerics.md"
GENERATED = ROOT / "generated"
FINISHED_SWEEPS = GENERATED / ".sweeps"
CHUNK = 1 << 20
MPMATH_SHARE = 500
"""mpmath is slow, so it gets one sample for every so many that a wider type gets."""
TYPES = {"f32": np.float32, "f64": np.float64}

Worst = dict[tuple[str, str], list[float]]
"""The largest error of each function and type, at each ISA level."""


def levels() -> dict[str, str]:
    """The ISA levels that round differently, and the heading of each."""
    if host_architecture() == "aarch64":
        return {"aarch64": ""}
    with_fma = {"x86-64-v3": ""} if __cpu_features__["AVX2"] and __cpu_features__["FMA3"] else {}
    return with_fma | {"x86-64": ", no FMA"}


def name_of(spec: ModuleType) -> str:
    return spec.__name__.removeprefix("tools.")


@cache
def library(spec: ModuleType, level: str) -> Any:
    """A copy of its own, since a library reads its ISA level once, when it loads."""
    os.environ.update(KERNELKILN_CPU=level, KERNELKILN_NUM_THREADS="1")
    with tempfile.TemporaryDirectory() as folder:
        return kk.load(shutil.copy(GENERATED / name_of(spec) / f"lib{name_of(spec)}.so", folder))


def machine_code() -> dict[str, bytes]:
    """Of each function that is swept."""
    name = name_of(swept_kernels)
    code = {}
    for unit in read_library(name, [Path(swept_kernels.__file__)], levels(), {}).units:
        archive = steps.compiled(unit, GENERATED / name)
        assert archive, "it has just been built"
        code[unit.name.removesuffix("_f32")] = archive.object_code
    return code


def sweep_binade(name: str, stride: int, binade: int) -> list[float]:
    kernels = [getattr(library(swept_kernels, level), name) for level in levels()]
    screens = library(screen_kernels, next(iter(levels())))
    return sweep.worst_errors(FUNCTIONS[name], kernels, screens, sweep.Blocks.of(binade, stride))


def swept(pool: Executor, name: str, stride: int, code: bytes) -> Any:
    """The result is kept, and serves until the function's machine code changes."""
    kept = FINISHED_SWEEPS / f"{name}-{fingerprint.digest(f'{sweep.VERSION} {stride}', code)}.json"
    if not kept.exists():
        found = pool.map(partial(sweep_binade, name, stride), range(sweep.BINADES), chunksize=4)
        replace_all({kept: json.dumps(np.max(list(found), axis=0).tolist()).encode()})
    return json.loads(kept.read_text())


def sample_chunk(name: str, type_: str, samples: int, seed: int) -> list[float]:
    function, dtype, count = FUNCTIONS[name], TYPES[type_], min(CHUNK, samples - seed * CHUNK)
    is_quick = function.has_wide_form(dtype)
    operands = function.samples(dtype, count if is_quick else -(-count // MPMATH_SHARE), seed)
    exact = (function.in_wider_type if is_quick else function.in_mpmath)(*operands)
    results = (function.run(library(math_kernels, level), *operands) for level in levels())
    return [function.worst_error(actual, exact, *operands) for actual in results]


def sampled(pool: Executor, name: str, type_: str, samples: int) -> Any:
    found = pool.map(partial(sample_chunk, name, type_, samples), range(-(-samples // CHUNK)))
    return np.max(list(found), axis=0).tolist()


def measure(names: list[str], stride: int, samples: int, jobs: int) -> Worst:
    build = [sys.executable, "-m", "kernelkiln", "build", f"-j{jobs}"]
    build += [f"--target={level}" for level in levels()]
    for spec in (math_kernels, screen_kernels, swept_kernels):
        subprocess.run([*build, str(spec.__file__)], check=True, cwd=ROOT)
    code = machine_code()
    worst: Worst = {}
    with ProcessPoolExecutor(jobs) as pool:
        for name in names:
            for type_ in TYPES:
                if type_ == "f32" and name in code:
                    worst[name, type_] = swept(pool, name, stride, code[name])
                else:
                    worst[name, type_] = sampled(pool, name, type_, samples)
            print(" ".join(row_of(name, worst)), flush=True)
    return worst


def row_of(name: str, worst: Worst) -> list[str]:
    errors = (sweep.rounded_up(error) for type_ in TYPES for error in worst[name, type_])
    return [f"`{name}`", *(f"{error:.2f}" for error in errors), str(FUNCTIONS[name].bound)]


def report(worst: Worst, stride: int, samples: int) -> str:
    tried = "every f32" if stride == 1 else f"one block of f32 inputs in {stride:,}"
    method = (
        f"`python -m tools.measure_accuracy` wrote this table, on {' and '.join(levels())}. "
        f"Functions of one argument ran on {tried}. Each other figure is from {samples:,} seeded "
        "samples. f32 is compared with NumPy or SciPy in f64, and f64 with NumPy in `long double`. "
        "For `erf` and the rows below it, f64 is compared with mpmath, on "
        f"{-(-samples // MPMATH_SHARE):,} samples."
    )
    headings = (type_ + suffix for type_ in TYPES for suffix in levels().values())
    rows = [["Function", *headings, "Bound"]]
    rows += [["---"] * len(rows[0]), *(row_of(name, worst) for name in FUNCTIONS)]
    return textwrap.fill(method, 100) + "\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("functions", nargs="*", help="measure only these, and write no table")
    parser.add_argument("--stride", type=int, default=1, help="try every Nth block of f32 inputs")
    parser.add_argument("--samples", type=int, default=1_000_000, help="for each function and type")
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1)
    options = parser.parse_args()
    if min(options.stride, options.samples, options.jobs) < 1:
        parser.error("the numbers must be 1 or more")
    if unknown := set(options.functions) - set(FUNCTIONS):
        parser.error(f"no function is named {min(unknown)}; there are {', '.join(FUNCTIONS)}")
    names = options.functions or list(FUNCTIONS)
    worst = measure(names, options.stride, options.samples, options.jobs)
    if not options.functions:
        marked = r"(?s)(?<=<!-- measured -->\n).*(?=<!-- /measured -->)"
        text = report(worst, options.stride, options.samples)
        PAGE.write_text(re.sub(marked, text, PAGE.read_text()))
    too_far = [n for n in names if max(max(worst[n, t]) for t in TYPES) > FUNCTIONS[n].bound]
    if too_far:
        print(f"beyond their bounds: {', '.join(too_far)}", file=sys.stderr)
    return 1 if too_far else 0


if __name__ == "__main__":
    sys.exit(main())
