import numpy as np
import pytest

import kernelkiln as kk
from support import assert_same, f32

ROW_SHAPES = [(1, 1), (5, 3), (300, 10), (3, 100), (2, 20_000)]


@kk.kernel("f32[k, m, n]")
def over_two_axes(x):
    return x.sum((0, 2)), x.max((1, 2), keepdims=True)


@kk.kernel("f32[m, n]")
def sum_down(x):
    return x.sum(0)


@kk.kernel("f32[m, n], f32[n]")
def dot_rows(x, y):
    return (x * y).sum(1)


@kk.kernel("f32[m, n], f32[m]")
def sum_from(x, start):
    return x.sum(1) + start, start[:, None].sum(1)


@kk.kernel("f32[...]")
def extremes(x):
    return x.argmax(), x.argmin(), x.max()


@kk.kernel("f32[..., n]")
def spread(x):
    return x.var(-1), x.std(-1, ddof=1), np.average(x, -1, weights=x * x + 1)


@kk.kernel("f32[m, n]")
def skipping_nan(x):
    functions = np.nansum, np.nanmean, np.nanvar, np.nanmax, np.nanmin
    has_number = ~np.isnan(x).all(1, keepdims=True)
    return *(function(x, 1) for function in functions), np.nanargmax(np.where(has_number, x, 0), 1)


@kk.kernel("f32[m, n]")
def norms(x):
    return np.linalg.norm(x), *(np.linalg.norm(x, order, -1) for order in (0, 1, 2, np.inf))


@kk.kernel("i32[m, n]")
def masked(x):
    return x.sum(1, where=x > 0, initial=100), x.min(1, where=x > 0, initial=9)


@kk.kernel("f32[m, n], f32")
def custom(x, cap):
    def lowest_and_highest(a, b):
        return np.minimum(a[0], b[0]), np.maximum(a[1], b[1])

    def last_of_the_greatest(value, position, other, other_position):
        wins = (value > other) | ((value == other) & (position > other_position))
        return np.where(wins, value, other), np.where(wins, position, other_position)

    return (
        *kk.reduce(lowest_and_highest, (x, x), (np.inf, -np.inf), axis=1),
        kk.reduce(last_of_the_greatest, (x, kk.arange(x.shape[1])), (-np.inf, -1), axis=1)[1],
        kk.reduce(lambda a, b: np.minimum(a + b, cap), abs(x), 10, axis=0),
    )


def whole_numbers(rng, shape, dtype=np.float32):
    return rng.integers(-4, 5, shape).astype(dtype)


def test_reduce_over_two_axes_uses_both(lib, rng):
    x = whole_numbers(rng, (5, 7, 33))
    for view in (x, x.transpose(2, 0, 1), x[:, ::2, ::-1]):
        for actual, expected in zip(lib.over_two_axes(view), over_two_axes(view), strict=True):
            assert_same(actual, expected)


def test_a_long_sum_down_columns_is_as_accurate_as_a_pairwise_one(lib):
    for shape in [(3_000_000, 2), (400_000, 10), (100_000, 24), (40_000, 70)]:
        total = lib.sum_down(np.full(shape, 0.3, np.float32))
        np.testing.assert_allclose(total, shape[0] * float(np.float32(0.3)), rtol=1e-6)


def test_the_sum_of_one_row_is_that_row(lib):
    assert_same(lib.sum_down(f32([4, 5, 9])), f32(4, 5, 9))


def test_an_empty_sum_overwrites_its_output_with_zeros(lib):
    out = f32(7, np.nan, -1)
    lib.dot_rows(np.empty((3, 0), np.float32), f32(), out=out)
    assert_same(out, f32(0, 0, 0))


def test_an_empty_row_still_reads_what_belongs_to_the_row(lib):
    start = np.arange(12, dtype=np.float32)[::2]
    assert_same(lib.sum_from(np.empty((6, 0), np.float32), start)[0], start)


def test_a_sum_of_one_negative_zero_is_zero(lib):
    assert_same(lib.sum_from(f32([1]), f32(-0.0))[1], f32(0))


def test_argmax_gives_the_first_of_equals(lib):
    x = np.zeros(1001, np.float32)
    x[[5, 8, 1000]] = 4
    assert [result.item() for result in lib.extremes(x)] == [5, 0, 4]


@pytest.mark.parametrize("length", [7, 100, 50_000])
def test_the_first_nan_is_both_the_greatest_and_the_least(lib, rng, length):
    x = whole_numbers(rng, length)
    x[[length // 2, length - 1]] = np.nan
    greatest, least, peak = lib.extremes(x)
    assert greatest == least == length // 2
    assert np.isnan(peak)


def test_argmax_of_nothing_but_the_lowest_value_is_0(lib):
    assert lib.extremes(np.full(100, -np.inf, np.float32))[0] == 0


def test_argmax_of_a_view_counts_in_the_views_order(lib, rng):
    x = whole_numbers(rng, (40, 50, 3))
    for view in (x.T, x[::-1], x[:, 5:, 1], np.broadcast_to(x[0], (4, 50, 3))):
        assert lib.extremes(view)[:2] == (view.argmax(), view.argmin())


def test_the_extreme_of_nothing_is_an_error(lib):
    with pytest.raises(ValueError, match="needs at least one element"):
        lib.extremes(np.empty((2, 0), np.float32))


def test_variance_does_not_cancel(lib, rng):
    x = (10_000 + rng.standard_normal((3, 5000))).astype(np.float32)
    for actual, expected in zip(lib.spread(x), spread(x.astype(np.float64)), strict=True):
        assert actual.dtype == np.float32
        np.testing.assert_allclose(actual, expected, rtol=1e-5)


def test_the_rounding_of_a_large_mean_does_not_reach_the_variance(lib, rng):
    rows = [1e6 + rng.standard_normal(5000), 1e7 + rng.integers(0, 2, 5000), [1e6 + 0.1] * 5000]
    x = np.array(rows, np.float32)
    np.testing.assert_allclose(lib.spread(x)[0], x.astype(np.float64).var(-1), rtol=1e-5)
    assert_same(lib.spread(f32(3e30, -1e30, 7e29))[0], np.float32(np.inf))


def test_nan_is_skipped_where_numpy_skips_it(lib, rng):
    x = whole_numbers(rng, (20, 37))
    x[rng.random(x.shape) < 0.3] = np.nan
    for actual, expected in zip(lib.skipping_nan(x), skipping_nan(x), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-6, strict=True)


def test_a_row_of_nan_has_no_mean(lib):
    results = lib.skipping_nan(f32([np.nan, np.nan]))[:-1]
    np.testing.assert_array_equal(np.concatenate(results), [0, np.nan, np.nan, np.nan, np.nan])


def test_norms_match_numpy(lib, rng):
    x = whole_numbers(rng, (6, 45))
    for actual, expected in zip(lib.norms(x), norms(x), strict=True):
        assert_same(actual, expected)


def test_where_and_initial_match_numpy(lib, rng):
    x = whole_numbers(rng, (30, 3), np.int32)
    for actual, expected in zip(lib.masked(x), masked(x), strict=True):
        assert_same(actual, expected)


@pytest.mark.parametrize("shape", [*ROW_SHAPES, (0, 4), (4, 0)])
def test_custom_combiners_count_their_initial_value_once(lib, rng, shape):
    x = whole_numbers(rng, shape)
    last = shape[1] - 1 - x[:, ::-1].argmax(1) if shape[1] else np.full(shape[0], -1)
    capped = np.minimum(abs(x).sum(0) + 10, 500)
    expected = x.min(1, initial=np.inf), x.max(1, initial=-np.inf), last, capped
    for results in (lib.custom(x, 500), custom(x, 500)):
        for actual, wanted in zip(results, expected, strict=True):
            assert_same(actual, wanted)
