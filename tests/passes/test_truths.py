"""Reductions and searches of truths, whatever the numbers that were compared."""

import numpy as np
import pytest

import kernelkiln as kk
import support
from kernelkiln.audit.plans import Planner
from support import assert_same


def searches(truths, axis):
    return truths.argmax(axis), truths.any(axis), truths.argmin(axis), truths.all(axis)


@kk.kernel("T[m, n]", T="u8 i16 f32 f64")
def in_rows(x):
    return searches(x > 0, 1)


@kk.kernel("bool[m, 5], bool[m, n]")
def stored(short, long):
    return *searches(short, 1), long.argmax()


@kk.kernel("f32[z, n], f32[z]")
def first_beyond(x, depths):
    beyond = x > 0
    return np.where(beyond.any(0), depths[beyond.argmax(0)], -1)


@pytest.mark.parametrize("shape", [(70, 1), (70, 6), (9, 131), (3, 40_001)])
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.float64])
def test_the_first_of_equal_truths_wins(lib, rng, shape, dtype):
    x = (rng.random(shape) < 2 / (shape[1] + 3)).astype(dtype)
    x[0], x[1], x[2] = 0, 1, x[2] == 0
    for own in x, np.asfortranarray(x):
        for actual, expected in zip(lib.in_rows(own), in_rows(own), strict=True):
            assert_same(actual, expected)


def test_stored_truths_and_short_rows(lib, rng):
    truths = rng.random((99, 5)) < 0.5, rng.random((99, 70)) < 0.002
    for actual, expected in zip(lib.stored(*truths), stored(*truths), strict=True):
        assert_same(actual, expected)


@pytest.mark.cpu_only
def test_a_search_its_any_and_its_lookup_are_one_pass(rng):
    folder = support.build(__file__)
    x, depths = rng.standard_normal((50, 300), np.float32) - 2, rng.random(50, np.float32)
    kernel = kk.load(folder).first_beyond
    assert_same(kernel(x, depths), first_beyond(x, depths))
    assert len(Planner(folder).watch(lambda: kernel(x, depths)).plans) == 1
