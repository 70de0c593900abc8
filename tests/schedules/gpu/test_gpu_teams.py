"""Scans, sorts, scatters, histograms and compaction use a whole GPU, and give NumPy's bits."""

import numpy as np
import pytest

import kernelkiln as kk
import support
from support import assert_same

pytestmark = pytest.mark.gpu_only


@kk.kernel("T[n]", T="i64 f32")
def running(x):
    return np.cumsum(x)


@kk.kernel("f32[n]")
def growth(x):
    return np.cumprod(x)


@kk.kernel("f32[k, m, n]")
def running_peaks(x):
    return np.maximum.accumulate(x, 1)


@kk.kernel("c128[..., n]")
def running_rows(z):
    return np.cumsum(z, -1)


@kk.kernel("f32[n]")
def ordered(x):
    return np.sort(x)


@kk.kernel("i64[m, n], i8[m, n]")
def ranked(first, second):
    return np.lexsort((second, first), 0)


@kk.kernel("f32[..., n]")
def best_three(x):
    return np.argsort(-x)[..., :3]


@kk.kernel("f32[n]")
def histogram(x):
    return np.histogram(x, 64, (-3, 3))[0]


@kk.kernel("i32[n], f64[n]")
def weighed(bins, weights):
    return np.bincount(bins, weights)


@kk.kernel("i32[n]")
def counted(bins):
    return np.bincount(bins)


@kk.kernel("T[r, c], i64[a, b], T[a, b, c]", T="f32 i32")
def add_rows(table, rows, updates):
    np.add.at(table, rows, updates)


@kk.kernel("f32[r, c], i64[n], i64[n], f32[n]")
def assign(table, rows, columns, new):
    table = table.copy()
    table[rows, columns] = new
    return table


@kk.kernel("f32[n]")
def positive(x):
    return x[x > 0], np.flatnonzero(x > 0)


@pytest.fixture
def run(lib, machine):
    """The result, and the blocks of each launch."""

    def call(spec, *arguments):
        with support.driver(machine).launches() as launches:
            result = getattr(lib, spec.__name__)(*arguments)
        return result, [blocks for _, blocks, _ in launches]

    return call


@pytest.fixture
def numbers(rng):
    return lambda *shape, dtype=np.float32: rng.integers(-9, 10, shape).astype(dtype)


@pytest.mark.parametrize("length", [0, 1, 64, 65, 449, 1792, 1793, 5000])
def test_a_scan_of_any_length(lib, numbers, length):
    x = numbers(2 * length, dtype=np.int64)[::-2]
    assert_same(lib.running(x), np.cumsum(x))


@pytest.mark.parametrize(
    "shape", [(3, 4000, 2), (600, 70, 1), (2, 5, 40), (0, 99, 2), (1, 66, 1 << 14)]
)
def test_a_scan_down_columns(lib, numbers, shape):
    x = numbers(*shape) + np.arange(shape[1], dtype=np.float32)[:, None] // 9
    x[..., 50:51, :1] = np.nan
    assert_same(lib.running_peaks(x), running_peaks(x))


def test_a_team_carries_its_total_from_tile_to_tile(run, numbers):
    z = numbers(3, 200, 1900) + 1j * numbers(3, 200, 1900, dtype=float)
    result, blocks = run(running_rows, z)
    assert_same(result, running_rows(z))
    assert blocks == [600]


def test_a_product_that_begins_at_zero_stays_there(lib):
    x = np.append(np.float32(0), np.full(5000, 10, np.float32))
    for kernels in lib, support.library_on(support.LEVELS[-1], __file__):
        assert_same(kernels.growth(x), np.zeros_like(x))


def test_a_scan_leaves_the_sign_of_its_first_zeros(lib):
    assert_same(lib.running(np.full(3000, -0.0, np.float32)), np.full(3000, -0.0, np.float32))


@pytest.mark.parametrize("length", [0, 1, 2, 17, 300, 2048, 2049, 4096, 11_111])
def test_a_sort_of_any_length(lib, rng, length):
    x = rng.standard_normal(length, np.float32).round(2) + 0
    x[3::50], x[5::70] = np.nan, np.inf
    assert_same(lib.ordered(x), np.sort(x))


@pytest.mark.parametrize("shape", [(5, 40), (130, 3), (7000, 2)])
def test_equal_keys_keep_their_order(lib, numbers, shape):
    first, second = numbers(*shape, dtype=np.int64) << 40, numbers(*shape, dtype=np.int8)
    assert_same(lib.ranked(first, second), ranked(first, second))


def test_the_best_few_of_each_row(lib, numbers):
    x = numbers(2, 3, 2500)
    assert_same(lib.best_three(x), np.argsort(-x, stable=True)[..., :3])


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize("shape", [(0, 4, 2), (3, 5, 4), (30, 101, 3), (300, 1, 0)])
def test_updates_that_meet_are_added_in_numpys_order(lib, rng, dtype, shape):
    table = (rng.standard_normal((50, shape[2])) * 99).astype(dtype)
    rows = rng.integers(-50, 20, shape[:2])
    updates, expected = (rng.standard_normal(shape) * 99).astype(dtype), table.copy()
    add_rows(expected, rows, updates)
    lib.add_rows(table, rows, updates)
    assert_same(table, expected)


@pytest.mark.parametrize("count", [100, 3000])
def test_the_last_assignment_wins(lib, rng, numbers, count):
    arguments = numbers(40, 30), rng.integers(-40, 40, count), rng.integers(30, size=count)
    new = np.arange(count, dtype=np.float32)
    assert_same(lib.assign(*arguments, new), assign(*arguments, new))


def test_a_bad_index_among_many_changes_nothing(lib, numbers):
    for dtype in np.float32, np.int32:
        table, rows = np.zeros((5, 2), dtype), np.arange(600).reshape(20, 30) // 119
        with pytest.raises(IndexError):
            lib.add_rows(table, rows, numbers(20, 30, 2, dtype=dtype))
        assert not table.any()


@pytest.mark.parametrize("length", [0, 7, 2048, 9001])
@pytest.mark.parametrize("count", [1, 300, 8192, 8193])
def test_numbers_are_counted_in_few_bins_or_many(lib, rng, length, count):
    bins = rng.integers(count, size=length, dtype=np.int32)
    bins[-1:] = count - 1
    assert_same(lib.counted(bins), np.bincount(bins))


@pytest.mark.parametrize("length", [0, 7, 9000])
def test_weights_are_added_by_bins(lib, rng, numbers, length):
    bins, weights = rng.integers(20, size=length, dtype=np.int32), numbers(length, dtype=float)
    assert_same(lib.weighed(bins, weights), np.bincount(bins, weights).astype(float))


@pytest.mark.parametrize("length", [0, 63, 64, 512, 513, 40_000])
def test_compaction_of_any_length(lib, numbers, length):
    x = numbers(length)
    for actual, expected in zip(lib.positive(x), positive(x), strict=True):
        assert_same(actual, expected)


@pytest.mark.parametrize(
    ("spec", "large_launches"),
    [(running, 2), (histogram, 2), pytest.param(ordered, 13, marks=pytest.mark.slow)],
)
def test_a_million_elements_take_hundreds_of_blocks(run, rng, machine, spec, large_launches):
    x = rng.integers(-300, 301, 1_000_000).astype(np.float32) / 128
    result, blocks = run(spec, x)
    assert_same(result, spec(x))
    assert sum(count >= 100 for count in blocks) >= large_launches
    assert spec is histogram or len(blocks) == large_launches
