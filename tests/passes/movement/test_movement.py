"""Joins, reshapes, rolls and pads give NumPy's results where the CPU makes no copy for them."""

import numpy as np
import pytest

import kernelkiln as kk
import support
from kernelkiln.build.library import read_library
from kernelkiln.dialects import fuse, mem
from support import assert_same

PAIR = "f32[m, n], f32[m, n]"


@kk.kernel(PAIR)
def blocks(a, b):
    return np.block([[a + b, a - b], [a * b, b]]) * 2


@kk.kernel(PAIR)
def along_the_join(a, b):
    return (np.concatenate([a[:, :1], a[:, 1:] * b[:, :-1]], 1) * b).sum(1)


@kk.kernel(PAIR)
def across_the_join(a, b):
    return np.abs(np.concatenate([a, b[1:]])).sum(1)


@kk.kernel(PAIR)
def best_of_many(a, b):
    misses = np.stack([np.abs(a - k * b) for k in range(12)])
    return misses.argmin(0), misses.min(0)


@kk.kernel(PAIR)
def search_through_a_join(a, b):
    return np.concatenate([a, b, np.ones((len(a), 1), np.float32)], 1).argmax(1)


@kk.kernel(PAIR)
def unlike_joins(a, b):
    return (np.concatenate([a[:1], a[1:] + 1]) * np.concatenate([b[:, 1:], b[:, :1]], 1)).sum(0)


@kk.kernel(PAIR)
def centred_join(a, b):
    both = np.concatenate([a, b], 1)
    return both - both.sum(1, keepdims=True)


@kk.kernel(PAIR)
def half_filled(a, b):
    whole = np.empty((2 * len(a), a.shape[1]), np.float32)
    whole[: len(a)] = a
    whole[: len(a)] = b
    return np.where(np.arange(len(whole))[:, None] < len(a), whole, 7)


@kk.kernel(PAIR)
def merged_and_summed(a, b):
    return (a[:, 1:] * b[:, :-1]).ravel().sum()


@kk.kernel(PAIR)
def every_third(a, b):
    return (a * b).ravel()[::3] + a.ravel()[::3]


@kk.kernel(PAIR)
def rolled_twice(a, b):
    return a + np.roll(np.roll(a * b, 1, 0), -2, 1)


@kk.kernel(PAIR)
def rolled_twice_along_one_axis(a, b):
    return np.roll(np.roll(a, 1, 0), 2, 0) - b


@kk.kernel(PAIR)
def framed_formula(a, b):
    return np.pad(np.pad(a * b + 1, ((1, 2), (0, 0))), ((0, 0), (2, 1))) - 3


@kk.kernel(PAIR)
def rolled_broadcast(a, b):
    return np.roll(a * b.sum(0) + b.sum(1, keepdims=True), 1, 1)


@kk.kernel(PAIR)
def changed_afterwards(a, b):
    own = a.copy()
    joined, flat, rolled = np.concatenate([own, b]), own.flatten(), np.roll(own + 1, 1, 0)
    for row in range(len(own)):
        own[row] = row
    return (joined * 2).sum(0), flat[::2] + 1, np.roll(rolled, 1, 1) + own


@kk.kernel(PAIR)
def interleaved(a, b):
    return np.abs(np.stack([a + b, a - b, b], -1) - 3).ravel()


PASSES = {
    interleaved: 1,
    blocks: 1,
    along_the_join: 2,
    across_the_join: 2,
    best_of_many: 1,
    merged_and_summed: 2,
    every_third: 1,
    rolled_twice: 1,
    framed_formula: 1,
}
SPECS = [
    *PASSES,
    search_through_a_join,
    unlike_joins,
    centred_join,
    half_filled,
    rolled_twice_along_one_axis,
    rolled_broadcast,
    changed_afterwards,
]


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (1, 1), (2, 5), (37, 70)])
@pytest.mark.parametrize("spec", SPECS, ids=lambda spec: spec.__name__)
def test_the_results_are_numpys(lib, rng, spec, shape, order):
    a, b = (np.asarray(rng.integers(1, 9, shape), np.float32, order) for _ in range(2))
    results = getattr(lib, spec.__name__)(a, b)
    for pair in zip(as_tuple(results), as_tuple(spec(a, b)), strict=True):
        assert_same(*pair)


@pytest.mark.parametrize("spec", PASSES, ids=lambda spec: spec.__name__)
def test_nothing_is_stored_only_to_be_moved(request, spec):
    units = read_library("t", [request.path], ["x86-64"], {}).units
    (unit,) = (own for own in units if own.name == spec.__name__)
    assert len(support.lowered_through(unit, "fuse").region.find(fuse.Fused)) == PASSES[spec]


@kk.kernel("f32[m, n]")
def backwards(a):
    return (a.ravel()[::-1] + 1).reshape(a.shape)


def test_a_result_may_overwrite_what_was_reshaped_in_place(lib, rng):
    a = rng.integers(1, 9, (40, 70)).astype(np.float32)
    expected = backwards(a)
    lib.backwards(a, out=a)
    assert_same(a, expected)


@kk.kernel("f32[k], i32[m, n]")
def looked_up_flat(table, at):
    return table[at.ravel()[1:]]


def test_an_index_in_a_reshaped_array_is_checked(lib):
    table, at = np.arange(5, dtype=np.float32), np.arange(12, dtype=np.int32).reshape(3, 4) % 5
    assert_same(lib.looked_up_flat(table, at), looked_up_flat(table, at))
    at[2, 3] = 5
    with pytest.raises(IndexError):
        lib.looked_up_flat(table, at)


@kk.kernel("u8[m, n], u8[m, n], f32[k]")
def tallies(a, b, table):
    pairs = ((a // 32).astype(np.int32) * 8 + b // 32).ravel()
    return (
        np.bincount(pairs, minlength=64),
        np.bincount(pairs, minlength=63),
        np.bincount(a.ravel(), table[b.ravel() % 7] * 2),
    )


@pytest.mark.parametrize("shape", [(0, 3), (5, 7), (3, 683), (301, 503)])
def test_keys_and_weights_are_computed_portion_by_portion(lib, rng, shape):
    arguments = *rng.integers(0, 256, (2, *shape), np.uint8), np.arange(7, dtype=np.float32)
    for got, wanted in zip(lib.tallies(*arguments), tallies(*arguments), strict=True):
        np.testing.assert_array_equal(got, wanted)


@kk.kernel("f32[n, 3], u8[n, 3], u8[256, 3]")
def turned_channels(points, pixels, curves):
    edges = np.roll(points * 2, -1, 1) - points[:, [2, 0, -2]]
    return (edges * edges).sum(1), curves[pixels, np.arange(3)]


@pytest.mark.parametrize("count", [0, 1, 37])
def test_fixed_orders_of_channels_give_numpys_results(lib, rng, count):
    points = rng.integers(1, 9, (count, 3)).astype(np.float32)
    arguments = points, *(rng.integers(0, 256, (n, 3), np.uint8) for n in (count, 256))
    for pair in zip(lib.turned_channels(*arguments), turned_channels(*arguments), strict=True):
        assert_same(*pair)


def test_only_data_picks_the_places_of_those_gathers(request):
    units = read_library("t", [request.path], ["x86-64"], {}).units
    (unit,) = (own for own in units if own.name == "turned_channels")
    gathers = support.lowered_through(unit, "fuse").region.find(mem.Gather)
    assert [op.result.element.name for op in gathers] == ["u8"] * 3


@kk.kernel("f32[m], f32[n]")
def nearest_other(a, b):
    apart = np.abs(a[:, None] - b)
    np.fill_diagonal(apart, np.inf)
    return apart.min(1)


@pytest.mark.parametrize(("m", "n"), [(3, 70), (70, 3), (40, 40)])
def test_the_diagonal_of_a_computed_matrix_is_filled(lib, m, n):
    a, b = np.arange(m, dtype=np.float32), np.arange(n, dtype=np.float32)
    assert_same(lib.nearest_other(a, b), nearest_other(a, b))


@kk.kernel("i64[m, 3], i64[n]")
def picked_channels(at, table):
    return table[at][:, [2, 0]]


@kk.kernel("i64[m, 20], i64[n]")
def picked_columns(at, table):
    return np.take(table[at], [0, 0, 2], 1).sum(1)


@kk.kernel("i64[m, 3], i64[n]")
def one_rolled_channel(at, table):
    return np.roll(table[at], 1, 1)[:, 0] + 1


@pytest.mark.parametrize(
    ("spec", "width"), [(picked_channels, 3), (picked_columns, 20), (one_rolled_channel, 3)]
)
def test_an_index_is_checked_though_its_channel_is_dropped(lib, spec, width):
    at, table = np.zeros((2, width), np.int64), np.array([10, 20])
    assert_same(getattr(lib, spec.__name__)(at, table), spec(at, table))
    at[1, 1] = 99
    with pytest.raises(IndexError):
        getattr(lib, spec.__name__)(at, table)
