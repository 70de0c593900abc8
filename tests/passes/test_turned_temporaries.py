"""Temporaries with short rows lie column by column, where their work goes by columns."""

import numpy as np
import pytest

import kernelkiln as kk
import support
from kernelkiln.build.library import read_library
from kernelkiln.dialects import seq
from support import assert_same

pytestmark = pytest.mark.cpu_only


@kk.kernel("i32[m, n], i64")
def around_rings(x, count):
    x = x + 1
    for _ in range(count):
        x = (np.roll(x, 1, 1) + 2 * np.roll(x, -1, 1) - x) & 255
    return x.sum(1)


@kk.kernel("i32[m, n, 2], i64")
def of_three_axes(x, count):
    x = x + 1
    for _ in range(count):
        x = (x[:, ::-1] + 3 * x[:, :, ::-1]) & 255
    return x[:, :, 0].sum(1)


@kk.kernel("i32[m, n], i64")
def before_a_sort(x, count):
    x = x + 1
    for _ in range(count):
        x = (np.roll(x, 1, 1) - x) & 255
    return np.sort(x, 1)[:, ::2].sum(1)


@kk.kernel("i32[m, n], i64")
def in_whole_rows(x, count):
    y = x + 1
    for _ in range(count):
        y = (y * 3 + x) & 255
    return y.sum(1)


@pytest.mark.parametrize("shape", [(0, 5), (40, 0), (15, 3), (16, 1), (515, 7), (64, 47), (99, 48)])
@pytest.mark.parametrize("count", [0, 1, 6])
def test_rows_of_any_length_give_numpys_results(lib, rng, shape, count):
    x = rng.integers(0, 99, (*shape, 2), np.int32)
    assert_same(lib.of_three_axes(x, count), of_three_axes(x, count))
    for spec in around_rings, before_a_sort, in_whole_rows:
        assert_same(getattr(lib, spec.__name__)(x[..., 0], count), spec(x[..., 0], count))


def test_only_those_that_gain_are_turned(request):
    turned = {
        unit.name
        for unit in read_library("t", [request.path], ["x86-64"], {}).units
        for op in support.lowered_through(unit, "turn-temporaries").region.find(seq.AllocHeap)
        if op.turned_below
    }
    assert {"around_rings", "of_three_axes"} <= turned
    assert "in_whole_rows" not in turned
