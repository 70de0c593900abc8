"""Dispatches that need equal functions share them, and no others do."""

from pathlib import Path

import numpy as np
import pytest

import kernelkiln as kk
import support
from kernelkiln import pipeline
from kernelkiln.build.library import read_library
from kernelkiln.dialects.builtin import parse_module

pytestmark = pytest.mark.cpu_only


@kk.kernel("f32[m]")
def once(x):
    return x * 0.0


@kk.kernel("f32[m], f32[n]")
def twice(x, y):
    return x * 0.0, y * 0.0


@kk.kernel("f32[m], f32[n]")
def by_other_zeros(x, y):
    return x * 0.0, y * -0.0


def test_only_equal_functions_are_shared():
    counts = {}
    for unit in read_library("shared", [Path(__file__)], support.LEVELS, {}).units:
        module = parse_module(unit.text)
        pipeline.lower(module)
        counts[unit.name] = sum(".kernel" in own.sym_name for own in module.functions)
    assert counts["once"] > 0
    assert (counts["twice"], counts["by_other_zeros"]) == (counts["once"], 2 * counts["once"])


@pytest.mark.parametrize("kernel", [twice, by_other_zeros])
def test_each_dispatch_keeps_its_own_arrays(kernel):
    built = getattr(kk.load(support.build(__file__)), kernel._function.__name__)
    x, y = np.arange(-3, 67, dtype=np.float32), np.arange(-20, 20, dtype=np.float32)[::-2]
    for actual, expected in zip(built(x, y), kernel(x, y), strict=True):
        assert actual.tobytes() == expected.tobytes()
