"""A check of shapes within a branch or loop refuses only the calls that get there, and does so
before anything is written if the host can tell."""

import numpy as np
import pytest

import kernelkiln as kk
import support


@kk.kernel("i64[n], bool, i64")
def guarded(x, flag, turns):
    def turn(i, total):
        return total + kk.cond(turns > 2, lambda: x[3], lambda: x[2])

    first = x + 1
    chosen = kk.cond(flag, lambda: x[1], lambda: 0)
    return first, kk.fori_loop(0, turns, turn, chosen + kk.cond(x.shape[0] > 4, lambda: x[4], int))


@kk.kernel("i64[n], i64[]")
def by_data(x, key):
    first = x + 1
    return first, kk.cond(key > 0, lambda: x[1] + x[2], lambda: x[1])


@pytest.fixture(scope="module")
def lib():
    """Every device runs the same checks, and only the CPU writes a host array as it goes."""
    return kk.load(support.build(__file__, (support.LEVELS[0],)))


def assert_like_numpy(built, kernel, x, *others, writes_nothing=True):
    out = np.zeros_like(x), np.zeros((), np.int64)
    try:
        expected = kernel(x, *others)
    except IndexError:
        with pytest.raises(IndexError, match="out of range"):
            built(x, *others, out=out)
        assert not (writes_nothing and out[0].any())
    else:
        np.testing.assert_equal(built(x, *others, out=out), expected)


@pytest.mark.parametrize("turns", [0, 1, 3])
@pytest.mark.parametrize("flag", [False, True])
def test_checks_behind_scalars_and_extents_come_first(lib, flag, turns):
    for n in range(1, 6):
        assert_like_numpy(lib.guarded, guarded, np.arange(n), np.bool_(flag), np.int64(turns))


@pytest.mark.parametrize("key", [0, 1])
def test_a_check_behind_data_comes_first_if_both_branches_have_it(lib, key):
    for n in range(1, 4):
        assert_like_numpy(lib.by_data, by_data, np.arange(n), np.array(key), writes_nothing=n == 1)


@kk.kernel("f64[m, n]")
def against_a_far_row(x):
    if x.sum(1).sum() > 1e30:
        raise ValueError("too large")
    return (x * x[100_000_000]).sum(1)


@kk.kernel("f64[m, n]")
def from_the_longest_row(x):
    longest = int(np.argmax((x * x).sum(1)))
    return ((x - x[longest]) ** 2).sum(1)


def test_a_reduction_waits_for_the_check_and_the_value_of_its_index(lib):
    x = np.arange(60.0).reshape(3, 20)
    np.testing.assert_array_equal(lib.from_the_longest_row(x), from_the_longest_row(x))
    with pytest.raises(IndexError):
        lib.against_a_far_row(x)
