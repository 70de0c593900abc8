"""`np.repeat` with counts that the data gives. The CPU writes its runs in blocks that overshoot."""

import numpy as np
import pytest

import kernelkiln as kk
from support import assert_same


@kk.kernel("f32[n], i64[k]")
def of_vector(x, counts):
    return np.repeat(x, counts)


@kk.kernel("u8[n, 2], i32[n]")
def of_rows(x, counts):
    return np.repeat(x, counts, axis=0)


@pytest.mark.parametrize("length", [0, 1, 256, 257, 700])
@pytest.mark.parametrize("most", [0, 1, 9, 70])
def test_each_element_fills_its_own_run(lib, rng, length, most):
    counts = rng.integers(0, most + 1, length)
    x, rows = rng.random(length, np.float32), rng.integers(0, 256, (length, 2), np.uint8)
    assert_same(lib.of_vector(x[::-1], counts), of_vector(x[::-1], counts))
    assert_same(lib.of_rows(rows, counts.astype(np.int32)), of_rows(rows, counts))


def test_one_count_serves_all_elements(lib):
    x = np.arange(300, dtype=np.float32)
    assert_same(lib.of_vector(x, np.array([3])), np.repeat(x, 3))


@pytest.mark.parametrize("step", [1, 2])
def test_nothing_is_written_beside_the_result(lib, step):
    x, counts = np.float32([1, 2, 3, 4]), np.array([17, 2, 0, 0])
    room, expected = np.zeros((2, 60), np.float32)
    expected[: 19 * step : step] = np.repeat(x, counts)
    lib.of_vector(x, counts, out=room[: 19 * step : step])
    assert_same(room, expected)


def test_the_result_may_replace_the_elements(lib):
    x, counts = np.arange(600, dtype=np.float32), np.repeat([2, 0], 300)
    expected = np.repeat(x, counts)
    lib.of_vector(x, counts, out=x)
    assert_same(x, expected)


@pytest.mark.parametrize(("counts", "message"), [([2, -1], "negative"), ([2**62] * 2, "too many")])
def test_impossible_counts_are_refused(lib, counts, message):
    with pytest.raises(ValueError, match=message):
        lib.of_vector(np.ones(2, np.float32), np.array(counts))
