"""Short axes whose channels are mixed, as by cross products and small matrices."""

import numpy as np
import pytest

import kernelkiln as kk
import support
from kernelkiln.audit.plans import Planner
from support import assert_same


@kk.kernel("T[..., 4], T[..., 3]", T="f32 f64")
def rotated(q, v):
    t = 2 * np.cross(q[..., 1:], v)
    return v + q[..., :1] * t + np.cross(q[..., 1:], t)


@kk.kernel("T[n, 3, 3], T[n, 3, 3]", T="f32 f64 i16")
def sandwiches(a, b):
    return a @ b @ a.transpose(0, 2, 1)


@kk.kernel("f32[n, 4, 4], f32[n, 4]")
def products(a, v):
    return np.einsum("nij,nj->ni", a, v)


@kk.kernel("f32[n, 2], f32[n]")
def homogeneous(xy, w):
    p = np.zeros((len(xy), 5), np.float32)
    p[:, 1:3] = xy
    p[:, 4] = w
    p[:, 2] = p[:, 1] - p[:, 2]
    return p[:, ::-1] * p


@kk.kernel("f32[m, n]")
def extremes(x):
    return np.stack([x.min(1), x.max(1), x.sum(1)], 1)


@kk.kernel("f32[n]")
def around_a_write(x):
    y = np.empty((len(x), 2), np.float32)
    y[:, 0] = x * 2
    x[:] = 7
    y[:, 1] = x * 3
    return y + y[:, ::-1] * 2, y


@kk.kernel("i32[n, 10]")
def with_some_doubled(digits):
    digits = digits - 1
    digits[:, ::2] *= 2
    return digits.sum(1)


@kk.kernel("f32[n, 12]")
def running_peaks(x):
    return np.maximum.accumulate(np.cumsum(x, 1)[:, ::-1], 1)


@kk.kernel("f32[n, 3], f32[m, 3]")
def torques(x, arms):
    return np.cross(x[:, None], arms).sum(1)


@kk.kernel("f32[n, 3]")
def six_by_six(x):
    factor = np.zeros((len(x), 2, 6), np.float32)
    factor[:, 0, ::2], factor[:, 1, 1::2] = x, x[:, ::-1]
    return factor.transpose(0, 2, 1) @ factor


def whole(rng, *shape, dtype=np.float32):
    return rng.integers(-5, 5, shape).astype(dtype)


def calls(rng, count):
    for dtype in np.float32, np.float64:
        yield rotated, whole(rng, count, 4, dtype=dtype), whole(rng, count, 3, dtype=dtype)
    for dtype in np.float32, np.float64, np.int16:
        yield sandwiches, *whole(rng, 2, count, 3, 3, dtype=dtype)
    yield products, whole(rng, count, 4, 4), whole(rng, count, 4)
    yield homogeneous, whole(rng, count, 2), whole(rng, count)
    yield extremes, whole(rng, count, 37)
    yield with_some_doubled, whole(rng, count, 10, dtype=np.int32)
    yield running_peaks, whole(rng, count, 12)
    yield torques, whole(rng, count, 3), whole(rng, 35, 3)
    yield six_by_six, whole(rng, count, 3)


@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-1], np.s_[:, ::-1]])
@pytest.mark.parametrize("count", [0, 1, 7, 16, 67])
def test_any_count_and_strides(lib, rng, count, view):
    for kernel, first, *rest in calls(rng, count):
        got = getattr(lib, kernel.__name__)(first[view], *rest)
        np.testing.assert_array_equal(got, kernel(first[view], *rest), strict=True)


def test_a_tail_stores_nothing_beyond_its_result(lib, rng):
    a, b = whole(rng, 2, 5, 3, 3)
    room = np.full((6, 3, 3), 77, np.float32)
    lib.sandwiches(a, b, out=room[:5])
    np.testing.assert_array_equal(room, [*sandwiches(a, b), np.full((3, 3), 77)])


def test_a_part_of_a_stack_is_computed_before_its_source_changes(lib, rng):
    x = whole(rng, 50)
    for got, wanted in zip(lib.around_a_write(x.copy()), around_a_write(x.copy()), strict=True):
        assert_same(got, wanted)


@kk.kernel("f32[100, 3], f32[8, 3]")
def first_rows(x, rows):
    p = np.zeros((100, 3), np.float32)
    p[:8] = rows
    return p * x


def test_a_few_rows_are_not_taken_for_channels(lib, rng):
    x, rows = whole(rng, 100, 3), whole(rng, 8, 3)
    assert_same(lib.first_rows(x, rows), first_rows(x, rows))


@pytest.mark.cpu_only
def test_each_takes_one_pass(rng):
    folder = support.build(__file__)
    for kernel, *arguments in calls(rng, 99):
        built = getattr(kk.load(folder), kernel.__name__)
        assert len(Planner(folder).watch(lambda: built(*arguments)).plans) == 1  # noqa: B023


@kk.kernel("T[n, 3]", T="f32 u8")
def column_ranges(p):
    return p - p.min(0), p.max(0)


@kk.kernel("T[m, n, 3]", T="f64 u8")
def brightest(p):
    grey = p[..., 0] // 4 + p[..., 1] // 2
    return grey.max(0), (grey + p[..., 2] // 4).argmax(1), (p[1:, 1:, 0] - p[1:, :-1, 2]).max()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("count", [2, 9, 70, 20_001])
def test_reductions_of_interleaved_channels(lib, rng, count, order):
    for kernel, dtype, shape in (
        (column_ranges, np.float32, (count, 3)),
        (column_ranges, np.uint8, (count, 3)),
        (brightest, np.float64, (5, count, 3)),
        (brightest, np.uint8, (5, count, 3)),
    ):
        p = np.asarray(rng.integers(256, size=shape), dtype, order)
        for got, wanted in zip(getattr(lib, kernel.__name__)(p), kernel(p), strict=True):
            assert_same(got, wanted)


@kk.kernel("f32[n, 2], f32[n, 5], f32[6, n], u8[n, 7], bool[n, 8], f64[n, 9]")
def sorted_rows(a, b, c, d, e, f):
    return np.sort(a), np.argsort(b, stable=True), np.sort(c, 0), np.sort(d), np.sort(e), np.sort(f)


@kk.kernel("f32[h, w]")
def filtered(x):
    windows = np.lib.stride_tricks.sliding_window_view
    return np.median(windows(x, (3, 3)), axis=(2, 3))[1:-1, 1:-1] + windows(x, (5, 5)).sum((2, 3))


def test_networks_sort_every_row_of_zeros_and_ones(lib):
    """Any network that does so sorts all rows."""
    bits = np.arange(512)[:, None] >> np.arange(9) & 1
    types = np.float32, np.float32, np.float32, np.uint8, bool, np.float64
    rows = [bits[:, :n].astype(own) for n, own in zip((2, 5, 6, 7, 8, 9), types, strict=True)]
    rows[2] = rows[2].T
    for got, wanted in zip(lib.sorted_rows(*rows), sorted_rows(*rows), strict=True):
        assert_same(got, wanted)


def test_a_filter_over_small_windows(lib, rng):
    x = whole(rng, 20, 45)
    x[7, 9] = np.nan
    np.testing.assert_array_equal(lib.filtered(x), filtered(x), strict=True)
