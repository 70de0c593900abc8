"""Gathers and masks at widths that put a border in every place of an unrolled iteration."""

import numpy as np
import pytest

import kernelkiln as kk
from support import assert_same

SHAPES = [(1, 1), (2, 7), (3, 33), (70, 3), (2, 64), (3, 131)]


@kk.kernel("f32[m, n]")
def padded(x):
    return np.pad(x, ((1, 0), (3, 2)), constant_values=7)


@kk.kernel("u8[m, n]")
def reflected(x):
    return np.pad(x, ((0, 0), (5, 40)), "reflect")


@kk.kernel("f64[m, n], i64[]")
def rolled(x, shift):
    return np.roll(x, shift, 1)


@kk.kernel("f32[m, n]")
def padded_sums(x):
    return np.pad(x[:, ::-1], ((0, 0), (2, 35)), constant_values=1).sum(1)


@kk.kernel("f32[n], i64[], i64[]")
def along_a_ramp(x, first, step):
    ramp = kk.arange(x.shape[0]) * step + first
    return np.where((ramp > 40) | (ramp == -3), x, -1), ramp.astype(np.float32)


@kk.kernel("f32[t], i32[n]")
def looked_up(table, indices):
    return table[indices]


@kk.kernel("f32[m, n]")
def pooled(x):
    return x.reshape(x.shape[0] // 2, 2, x.shape[1] // 2, 2).max((1, 3))


def layouts(rng, dtype):
    for m, n in SHAPES:
        whole = rng.integers(0, 200, (2 * m, 2 * n)).astype(dtype)
        yield from (whole[:m, :n], whole[::2, ::-2], np.asfortranarray(whole[:m, :n]))


def test_pads_are_right_at_every_width(lib, rng):
    for x in [*layouts(rng, np.float32), np.ones((2, 0), np.float32)]:
        assert_same(lib.padded(x), padded(x))
        assert_same(lib.padded_sums(x), padded_sums(x))
    for x in layouts(rng, np.uint8):
        assert_same(lib.reflected(x), reflected(x))


def test_a_roll_may_wrap_anywhere(lib, rng):
    for x in layouts(rng, np.float64):
        shift = np.array(rng.integers(-200, 200))
        assert_same(lib.rolled(x, shift), rolled(x, shift))


@pytest.mark.parametrize(
    ("first", "step"),
    [(-50, 1), (90, -1), (41, 0), (2**31 - 45, 1), (20 - 2**31, -1), (2**63 - 40, 1), (50, 2**62)],
)
def test_positions_that_overflow_still_wrap(lib, first, step):
    arguments = np.arange(131, dtype=np.float32), np.array(first), np.array(step)
    for actual, expected in zip(
        lib.along_a_ramp(*arguments), along_a_ramp(*arguments), strict=True
    ):
        assert_same(actual, expected)


def test_a_lookup_takes_any_indices_and_strides(lib, rng):
    table = rng.standard_normal(100, np.float32)[::-2]
    for count in (0, 5, 32, 77):
        indices = rng.integers(-50, 50, count, np.int32)
        assert_same(lib.looked_up(table, indices), table[indices])


@pytest.mark.cpu_only
@pytest.mark.parametrize("stray", [50, -51, -(2**31), 2**31 - 1])
def test_one_stray_index_among_many_fails_the_call(lib, stray):
    indices = np.arange(-50, 50, dtype=np.int32)
    indices[70] = stray
    with pytest.raises(IndexError):
        lib.looked_up(np.ones(50, np.float32), indices)


def test_halving_both_axes_needs_even_extents(lib, rng):
    x = rng.standard_normal((12, 74), np.float32)[::-2]
    assert_same(lib.pooled(x), pooled(x))
    assert lib.pooled(x[:0, :7]).shape == (0, 3)
    with pytest.raises(ValueError, match="cannot reshape"):
        lib.pooled(x[:, :7])
