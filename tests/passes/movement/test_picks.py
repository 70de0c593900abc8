"""Gathers that take few of a computed table's elements, or whose indices rise evenly."""

import numpy as np
import pytest

import kernelkiln as kk
import support
from kernelkiln.build.library import read_library
from kernelkiln.dialects import fuse, mem
from support import assert_same


@kk.kernel("f32[m, n], i32[m]")
def labelled_margins(x, labels):
    margins = (x - x.max(1, keepdims=True)) * x[0] + np.arange(x.shape[1], dtype=np.float32)
    return margins[np.arange(len(x)), labels]


@kk.kernel("f32[m, 5], i32[m]")
def chosen_shares(x, labels):
    return (x * x / (x * x + 1).sum(1, keepdims=True))[np.arange(len(x)), labels]


@kk.kernel("f32[m, n], i32[m]")
def of_mirrored_rows(x, labels):
    return np.take_along_axis(x[:, ::-1] * 2 + x[::-1], labels[:, None], 1)[:, 0]


@kk.kernel("f32[n, n]")
def along_diagonals(x):
    at = np.arange(len(x))
    return x[at, at] + x[at, len(x) - 1 - at]


@kk.kernel("f32[n]")
def by_a_progression(x):
    return x[np.arange(3, 60, 3)] - x[np.arange(-20, -1)]


@kk.kernel("f32[m], f32[n]")
def by_the_length_of_another(x, y):
    return x[np.arange(len(y))] * y


PICKS = [labelled_margins, chosen_shares, of_mirrored_rows]


def whole(rng, *shape):
    return rng.integers(-9, 9, shape).astype(np.float32)


def fused(request, name):
    units = read_library("t", [request.path], ["x86-64"], {}).units
    return support.lowered_through(next(u for u in units if u.name == name), "fuse").region


@pytest.mark.parametrize("rows", [1, 7, 131])
@pytest.mark.parametrize("spec", PICKS)
def test_picked_elements_are_numpys(lib, rng, spec, rows):
    x, labels = whole(rng, rows, 5), rng.integers(-5, 5, rows, np.int32)
    assert_same(getattr(lib, spec.__name__)(x, labels), spec(x, labels))


@pytest.mark.parametrize("label", [5, -6])
@pytest.mark.parametrize("spec", PICKS)
def test_a_label_out_of_range_is_still_refused(lib, rng, spec, label):
    labels = np.zeros(37, np.int32)
    labels[20] = label
    with pytest.raises(IndexError):
        getattr(lib, spec.__name__)(whole(rng, 37, 5), labels)


@pytest.mark.parametrize("spec", PICKS)
def test_no_table_is_stored(request, spec):
    regions = fused(request, spec.__name__).find(fuse.Fused)
    assert max(len(result.shaped.shape) for op in regions for result in op.results) == 1


@pytest.mark.parametrize("size", [0, 1, 19])
def test_diagonals_are_numpys(lib, rng, size):
    x = whole(rng, size, size)
    assert_same(lib.along_diagonals(x), along_diagonals(x))


def test_the_main_diagonal_needs_no_gather(request):
    assert len(fused(request, "along_diagonals").find(mem.Gather)) == 1


@kk.kernel("f64[p], i64[n, 3], f64[n, 3]")
def in_one_channel(table, at, others):
    return np.where(np.arange(3) < 1, table[at], np.roll(others, 1, 1))


def test_an_index_is_checked_in_a_channel_that_is_not_chosen(lib):
    with pytest.raises(IndexError):
        lib.in_one_channel(np.ones(6), np.array([[0, 0, 10**8]]), np.ones((1, 3)))


def test_indices_that_rise_evenly_are_still_checked(lib, rng):
    x = whole(rng, 58)
    assert_same(lib.by_a_progression(x), by_a_progression(x))
    assert_same(lib.by_the_length_of_another(x, x[:40]), x[:40] * x[:40])
    with pytest.raises(IndexError):
        lib.by_a_progression(x[:57])
    with pytest.raises(IndexError):
        lib.by_the_length_of_another(x[:57], x)
