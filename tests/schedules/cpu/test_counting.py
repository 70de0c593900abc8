"""Sums of truths and small integers stay exact, though a tile counts in narrow lanes."""

import numpy as np
import pytest

import kernelkiln as kk
from support import assert_same

SHAPES = [(0, 5), (3, 0), (1, 1), (9, 7), (70, 45), (2, 300_001), (70_001, 3), (600, 300)]


def _sums(x):
    return x.sum(), x.sum(0), x.sum(1), (x != 0).sum(0), np.count_nonzero(x, 1)


@kk.kernel("u8[m, n]")
def of_u8(x):
    return _sums(x)


@kk.kernel("i8[m, n]")
def of_i8(x):
    return _sums(x)


@kk.kernel("u16[m, n]")
def of_u16(x):
    return _sums(x)


@kk.kernel("i16[m, n]")
def of_i16(x):
    return _sums(x)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("spec", "dtype"), [(of_u8, "u1"), (of_i8, "i1"), (of_u16, "u2"), (of_i16, "i2")]
)
def test_no_counter_overflows(lib, rng, spec, dtype, shape):
    room = np.iinfo(dtype)
    drawn = rng.integers(room.min, room.max, shape, dtype)
    for x in drawn, np.full_like(drawn, room.min), np.full_like(drawn, room.max):
        for pair in zip(getattr(lib, spec.__name__)(x), spec(x), strict=True):
            assert_same(*pair)


@kk.kernel("f32[m, n], u16[m, n]")
def beside_a_cached_value(x, levels):
    e = np.exp(x)
    return e / e.max(1, keepdims=True), (e > 0).sum(1), levels.sum(1)


def test_rows_that_stay_whole_get_wider_counters(lib):
    x, levels = np.zeros((4, 200_000), np.float32), np.full((4, 200_000), 65_535, np.uint16)
    for pair in zip(
        lib.beside_a_cached_value(x, levels), beside_a_cached_value(x, levels), strict=True
    ):
        assert_same(*pair)


@kk.kernel("u8[m, n]")
def shares(x):
    return (x > 100).mean(1), x.mean(0), x.astype(np.float32).sum(1)


def test_means_of_small_integers_are_exact(lib, rng):
    x = rng.integers(0, 256, (301, 1003), np.uint8)
    for pair in zip(lib.shares(x), shares(x), strict=True):
        assert_same(*pair)


@kk.kernel("i16[a, b, c]")
def down_narrow_planes(x):
    inner = x[:, :, 1:].astype(np.int64)
    return (inner * inner).sum(0), inner - inner.max(0)


@pytest.mark.parametrize("shape", [(5, 3, 4), (131, 9, 24), (700, 90, 42)])
def test_adjacent_narrow_tiles_keep_their_own_totals(lib, rng, shape):
    x = rng.integers(-999, 999, shape, np.int16)
    for pair in zip(lib.down_narrow_planes(x), down_narrow_planes(x), strict=True):
        assert_same(*pair)
