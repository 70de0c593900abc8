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
