"""Indexing, assignment, joining, scans, sorts and products, against NumPy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import kernelkiln as kk
from support import assert_same

TABLE = np.float32([3, 1, 4, 1, 5])


@kk.kernel("f32[m, n], i32[k]", unroll_factors=1)
def gathers(x, i):
    pairs = x[i[:, None], i]
    parted = x[:, None, :][i, :, -1]
    others = kk.asarray(TABLE)[i], x[:, [0, -1]], np.take(x, i * 50, 1, mode="wrap")
    return x[i], pairs, parted, *others


@kk.kernel("f32[..., n], u8[..., k], f32[t]", unroll_factors=1)
def along_the_last_axis(x, i, table):
    padded = np.pad(x, {-1: (1, 2)}, constant_values=7)
    return np.take_along_axis(x, i, -1), table[i], padded, np.concatenate([x, -x[..., :2]], -1)


@kk.kernel("f32[m, n], i64[k]", unroll_factors=1)
def assignments(x, i):
    y = x.copy()
    first_row = y[0]
    y[:, 1:] += 2 * x[:, :-1]
    y[::2, 0] = 9
    y[y < 0] = 0
    y.T[-1] = y[::-1, 0]
    z = kk.zeros(x.shape, x.dtype)
    z.reshape(-1)[::3] = 1
    z[i] = x[i] * i[:, None].astype(x.dtype)
    counts = kk.zeros(x.shape[0], np.int32)
    np.add.at(counts, i, 1)
    return y, first_row, z, counts


@kk.kernel("f32[m, n], i64", unroll_factors=1)
def rearrangements(x, shift):
    borders = [
        np.pad(x, ((0, 1), (5, 2)), mode) for mode in ("edge", "reflect", "symmetric", "wrap")
    ]
    windows = sliding_window_view(np.pad(x, 1), (3, 3)).sum((-2, -1))
    joined = np.stack([x, np.flip(x)], 1), kk.asarray([[x.max(), x[0, 0]], [x.min(), x[-1, -1]]])
    repeated = np.repeat(x, 2, 1), np.tile(x[0], (2, 2)), np.tril(x, 1)
    return *borders, windows, *joined, *repeated, np.roll(x, (shift, -1), (0, 1)), x.T.ravel()


@kk.kernel("f32[..., n]", unroll_factors=1)
def heads(x):
    low, high = np.split(x.reshape(x.shape[:-1] + (-1, 4)), 2, -1)  # noqa: RUF005
    return low - high


@kk.kernel("f32[m, n], f32[], f16[k], c64[j]", unroll_factors=1)
def in_order(x, one, half, z):
    scans = np.nancumsum(x, 1), np.maximum.accumulate(x), np.cumsum(one), (x > 0).cumsum()
    sorts = np.sort(x), np.argsort(x, 0, kind="stable"), np.sort(z), np.cumprod(z[:3])
    return *scans, *sorts, np.cumsum(half)


@kk.kernel("f32[..., m, k], f32[k, n], f32[k]", unroll_factors=1)
def products(a, b, v):
    attention = np.einsum("...ik,...jk->...ij", a, a)
    return (
        a @ b,
        a @ v,
        v @ b,
        attention,
        np.einsum("ka,k,kb", b, v, b),
        np.dot(v, v),
        np.outer(v, v),
    )


def whole(rng, *shape):
    """Sums and products of these are exact in any order."""
    return rng.integers(-9, 10, shape).astype(np.float32)


def check(lib, kernel, *arguments):
    actual = getattr(lib, kernel.__name__)(*arguments)
    for number, (one, wanted) in enumerate(zip(actual, kernel(*arguments), strict=True)):
        np.testing.assert_array_equal(one, wanted, f"result {number}", strict=True)


@pytest.mark.parametrize("count", [0, 1, 37])
def test_arrays_of_indices_pick_as_in_numpy(lib, rng, count):
    check(lib, gathers, whole(rng, 7, 12)[::-1, ::2], rng.integers(-5, 5, count, np.int32))


@pytest.mark.parametrize("bad", [5, -6, 2**31 - 1, -(2**31)])
def test_an_index_out_of_range_is_an_index_error(lib, rng, bad):
    with pytest.raises(IndexError, match="out of range for an axis of extent"):
        lib.gathers(whole(rng, 7, 6), np.int32([0, bad, 1]))


def test_a_write_out_of_range_is_an_index_error(lib, rng):
    with pytest.raises(IndexError, match="extent m"):
        lib.assignments(whole(rng, 3, 4), np.array([1, 2**40]))


@pytest.mark.parametrize("lead", [(), (3,), (2, 5)])
def test_leading_axes_are_carried_along(lib, rng, lead):
    x = whole(rng, *lead, 20)
    check(lib, along_the_last_axis, x, rng.integers(0, 20, (*lead, 7), np.uint8), whole(rng, 20))
    assert_same(lib.heads(x), heads(x))


def test_a_reshape_that_does_not_fit_refuses_the_call(lib, rng):
    with pytest.raises(ValueError, match="cannot reshape"):
        lib.heads(whole(rng, 2, 6))


@pytest.mark.parametrize("shape", [(1, 1), (5, 19)])
def test_assignments_show_through_views_and_the_last_write_wins(lib, rng, shape):
    x = whole(rng, *shape)
    before = x.copy()
    check(lib, assignments, x, rng.integers(-shape[0], shape[0], 11))
    assert_same(x, before)


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (6, 21)])
def test_pads_rolls_windows_and_stacks_match_numpy(lib, rng, shape):
    check(lib, rearrangements, whole(rng, *shape), -8)


def test_scans_and_sorts_match_numpy_with_ties_and_nans(lib, rng):
    x = whole(rng, 9, 23)
    x[rng.random(x.shape) < 0.1] = np.nan
    z = kk.complex(*x[:2])
    z[:3] = 1 + 2j, -3j, 2
    check(lib, in_order, x, np.array(2.5, np.float32), np.ones(100, np.float16), z)


def test_a_running_total_of_halves_is_kept_in_f32(lib):
    x, one, z = np.zeros((1, 0), np.float32), np.array(0, np.float32), np.ones(0, np.complex64)
    assert lib.in_order(x, one, np.ones(5000, np.float16), z)[-1][-1] == 5000


@pytest.mark.parametrize(("lead", "k"), [((), 5), ((2, 3), 17), ((2,), 0)])
def test_products_match_numpy(lib, rng, lead, k):
    check(lib, products, whole(rng, *lead, 4, k), whole(rng, k, 9), whole(rng, k))
