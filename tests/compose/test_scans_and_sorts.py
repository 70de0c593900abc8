"""Procedures, at the sizes and strides where their schedules change."""

from pathlib import Path

import numpy as np
import pytest

import kernelkiln as kk
import support
from support import assert_same


@kk.kernel("i32[m, n]")
def running(x):
    return np.cumsum(x, 0, np.int32)


@kk.kernel("f32[n]")
def running_in_blocks(x):
    return np.cumsum(x)


@kk.kernel("i64[n]")
def running_difference(x):
    return np.subtract.accumulate(x)


@kk.kernel("f32[..., n]")
def ordered(x):
    return np.sort(x)


@kk.kernel("f16[m, n]")
def order(x):
    return np.argsort(x, 0)


@kk.kernel("f32[m, n], i32[m]")
def segment_sums(x, segments):
    sums = kk.zeros((5, x.shape[1]), np.float32)
    np.add.at(sums, segments, x)
    return sums


SPECIAL = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0]


def matrices(rng, dtype):
    for m, n in [(0, 3), (3, 0), (1, 1), (9, 3), (8, 4), (17, 37), (40, 70)]:
        whole = rng.integers(-99, 99, (2 * m, 2 * n)).astype(dtype)
        yield from (whole[:m, :n], whole[::2, ::-2], np.asfortranarray(whole[:m, :n]))


def with_ties(rng, shape, dtype):
    x = rng.integers(-300, 300, shape).astype(dtype)
    return np.where(rng.random(shape) < 0.1, rng.choice(SPECIAL, shape).astype(dtype), x)


def test_a_scan_takes_any_strides(lib, rng):
    for x in matrices(rng, np.int32):
        assert_same(lib.running(x), running(x))


@pytest.mark.parametrize("length", [0, 1, 500, 501, 1001, 7777])
def test_a_long_scan_is_right_across_its_blocks(lib, rng, length):
    x = rng.integers(-9, 9, 2 * length).astype(np.float32)[::-2]
    assert_same(lib.running_in_blocks(x), np.cumsum(x))


def test_a_scan_that_is_not_associative_keeps_its_order(lib, rng):
    x = rng.integers(-9, 9, 2000)
    assert_same(lib.running_difference(x), np.subtract.accumulate(x))


def test_the_bits_of_a_scan_do_not_depend_on_the_threads(rng):
    x, folder = rng.standard_normal(700_001, np.float32), support.build(Path(__file__))
    alone, shared = (
        support.load_with(folder, KERNELKILN_NUM_THREADS=count).running_in_blocks(x)
        for count in "13"
    )
    assert_same(alone, shared)
    np.testing.assert_allclose(shared, np.cumsum(x, dtype=np.float64), atol=0.05)


def assert_sorts(lib, x):
    result = lib.ordered(x)
    np.testing.assert_array_equal(result, np.sort(x))
    assert_same(np.sort(result.view(np.int32)), np.sort(x.view(np.int32)))


@pytest.mark.parametrize(
    "shape", [(0,), (0, 5), (2, 0), (1,), (19, 7), (3, 2, 9), (5, 65), (257,), (2, 391), (1100,)]
)
def test_a_sort_keeps_the_bits_and_puts_nans_last(lib, rng, shape):
    assert_sorts(lib, with_ties(rng, shape, np.float32))


@pytest.mark.parametrize("shape", [(0, 2), (1, 1), (13, 21), (130, 3), (903, 1)])
def test_an_argsort_is_stable(lib, rng, shape):
    x = with_ties(rng, shape, np.float16)
    assert_same(lib.order(x), np.argsort(x, 0, kind="stable"))


@pytest.mark.cpu_only
def test_rows_of_every_length_are_sorted(lib, rng):
    for length in [*range(1, 140), 511, 513, 4096, 4097, 12_289, 100_003]:
        x = with_ties(rng, (9 if length < 5000 else 2, length), np.float32)
        assert_sorts(lib, x)
        halves = x.T.astype(np.float16)
        assert_same(lib.order(halves), np.argsort(halves, 0, kind="stable"))


@pytest.mark.cpu_only
def test_countless_empty_rows_take_no_time(lib):
    assert lib.ordered(np.empty((1 << 50, 0), np.float32)).shape == (1 << 50, 0)
    assert lib.running(np.empty((0, 1 << 50), np.int32)).shape == (0, 1 << 50)


def test_rows_are_scattered_whatever_their_strides(lib, rng):
    for x in matrices(rng, np.float32):
        segments = rng.integers(-5, 5, len(x), np.int32)
        assert_same(lib.segment_sums(x, segments), segment_sums(x, segments))


@kk.kernel("f32[n]")
def running_share(weights):
    return np.cumsum(weights)


def test_a_long_running_sum_of_weights_never_falls(lib, rng):
    weights = np.maximum(rng.standard_normal(300_000, np.float32), 0)
    assert np.all(np.diff(lib.running_share(weights)) >= 0)


@pytest.mark.cpu_only
def test_positions_that_do_not_fit_beside_their_keys_are_sorted_too(tmp_path, monkeypatch, rng):
    monkeypatch.setattr("kernelkiln.compose.sorting._POSITION_BITS", 6)
    (spec := tmp_path / "crowded.py").write_text(
        "import numpy as np\nimport kernelkiln as kk\n"
        "@kk.kernel('u32[n]')\ndef order(x):\n    return np.argsort(x)\n"
    )
    order = kk.load(support.build(spec, (support.LEVELS[0],), under=tmp_path)).order
    for length in 63, 64, 500:
        x = rng.choice(np.array([0, 5, 2**31, 2**32 - 1], np.uint32), length)
        np.testing.assert_array_equal(order(x), np.argsort(x, kind="stable"))
