"""Searches, histograms, medians and convolutions, as built."""

import numpy as np
import pytest

import kernelkiln as kk
from support import assert_same, interpreted


def searches(table, x):
    return (
        np.searchsorted(table, x),
        table.searchsorted(x, "right"),
        np.interp(x, table, table * table, left=-1),
    )


search = kk.kernel("f64[n], f64[m, k]")(searches)


@pytest.mark.parametrize("length", [1, 8, 37])
def test_searches_find_numpys_places(lib, length):
    rng = np.random.default_rng(length)
    table, x = np.sort(rng.integers(-9, 9, length)) / 2, rng.integers(-20, 20, (3, 130)) / 4
    x[1].sort()
    x[0, :3] = np.nan, np.inf, -np.inf
    for got, wanted in zip(lib.search(table, x), searches(table, x), strict=True):
        assert_same(got, wanted)


CASES = {
    "histogram": lambda x, v: (*np.histogram(x, 7), *np.histogram(x, v.size, weights=x * x)),
    "range": lambda x, v: np.histogram(x.astype(np.float32), 5, (-1, 0.5), density=True),
    "integers": lambda x, v: np.histogram((x * 3).astype(np.int8), 4),
    "edges": lambda x, v: np.histogram(x, [-1, 0, 0.25, 1]),
    "digitize": lambda x, v: (np.digitize(x, np.sort(v)), np.digitize(x, [1, 0, -1], right=True)),
    "one key": lambda x, v: (np.searchsorted(np.sort(x), v[0]), np.interp(v[0], [0, 1], [2, 5])),
    "median": lambda x, v: (np.median(x), np.median(x[:, None] * v, axis=1, keepdims=True)),
    "median of NaN": lambda x, v: (np.median(np.where(x == x[0], np.nan, x)),),
    "convolve": lambda x, v: [np.convolve(x, v, mode) for mode in ("full", "same", "valid")],
    "correlate": lambda x, v: [np.correlate(x, v * 1j, mode) for mode in ("full", "same", "valid")],
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("lengths", [(21, 4), (1, 1), (4, 7), (6, 3)])
def test_a_function_gives_numpys_result(case, lengths):
    arrays = [np.random.default_rng(0).integers(-4, 5, n) / 4 for n in lengths]
    with np.errstate(invalid="ignore"):
        expected = CASES[case](*arrays)
    for got, wanted in zip(
        interpreted("f64[n], f64[m]", CASES[case], *arrays), expected, strict=True
    ):
        np.testing.assert_allclose(got, wanted, rtol=1e-14, strict=True)


@pytest.mark.parametrize("signature", ["f64[3], f64[n]", "f64[k], f64[n]"])
def test_a_convolution_sums_over_the_shorter_array_in_either_order(signature):
    """A term for each pair of the long array's elements would take terabytes."""
    short, long = np.array([1.0, 2, 4]), np.arange(500_000.0)
    (y,) = interpreted(signature, lambda a, v: np.convolve(a, v, "same"), short, long)
    assert_same(y, np.convolve(short, long, "same"))


@pytest.mark.parametrize("weights", [[1.0, -2, 4], [0.5] * 4, [1, np.inf, 2], [np.inf] * 3])
@pytest.mark.parametrize("mode", ["full", "same"])
def test_constant_weights_never_meet_the_padding(weights, mode):
    x = np.arange(1.0, 9)
    (y,) = interpreted("f64[n]", lambda a: np.convolve(a, weights, mode), x)
    assert_same(y, np.convolve(x, weights, mode))


def test_nor_do_integers_that_a_cast_makes_infinite():
    def filtered(x, weights):
        return np.convolve(x, weights.astype(np.float16))

    arguments = np.ones(5, np.float16), np.array([100_000, 1, 1], np.int32)
    with np.errstate(over="ignore"):
        assert_same(*interpreted("f16[5], i32[3]", filtered, *arguments), filtered(*arguments))


def test_a_covariance_raises_where_numpy_would_change_its_rank():
    with pytest.raises(ValueError, match="one variable"):
        interpreted("f64[m, n]", lambda x: np.cov(x), np.ones((1, 4)))


@pytest.mark.parametrize("step", [1, 2**61])
def test_integers_are_found_by_a_table_or_by_a_search(step):
    x, candidates = np.arange(-4, 4) * step, np.array([3, -4, 0, 3]) * step
    (found,) = interpreted("i64[n], i64[k]", lambda x, y: np.isin(x, y), x, candidates)
    assert_same(found, np.isin(x, candidates))
