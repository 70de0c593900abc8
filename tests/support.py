"""Building and loading libraries for the tests.

A test module is its own spec: the `lib` fixture builds the kernels that it defines. The builds are
kept under generated/.tests, so that running a test again compiles only what has changed.
"""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np

import kernelkiln as kk
from kernelkiln.build import steps
from kernelkiln.build.library import read_library
from kernelkiln.build.workers import Workers

ROOT = Path(__file__).parents[1]
FUSED = ROOT / "generated/fused"
BUILDS = ROOT / "generated/.tests"


def runnable_levels():
    if platform.machine() != "x86_64":
        return ["aarch64"]
    flags = set(Path("/proc/cpuinfo").read_text().split())
    has_v3 = {"avx2", "fma", "bmi2", "f16c", "movbe"} <= flags
    has_v4 = {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"} <= flags
    return ["x86-64"] + ["x86-64-v3"] * has_v3 + ["x86-64-v4"] * has_v4


LEVELS = runnable_levels()


@cache
def build(spec, targets=tuple(LEVELS), name=None):
    """The folder of the library built from one spec file."""
    name = name or Path(spec).stem
    library = read_library(name, [Path(spec)], targets, {})
    with Workers() as workers:
        steps.build(library, BUILDS / name, workers, 2, None, lambda message: None)
    return BUILDS / name


def load_with(folder, **environment):
    """A copy of a library of its own, since each reads the environment once, when it loads."""
    (file,) = Path(folder).glob("lib*.so")
    with tempfile.TemporaryDirectory() as scratch, mock.patch.dict(os.environ, environment):
        return kk.load(shutil.copy(file, scratch))


def kernelkiln(*arguments, **options):
    """Run the command line in a process of its own."""
    command = [sys.executable, "-m", "kernelkiln", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def assert_same(actual, expected):
    """The same type, shape and values. Zeros must have the same sign; any NaN will do for a NaN."""
    expected = np.asarray(expected)
    np.testing.assert_array_equal(actual, expected, strict=True)
    if expected.dtype.kind == "f":
        is_zero = expected == 0
        np.testing.assert_array_equal(np.signbit(actual)[is_zero], np.signbit(expected)[is_zero])


def f32(*values):
    return np.array(values, np.float32)
