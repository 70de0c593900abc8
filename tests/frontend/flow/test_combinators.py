"""`kk.cond`, `kk.while_loop` and `kk.fori_loop`, built and in NumPy."""

import numpy as np
import pytest

import kernelkiln as kk
from support import assert_same, f32


@kk.kernel("f32[...]", unroll_factors=1)
def fold_if_negative(x):
    return kk.cond(x.sum() < 0, lambda y: (-y, y.max()), lambda y: (y + 1, 0), x)


@kk.kernel("f32[n]", unroll_factors=1)
def halve_until_small(x):
    return kk.while_loop(lambda s: abs(s[0]).max() > 1, lambda s: (s[0] / 2, s[1] + 1), (x, 0))


@kk.kernel("f32[n], i32", unroll_factors=1)
def recurrence(x, stop):
    def step(i, state):
        y, total = state
        y[i] += kk.cond(total > 9, lambda: -total, lambda: total)
        return y, total + x[i]

    return kk.fori_loop(1, stop, step, (x, 0.0))


@pytest.mark.parametrize(("x", "expected"), [(f32(1, -3), ([-1, 3], 1)), (f32(1, 3), ([2, 4], 0))])
def test_only_the_chosen_branch_gives_the_result(lib, x, expected):
    for run in lib.fold_if_negative, fold_if_negative:
        y, peak = run(x)
        assert (y.tolist(), peak) == expected
    assert lib.fold_if_negative(x)[1].dtype == np.float32


@pytest.mark.parametrize(("largest", "turns"), [(0.5, 0), (2, 1), (1000, 10)])
def test_a_while_loop_runs_until_its_condition_fails(lib, largest, turns):
    x = f32(0.25, -largest)
    for run in lib.halve_until_small, halve_until_small:
        y, count = run(x)
        assert_same(y, x / 2**turns)
        assert count == turns


@pytest.mark.parametrize("stop", [2, 7])
def test_a_loop_changes_its_own_copy_of_the_state(lib, stop):
    x = np.arange(7, dtype=np.float32)
    for actual, expected in zip(lib.recurrence(x, stop), recurrence(x, stop), strict=True):
        assert_same(actual, expected)
    assert x.tolist() == list(range(7))


def test_a_loop_of_no_turns_gives_its_first_state(lib):
    y, total = lib.recurrence(f32(4, 5), -3)
    assert (y.tolist(), total) == ([4, 5], 0)


def test_a_counter_beyond_an_array_is_an_index_error(lib):
    with pytest.raises(IndexError, match="extent n"):
        lib.recurrence(f32(4, 5), 3)
