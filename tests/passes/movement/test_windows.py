"""Large sliding windows, which the CPU reduces in stages."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view as windows

import kernelkiln as kk
from support import assert_same


@kk.kernel("f32[m, n]")
def squares(x):
    return windows(x, (5, 7)).max((2, 3)), (windows(x, (4, 11)) ** 2).sum((2, 3))


@kk.kernel("f32[m, n]")
def lines(x):
    return windows(x, 24, 0).sum(-1), windows(x, 31, 1).min(-1)


@kk.kernel("f32[m, n]")
def some_of_them(x):
    every_second, later = windows(x, 59, 1)[..., ::2], windows(x[1:], (6, 6))[30:, 2:]
    return every_second.sum(-1), later.sum((2, 3)), windows(x, (6, 6))[:0].sum((2, 3))


@kk.kernel("f32[m, n]")
def bytes_in_boxes(x):
    return windows((x * 28).astype(np.uint8), (17, 17)).mean((2, 3))


@pytest.mark.parametrize("shape", [(24, 59), (40, 97)])
@pytest.mark.parametrize("spec", [squares, lines, some_of_them, bytes_in_boxes])
def test_static_windows(lib, rng, spec, shape):
    x = rng.integers(1, 10, shape).astype(np.float32)
    for pair in zip(getattr(lib, spec.__name__)(x), spec(x), strict=True):
        assert_same(*pair)


def test_a_nan_spreads_through_its_windows_only(lib, rng):
    x = rng.integers(1, 10, (40, 97)).astype(np.float32)
    x[11, 50] = np.nan
    for pair in zip(lib.squares(x), squares(x), strict=True):
        assert_same(*pair)


@kk.kernel("i32[n]")
def very_long(x):
    return windows(x, 1009).sum(1)


def test_a_long_window_has_several_stages(lib, rng):
    x = rng.integers(-99, 99, 3000, np.int32)
    assert_same(lib.very_long(x), very_long(x))


@kk.kernel("f32[m, n], i64, i64")
def of_any_size(x, height, width):
    return windows(x, (height, width)).sum((2, 3))


@pytest.mark.parametrize("size", [(1, 1), (0, 3), (3, 0), (9, 20), (4, 6)])
def test_windows_whose_size_is_an_argument(lib, rng, size):
    x = rng.integers(1, 10, (9, 20)).astype(np.float32)
    assert_same(lib.of_any_size(x, *size), of_any_size(x, *size))
