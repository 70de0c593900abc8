"""The shortcuts of native loops, at the values for which they must step aside."""

import itertools

import numpy as np
import pytest

import kernelkiln as kk
import support

pytestmark = pytest.mark.cpu_only

HUGE = 2**62 + 2**50


@kk.kernel("f64[n], i64, i64")
def gated_load(x, width, at):
    out = np.zeros(len(x))
    if at >= 0 and width >= 1 and at + width <= len(x):
        for i in range(len(x)):
            if x[i] > 0:
                out[i] = x[at]
    return out


@kk.kernel("f64[n], i64, i64")
def gated_count(x, width, at):
    out = np.zeros(len(x))
    if (at >= 0) & (width >= 1) & (at + width <= len(x)):
        for i in range(len(x)):
            if x[i] > 0:
                out[at] += 1
    return out


def _row_extremes(a):
    found = np.empty((len(a), 3), np.int64)
    for i in range(len(a)):
        found[i, 0] = np.argmax(a[i])
        found[i, 1] = np.argmin(a[i])
        found[i, 2] = np.argmax(a[i, ::-1])
    return found


def _slice_sums(x, bounds):
    sums = np.zeros(len(bounds), np.int64)
    for i in range(len(bounds)):
        for each in x[bounds[i, 0] : bounds[i, 1]]:
            sums[i] += each
    return sums


def _insertion_sort(x):
    for i in range(1, len(x)):
        value, j = x[i], i - 1
        while j >= 0 and x[j] > value:
            x[j + 1] = x[j]
            j -= 1
        x[j + 1] = value


float_extremes = kk.kernel("f64[m, n]")(_row_extremes)
byte_extremes = kk.kernel("u8[m, n]")(_row_extremes)
slice_sums = kk.kernel("i64[n], i64[m, 2]")(_slice_sums)
insertion_sort = kk.kernel("f64[n]")(_insertion_sort)


@pytest.fixture(scope="module")
def lib(machine):
    return support.load_with(support.build(__file__), KERNELKILN_CPU=machine)


@pytest.mark.parametrize("name", ["gated_load", "gated_count"])
def test_a_sum_that_wraps_proves_no_index_to_be_in_range(lib, name):
    x, kernel = np.zeros(40), getattr(lib, name)
    assert not kernel(x, HUGE, HUGE).any()
    x[20] = 1
    assert kernel(x, 1, 20)[20] == 1
    with pytest.raises(IndexError):
        kernel(x, HUGE, HUGE)


@pytest.mark.parametrize("length", [1, 2, 7, 24, 67, 300])
def test_the_argmax_of_a_short_row_is_the_first_nan_or_the_first_of_equals(lib, rng, length):
    for values in ([-np.inf], [np.inf], [0.0, -0.0], [np.nan, 1], [np.nan, *range(40)]):
        a = rng.choice(np.array(values, np.float64), (20, length))
        np.testing.assert_array_equal(lib.float_extremes(a), _row_extremes(a))
    for values in ([0], [255], [0, 1, 128, 255]):
        a = rng.choice(np.array(values, np.uint8), (20, length))
        np.testing.assert_array_equal(lib.byte_extremes(a), _row_extremes(a))


@pytest.mark.parametrize("length", [0, 1, 5])
def test_the_bounds_of_a_slice_may_lie_anywhere(lib, length):
    ends = [*range(-7, 8), -(2**63), 2**63 - 1]
    x, bounds = 2 ** np.arange(length), np.array(list(itertools.product(ends, ends)))
    np.testing.assert_array_equal(lib.slice_sums(x, bounds), _slice_sums(x, bounds))


@pytest.mark.parametrize("step", [1, -2])
def test_the_left_side_of_an_and_bounds_an_index(lib, rng, step):
    x = rng.random(60)[::step]
    wanted = np.sort(x)
    lib.insertion_sort(x)
    np.testing.assert_array_equal(x, wanted)
