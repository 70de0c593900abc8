"""Order statistics of long vectors, which go by a sample, and sets, as built."""

import numpy as np
import pytest

import kernelkiln as kk
from support import assert_same

pytestmark = pytest.mark.slow

LENGTH = 9261
"""The sample takes every 21st element."""
DATA = {
    "random": lambda rng: rng.normal(size=LENGTH),
    "short": lambda rng: rng.normal(size=10),
    "falling": lambda rng: -np.arange(LENGTH + 1.0),
    "few values": lambda rng: rng.integers(1, 4, LENGTH) * 1.0,
    "sample too low": lambda rng: rng.random(LENGTH) - (np.arange(LENGTH) % 21 == 0),
    "sample too high": lambda rng: rng.random(LENGTH) + (np.arange(LENGTH) % 21 == 0),
    "half NaN": lambda rng: np.where(rng.random(LENGTH) < 0.5, np.nan, rng.random(LENGTH)),
}


@kk.kernel("f64[n], f64")
def quantile(x, q):
    return np.nanquantile(x, q)


@kk.kernel("f64[n], i64")
def partitioned(x, k):
    return np.argpartition(x, k)


@kk.kernel("i32[n]")
def distinct(x):
    return np.unique_all(x)


@pytest.mark.parametrize("data", DATA)
def test_a_quantile_is_right_whatever_the_sample_says(lib, rng, data):
    x = DATA[data](rng)
    for q in map(np.float64, (0, 0.37, 1)):
        assert_same(lib.quantile(x, q), quantile(x, q))


@pytest.mark.parametrize("data", DATA)
def test_a_partition_has_each_element_on_its_side(lib, rng, data):
    x = DATA[data](rng)
    for k in 0, len(x) // 2, len(x) - 2:
        order = lib.partitioned(x, k)
        assert_same(np.sort(order), np.arange(len(x)))
        assert_same(
            np.concatenate([np.sort(side) for side in np.split(x[order], [k, k + 1])]), np.sort(x)
        )


def test_unique_gives_all_its_results(lib, rng):
    x = rng.integers(-500, 500, 2003, np.int32)
    for got, wanted in zip(lib.distinct(x), distinct(x), strict=True):
        assert_same(got, wanted)
