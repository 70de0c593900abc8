"""Small tables in registers, and negative indices that stay on the fast path."""

import numpy as np
import pytest

import kernelkiln as kk
import support
from support import assert_same

pytestmark = pytest.mark.cpu_only

SIZES = 2, 5, 13, 16, 17, 31, 33, 64


@pytest.fixture(scope="module", params=support.LEVELS)
def machine(request):
    return request.param


@kk.kernel("T[8, 64], I[8, n]", T="bool i8 f32 f64", I="i8 i64", unroll_factors=1)
def of_each_size(tables, at):
    return tuple(tables[n, :size][at[n]] for n, size in enumerate(SIZES))


@kk.kernel("f32[j], f32[k], I[n]", I="i8 i32 i64")
def in_two(first, second, at):
    return first[at] + second[at]


@kk.kernel("f32[3, 5], i64[n]")
def on_both_axes(table, at):
    place = np.clip(at, -3, 2)
    return table[place, place]


def test_one_index_wraps_round_each_axis_by_its_own_length(lib, rng):
    table, at = rng.random((3, 5), np.float32), rng.integers(-4, 4, 300)
    assert_same(lib.on_both_axes(table, at), on_both_axes(table, at))


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float32, np.float64])
@pytest.mark.parametrize("index", [np.int8, np.int64])
@pytest.mark.parametrize("count", [3, 301])
def test_every_entry_is_found_from_either_end(lib, rng, dtype, index, count):
    tables = (rng.integers(-99, 99, (8, 64)) * rng.integers(0, 2, (8, 64))).astype(dtype)
    sizes = np.array(SIZES)[:, None]
    for lowest in 0, -sizes:
        at = rng.integers(lowest, sizes, (8, count)).astype(index)
        pairs = zip(lib.of_each_size(tables, at), of_each_size(tables, at), strict=True)
        for actual, expected in pairs:
            assert_same(actual, expected)


@pytest.mark.parametrize("index", [np.int8, np.int32, np.int64])
@pytest.mark.parametrize("sizes", [(20, 100), (100, 20), (20, 128), (20, 300)])
def test_a_negative_index_wraps_round_each_table_or_fails(lib, rng, index, sizes):
    tables = [rng.random(size, np.float32) for size in sizes]
    at = rng.integers(-20, 20, 200).astype(index)
    assert_same(lib.in_two(*tables, at), in_two(*tables, at))
    for bad in -21, -90, -128, 20:
        at[77] = bad
        with pytest.raises(IndexError):
            lib.in_two(*tables, at)
