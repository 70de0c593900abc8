"""Moving chosen elements together, which has vector code of its own for each size of element."""

import numpy as np
import pytest

import kernelkiln as kk
from support import assert_same, interpreted, traced


@kk.kernel("T[n], bool[n]", T="bool f16 i32 f64 c128")
def chosen(x, mask):
    return x[mask]


@kk.kernel("bool[...]")
def positions(mask):
    return np.flatnonzero(mask)


def masks(rng):
    for length in 0, 1, 63, 64, 65, 512, 1031:
        for share in 0, 0.02, 0.1, 0.5, 0.97, 1:
            yield rng.random(length) < share
    yield rng.random(100_003) < np.sin(np.arange(100_003) / 999) + 0.5


@pytest.mark.parametrize("dtype", [bool, np.float16, np.int32, np.float64, np.complex128])
def test_chosen_elements_keep_their_order(lib, rng, dtype):
    for mask in masks(rng):
        x = rng.integers(0, 2 if dtype is bool else 2000, len(mask)).astype(dtype)
        assert_same(lib.chosen(x, mask), x[mask])


def test_the_array_and_the_mask_may_have_any_strides(lib, rng):
    x, mask = rng.random(2000), rng.random(2000) < 0.5
    for own, truths in (x[::2], mask[:1000]), (x, mask[::-1]), (x, np.broadcast_to(True, 2000)):
        assert_same(lib.chosen(own, truths), own[truths])


def test_any_byte_but_zero_chooses(lib, rng):
    mask = (rng.integers(0, 3, 700) * 64).astype(np.uint8)
    assert_same(lib.positions(mask.view(bool)), np.flatnonzero(mask))


def test_positions_are_in_row_major_order(lib, rng):
    for mask in *masks(rng), (rng.random((9, 70, 3)) < 0.5).T, np.array(True):
        assert_same(lib.positions(mask), np.flatnonzero(mask))


def test_a_mask_with_leading_axes_reads_assigns_and_updates(rng):
    def edited(x):
        y = x.copy()
        y[x > 0] = x[x > 0][::-1]
        y[x < 0] += np.cumsum(x[x < 0])
        return y, x[x[..., 0] > 0]

    x = rng.normal(size=(2, 3, 4))
    for got, wanted in zip(interpreted("f64[..., n]", edited, x), edited(x), strict=True):
        assert_same(got, wanted)


def test_a_selection_is_compacted_once_ahead_of_the_loop_that_uses_it():
    def ranks(x):
        table, total = x[x > 0], 0
        for key in x:
            total += np.searchsorted(table * 2, key)
        return total

    x = np.arange(-3.0, 9)
    assert interpreted("f64[n]", ranks, x) == [ranks(x)]
    outermost = traced("f64[n]", ranks).region.ops
    loop = next(op for op in reversed(outermost) if op.name == "scf.for")
    assert not [op for op in loop.region.walk() if op.name == "hlo.procedure"]
