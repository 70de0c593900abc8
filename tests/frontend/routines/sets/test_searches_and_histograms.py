"""Searches and histograms as built, on more data than one run or one thread takes."""

import numpy as np
import pytest

import kernelkiln as kk
from support import assert_same, interpreted, refusal


@kk.kernel("f64[n], f64[...]")
def searched(table, x):
    return np.searchsorted(table, x), np.interp(x, table, table * table, left=-1)


@kk.kernel("f64[n], i64, f64, f64")
def counted_evenly(x, bins, low, high):
    return np.histogram(x, bins, (low, high))


@kk.kernel("f32[n], f64[m], i32[n]")
def weighed(x, edges, weights):
    return np.histogram(x, edges, weights=weights)


@kk.kernel("f64[k], f64[n], f64[n], f64[4], f64[4]")
def interpolated(x, xp, fp, four_xp, four_fp):
    return np.interp(x, xp, fp), np.interp(x, four_xp, four_fp, np.nan, 7)


def assert_as_in_numpy(lib, name, *arguments):
    expected = globals()[name](*arguments)
    for got, wanted in zip(getattr(lib, name)(*arguments), expected, strict=True):
        assert_same(got, wanted)


@pytest.mark.parametrize("length", [1, 2, 8, 37, 3000])
def test_keys_in_any_order_find_numpys_places(lib, rng, length):
    table = np.sort(rng.integers(-length, length, length)) / 2
    x = rng.integers(-3 * length, 3 * length, (4, 5003)) / 4
    x[1].sort()
    x[2] = x[1, ::-1] + rng.integers(0, 3, 5003)
    x[0, :300], x[3, 7:10] = np.nan, (np.nan, np.inf, -np.inf)
    assert_as_in_numpy(lib, "searched", table, x)


@pytest.mark.parametrize("jitter", [0, 0.2, 0.45])
@pytest.mark.parametrize("ends", [(-0.3, 1.1), (1e15, 1e15 + 999), (0, 1e-310), (-1e150, 1e150)])
def test_keys_at_and_beside_the_entries_of_an_even_table(lib, rng, ends, jitter):
    table, step = np.linspace(*ends, 97, retstep=True)
    table[1:-1] += step * rng.uniform(-jitter, jitter, 95)
    near = [table, np.nextafter(table, np.inf), np.nextafter(table, -np.inf), table + step / 2]
    x = np.concatenate([*near, [np.nan, np.inf, -np.inf, 1e308, -1e308]])
    assert_as_in_numpy(lib, "searched", table, x)


def test_a_table_out_of_order_gives_places_within_it(lib, rng):
    table = rng.choice([np.nan, 1, 2, -np.inf], 77)
    places, _ = lib.searched(table, rng.choice(table, 999))
    assert places.min() >= 0 and places.max() <= len(table)


@pytest.mark.parametrize("bins", [1, 7, 1000])
@pytest.mark.parametrize("ends", [(-0.3, 1.1), (1e15, 1e15 + 999), (0, 1e-310), (-1e300, 1e300)])
def test_numbers_at_and_beside_edges_are_in_numpys_bins(lib, rng, bins, ends):
    edges = np.linspace(*ends, bins + 1)
    near = [edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf)]
    x = rng.choice(np.concatenate([*near, [np.nan, np.inf, -np.inf, 1e308, -1e308]]), 30_011)
    assert_as_in_numpy(lib, "counted_evenly", x, bins, *map(np.float64, ends))


def test_weights_are_added_up_between_uneven_edges(lib, rng):
    x, weights = (
        rng.integers(-9, 9, 20_011).astype(np.float32),
        rng.integers(-5, 9, 20_011, np.int32),
    )
    x[::99] = np.nan
    assert_as_in_numpy(lib, "weighed", x, np.array([-7, -7, 0, 0.5, 3, 6, 6]), weights)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The number of bins")
@pytest.mark.parametrize("repeats", [1, 8])
def test_samples_may_be_repeated_infinite_or_nan(lib, rng, repeats):
    places, heights = [-np.inf, -1, 0, 0, 2, np.inf], [-np.inf, -3, 0, 5, 5, np.inf, np.nan]
    x = np.tile([*places, -2, -0.5, 1, 3, np.nan], repeats)
    for count in rng.integers(1, 6, 300):
        tables = [(np.sort(rng.choice(places, n)), rng.choice(heights, n)) for n in (count, 4)]
        assert_as_in_numpy(lib, "interpolated", x, *tables[0], *tables[1])


@pytest.mark.parametrize("heights", [(1.0, 2, 3, 4), (1.0, 1, 1, 1)])
@pytest.mark.parametrize("first", [-np.inf, -1.5e308])
def test_a_keys_distance_from_a_sample_may_overflow(lib, first, heights):
    table = np.array([first, 1e308, 1.2e308, np.inf]), np.array(heights)
    x = np.tile([-np.inf, -1.7e308, -1e308, -1, 9e307, 1.1e308, 1.7e308, np.inf], 4)
    assert_as_in_numpy(lib, "interpolated", x, *table, *table)


def test_stones_rule_chooses_numpys_bins(rng):
    x = np.concatenate([rng.normal(size=5), rng.normal(size=5) + 30])
    expected = np.histogram_bin_edges(x, "stone")
    assert_same(*interpreted("f64[n]", lambda x: np.histogram_bin_edges(x, "stone"), x), expected)


def test_a_histogram_needs_a_finite_range():
    with pytest.raises(ValueError, match="must be finite"):
        interpreted("f64[n]", lambda x: np.histogram(x, 3), np.array([0, np.nan]))


def test_an_unknown_rule_is_refused():
    assert "no rule" in refusal("f64[n]", lambda x: np.histogram(x, "best")).message
