"""The shortcuts of the CPU schedules, each at the sizes and alignments where it takes over."""

import numpy as np
import pytest

import kernelkiln as kk
from support import assert_same

pytestmark = pytest.mark.cpu_only

WIDTHS = [33, 41, 64, 95, 130, 1001]
BEYOND_THE_CACHE = 1 << 24


@kk.kernel("i32[..., n]")
def step_up(x):
    return x * 3 + 1


@kk.kernel("i32[m, n], i32[m]")
def from_peak(x, shift):
    costly = x // 7
    peak = costly.max(1)
    return costly - peak[:, None] + shift[:, None], peak


@kk.kernel("f32[m, n]")
def softmax(x):
    e = np.exp(x - x.max(1, keepdims=True))
    return e / e.sum(1, keepdims=True)


@kk.kernel("i32[m, n]")
def down_columns(x):
    return x - x.min(0), x.sum(0), x.argmax(0)


@kk.kernel("i32[m, d], i32[n, d]")
def distances(a, b):
    return np.abs(a[:, None] - b).sum(-1)


@kk.kernel("i32[n]")
def total(x):
    return x.sum()


@kk.kernel("T[n]", T="u8 i16")
def scaled(x):
    single = x.astype(np.float32)
    return single / 255, single / -127.5, single / 32767, single / 3e-38, x / 0.1


@kk.kernel("T[m, n], T[k, n]", T="i8 f32 f64")
def extremes(x, y):
    return x.argmax(1), y.min(1)


@kk.kernel("f32[m, n], f32[m]")
def long_chain(x, shift):
    h = x + shift[:, None]
    return np.tanh(h * h * h + h) * x + np.log(h * h)


@kk.kernel("f32[n]", fast_math=True)
def relaxed_chain(x):
    y = x
    for step in range(1, 24):
        y = y * x * (1 / step) + step
    return y


@kk.kernel("i32[n, m], i32[m, n]")
def transposed_sum(x, y):
    return x.T + y


@kk.kernel("i32[m], i32[n]")
def outer_sum(a, b):
    return a[:, None] + b


@kk.kernel("f32[k, c, n]")
def per_channel(x):
    peak = x.max((0, 2), keepdims=True)
    return x - peak, (x - peak).sum((0, 2))


@kk.kernel("T[m, n, 3], T[m]", T="i32 f64")
def turned(points, shift):
    x, y, z = (points[..., axis] for axis in range(3))
    return np.stack([y - z, z + shift[:, None], x * y], -1)


@kk.kernel("i32[n, 2], i32[n, 4], i32[n]")
def pairs_and_fours(p, q, plain):
    total = q.sum(1, np.int32) * plain
    return np.stack([p[:, 1] - total, p[:, 0]], -1), q * q[:, 1:2], total


@kk.kernel("f32[m, n]")
def halved(x):
    return x[:, :-1:2] - 2 * x[:, 1::2]


@kk.kernel("i32[n]")
def four_results(x):
    return x + 1, x * 2, x - 3, -x


@kk.kernel("i32[m, n]")
def running_sums(x):
    return np.cumsum(x, 1, np.int32)


@kk.kernel("f16[m, n], u8[m, n], u8[m, n], u8[m, n]")
def brightest(alpha, r, g, b):
    """Only the level with no instructions for f16 finds `seen` worth caching."""
    seen = alpha * 2 > 1
    luma = np.where(seen, (r >> 2) + (g >> 1) + (g >> 3) + (b >> 3), 0)
    return luma.argmax(-1), seen & (r == r.max(-1, keepdims=True))


@kk.kernel("T[m, n]", T="i8 i32")
def cross(x):
    return x[:-2, 1:-1] + 2 * x[2:, 1:-1] - x[1:-1, 1:-1] + x[1:-1, 2:]


def numbers(rng, *shape):
    return np.resize(rng.integers(-1000, 1000, 10007, np.int32), shape)


def assert_all_same(actual, expected):
    for got, wanted in zip(actual, expected, strict=True):
        assert_same(got, wanted)


@pytest.mark.parametrize("width", WIDTHS)
def test_no_element_is_computed_twice_in_place(lib, rng, width):
    x = numbers(rng, 5, width + 1)[:, 1:]
    expected = step_up(x)
    assert_same(lib.step_up(x), expected)
    assert_same(lib.step_up(x, out=x), expected)


@pytest.mark.parametrize("width", WIDTHS)
def test_stores_that_wait_for_the_next_row_use_the_values_of_their_own(lib, rng, width):
    x, shift = numbers(rng, 7, width), numbers(rng, 7)
    expected = from_peak(x, shift)
    assert_all_same(lib.from_peak(x, shift), expected)
    assert_all_same(lib.from_peak(x, shift, out=(x, shift)), expected)


@pytest.mark.parametrize("width", [64, 1001, 1024])
def test_streamed_rows_may_start_anywhere(lib, rng, width):
    x = numbers(rng, BEYOND_THE_CACHE // width, width)
    assert np.array_equal(lib.from_peak(x, x[:, 0])[0], from_peak(x, x[:, 0])[0])


def test_a_long_row_that_is_kept_whole_sums_accurately(lib):
    x = np.full((4, 250_000), -1.2, np.float32)
    x[:, 7] = 0
    np.testing.assert_allclose(lib.softmax(x), softmax(x.astype(np.float64)), rtol=1e-6)


@pytest.mark.parametrize("shape", [(1000, 41), (300, 1030), (67, 5000), (2049, 10), (9001, 28)])
def test_columns_are_counted_once_when_pieces_add_up(lib, rng, shape):
    x = numbers(rng, *shape)
    assert_all_same(lib.down_columns(x), down_columns(x))


@pytest.mark.parametrize("depth", [2, 3, 17, 130])
def test_an_operand_is_packed_once_for_many_rows_of_the_other(lib, rng, depth):
    a, b = numbers(rng, 40, depth), numbers(rng, 700, depth)
    assert_same(lib.distances(a, b), distances(a, b))
    assert_same(lib.distances(b, a[:2]), distances(b, a[:2]))


@pytest.mark.parametrize("count", [8191, 8192, 8300, 16384, 20_000, 32768, 32769, 50_001, 70_001])
def test_a_row_read_in_several_streams_misses_nothing(lib, rng, count):
    x = numbers(rng, count)
    assert lib.total(x) == x.sum()


@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
def test_small_integers_are_divided_exactly(lib, dtype):
    x = np.arange(1 << 16).astype(dtype)
    assert_all_same(lib.scaled(x), scaled(x))


@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.float64])
def test_the_first_extreme_of_a_long_row_is_found_wherever_it_is(lib, dtype):
    places = [0, 1, 31, 32, 700, 2047, 2048, 2099, 2100]
    x = np.zeros((len(places) + 1, 2101), dtype)
    for row, place in enumerate(places):
        x[row, place::37] = 5
        x[row, place + 1 :: 41] = -5
    x[-1] = -np.inf if x.dtype.kind == "f" else -128
    assert_all_same(lib.extremes(x, x), extremes(x, x))
    if x.dtype.kind == "f":
        x[np.arange(len(places)), places[::-1]] = np.nan
        assert_all_same(lib.extremes(x, x), extremes(x, x))


@pytest.mark.parametrize("offset", range(0, 16, 5))
def test_strips_are_moved_to_cache_lines_without_losing_a_column(lib, rng, offset):
    x = numbers(rng, 40 * 256 + 16)[offset:][: 40 * 256].reshape(40, 256)
    assert_all_same(lib.down_columns(x), down_columns(x))
    assert_all_same(lib.down_columns(x[:, :203]), down_columns(x[:, :203]))


@pytest.mark.parametrize("width", [8, 16, 21, 24, 50, 300])
@pytest.mark.parametrize("rows", [1, 4, 5, 7, 23])
def test_each_of_the_rows_abreast_is_done_once_with_its_own_values(lib, rng, rows, width):
    x, shift = numbers(rng, rows, width + 1)[:, 1:], numbers(rng, rows)
    expected = from_peak(x, shift)
    assert_all_same(lib.from_peak(x, shift), expected)
    assert_all_same(lib.from_peak(x, shift, out=(x, shift)), expected)


@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.float64])
@pytest.mark.parametrize("width", [40, 75, 2101])
def test_a_nan_or_a_tie_in_one_row_leaves_the_rows_beside_it_alone(lib, rng, dtype, width):
    x = rng.integers(-3, 3, (301, width)).astype(dtype)
    x[np.arange(0, 301, 2), rng.integers(0, width, 151)] = 9
    x[3, -1] = x[7, -9] = 10
    if x.dtype.kind == "f":
        x[5] = -np.inf
        x[np.arange(9, 301, 11), rng.integers(0, width, 27)] = np.nan
    assert_all_same(lib.extremes(x, x), extremes(x, x))


@pytest.mark.parametrize("shape", [(5, 7, 49), (40, 16, 196), (3, 4, 64)])
def test_rows_abreast_may_come_in_pieces(lib, rng, shape):
    x = numbers(rng, *shape).astype(np.float32) % 16
    assert_all_same(lib.per_channel(x), per_channel(x))


@pytest.mark.parametrize("rows", range(129, 134))
def test_pieces_from_all_over_wide_columns_cover_each_row_once(lib, rng, rows):
    x = numbers(rng, rows, 1100) % 50
    assert_all_same(lib.down_columns(x), down_columns(x))


@pytest.mark.parametrize("width", [1, 9, 33, 41, 255, 256, 257, 300, 1001])
def test_stages_give_each_element_what_it_gets_alone(lib, rng, width):
    x, shift = rng.standard_normal((3, width), np.float32), np.float32([0.5, -1, 2])
    alone = lib.long_chain(x.reshape(-1, 1), shift.repeat(width)).reshape(x.shape)
    np.testing.assert_allclose(alone, long_chain(x, shift), rtol=1e-5, atol=1e-5)
    assert_same(lib.long_chain(x, shift), alone)
    assert_same(lib.long_chain(x, shift, out=x), alone)


def test_fast_math_rounds_a_tail_as_it_rounds_the_stages(lib, rng):
    x = rng.standard_normal(640, np.float32)
    in_tails = np.concatenate([lib.relaxed_chain(part) for part in x.reshape(-1, 5)])
    assert_same(lib.relaxed_chain(x), in_tails)


@pytest.mark.parametrize("offset", [0, 4, 13])
def test_blocks_of_a_streamed_transposition_may_start_anywhere(lib, rng, offset):
    x, y = numbers(rng, 4096, 4100), numbers(rng, 4100, 4096)
    out = np.zeros(y.size + 16, np.int32)[offset:][: y.size].reshape(y.shape)
    assert np.array_equal(lib.transposed_sum(x, y, out=out), x.T + y)


def test_a_result_that_is_only_partly_streamed_is_whole(lib, rng):
    a, b = numbers(rng, BEYOND_THE_CACHE // 1000), numbers(rng, 1001)
    assert np.array_equal(lib.outer_sum(a, b), outer_sum(a, b))


@pytest.mark.parametrize("count", [1, 3, 7, 8, 9, 17, 33, 70, 300])
def test_interleaved_channels_keep_their_places(lib, rng, count):
    for dtype in (np.int32, np.float64):
        points, shift = (
            numbers(rng, 3, count + 1, 3).astype(dtype)[:, 1:],
            np.arange(3, dtype=dtype),
        )
        for view in (points, points[..., ::-1], points[:, ::2]):
            expected = turned(view, shift)
            assert_same(lib.turned(view, shift), expected)
            assert_same(lib.turned(view, shift, out=view), expected)
    arguments = numbers(rng, count, 2), numbers(rng, count, 4), numbers(rng, count)
    assert_all_same(lib.pairs_and_fours(*arguments), pairs_and_fours(*arguments))
    x = numbers(rng, 5, 2 * count + 1).astype(np.float32)
    for view in (x, x[:, 1:], x[:, ::2], np.asfortranarray(x)):
        assert_same(lib.halved(view), halved(view))


def test_interleaved_results_may_be_streamed(lib, rng):
    points = numbers(rng, 1, BEYOND_THE_CACHE // 3, 3)
    assert np.array_equal(lib.turned(points, points[0, 0, :1]), turned(points, points[0, 0, :1]))


def test_four_results_may_be_streamed_from_different_alignments(lib, rng):
    x = numbers(rng, BEYOND_THE_CACHE // 4 + 5)
    for offsets in ([0, 4, 8, 12], [1, 1, 1, 1], [0, 1, 2, 3]):
        out = tuple(np.zeros(x.size + 16, np.int32)[offset:][: x.size] for offset in offsets)
        assert np.array_equal(lib.four_results(x, out=out), four_results(x))


@pytest.mark.parametrize("rows", [1, 3, 5, 6, 9, 13, 67])
@pytest.mark.parametrize("width", [3, 50])
def test_each_row_of_a_scan_is_done_once_wherever_its_lane_is(lib, rng, rows, width):
    x = numbers(rng, rows, width)
    expected = running_sums(x)
    assert_same(lib.running_sums(x), expected)
    assert_same(lib.running_sums(x, out=x), expected)


@pytest.mark.parametrize("width", [32768, 40_000, 262_144])
def test_a_search_can_count_a_row_that_is_kept_whole_for_another_level(lib, width):
    alpha, channel = np.ones((4, width), np.float16), np.zeros((4, width), np.uint8)
    channel[:, -1] = 200
    arguments = alpha, channel, channel, channel
    assert_all_same(lib.brightest(*arguments), brightest(*arguments))


@pytest.mark.parametrize("dtype", [np.int8, np.int32])
@pytest.mark.parametrize("width", [257, 259, 323, 1027, 1091])
def test_a_stencil_may_start_its_main_loop_at_any_column(lib, rng, dtype, width):
    x = numbers(rng, 70, width).astype(dtype)
    assert_same(lib.cross(x), cross(x))
