"""Temporaries that would outgrow the cache hold a strip of rows, unless far rows mix."""

import os
import shutil
from unittest import mock

import numpy as np
import pytest

import kernelkiln as kk
import support
from kernelkiln.audit.plans import Planner
from support import assert_same

ROWS, COLUMNS = 1203, 1001


@kk.kernel("f32[m, n], f32[m, n]")
def nearest(x, y):
    return np.abs(x[:, :, None] - y[:, None, :11]).sum(-1).min(-1)


@kk.kernel("f32[m, n], f32[m, n]")
def falls(x, y):
    peak = np.maximum.accumulate(x, 1)[:, ::-1]
    return peak - y, (np.cumsum(peak * y, 1) + kk.arange(len(x))[:, None]).max(1)


@kk.kernel("f32[m, n], f32[m, n]")
def in_one_sweep(x, y):
    return np.cumsum(np.maximum.accumulate(x, 1) * y + 1, 1).max(1)


@kk.kernel("f32[m, n], f32[m, n]")
def through_a_narrow_product(x, y):
    return (np.cumsum(x, 1) @ y[:5].T + 1).max(1, initial=0)


@kk.kernel("f32[m, n], f32[m, n]")
def through_a_product_across_rows(x, y):
    return (y[:, :5].T @ np.cumsum(x, 1)).max(1)


@kk.kernel("f32[m, n], f32[m, n]")
def down_columns(x, y):
    return (np.cumsum(x, 0) * y).max(1)


@kk.kernel("f32[m, n], f32[m, n]")
def from_the_row_before(x, y):
    return np.roll(np.cumsum(x, 1), 1, 0) * y


@kk.kernel("f32[m, n], f32[m, n]")
def upside_down(x, y):
    totals = np.cumsum(x, 1)
    return (totals[::-1] * y + totals).max(1)


@kk.kernel("f32[m, n], f32[m, n]")
def from_other_rows_of_an_argument(x, y):
    return np.cumsum(x[::-1], 1)[:, ::-1] + y


@kk.kernel("f32[m, n], f32[m, n]")
def under_a_stencil(x, y):
    totals = np.cumsum(x, 1)
    again = np.cumsum(totals[3:] - totals[:-3], 1)
    return again[1:] * y[4:] - again[:-1]


@kk.kernel("f32[m, n], f32[m, n]")
def four_steps(x, y):
    return _steps(x, y, 4)


@kk.kernel("f32[m, n], f32[m, n], i64")
def many_steps(x, y, count):
    return _steps(x, y, count)


def _steps(x, y, count):
    u = x.copy()
    for step in range(count):
        u[1:-1, 2:] = (u[:-2, 2:] - 2 * u[2:, :-2] + y[1:-1, 1:-1] + step) % 16
        u[-1:] += 1
    return u


@kk.kernel("f32[m, n], f32[m, n], i64")
def two_states(u, v, count):
    u = u.copy()
    for _ in range(count):
        u[1:], v = (v[:-1] + u[:-1]) % 8, (np.roll(u, -2, 1) - v) % 8
    return u, v


@kk.kernel("f32[m, n], f32[m, n], i64")
def around_a_torus(u, v, count):
    for _ in range(count):
        u = (np.roll(u, 1, 0) + v) % 8
    return u


@kk.kernel("f32[k], i32[m, n]")
def later_rows(table, at):
    return np.cumsum(table[at], 1)[2:] * 2


@pytest.fixture(scope="module")
def folder():
    return support.build(__file__, (support.LEVELS[-1],))


@pytest.fixture(scope="module")
def alone(folder, tmp_path_factory):
    """A copy with one thread, since only the caller's plans are reported."""
    copy = shutil.copytree(folder, tmp_path_factory.mktemp("alone") / folder.name)
    with mock.patch.dict(os.environ, KERNELKILN_NUM_THREADS="1"):
        return kk.load(copy), Planner(copy)


@pytest.fixture
def numbers(rng):
    return lambda rows: list(rng.integers(-3, 4, (2, rows, COLUMNS)).astype(np.float32))


@pytest.mark.parametrize("rows", [0, 5, ROWS])
@pytest.mark.parametrize(
    ("spec", "has_strips"),
    [
        (nearest, True),
        (falls, True),
        (from_other_rows_of_an_argument, True),
        (under_a_stencil, True),
        (four_steps, True),
        (through_a_narrow_product, True),
        (through_a_product_across_rows, False),
        (in_one_sweep, False),
        (down_columns, False),
        (from_the_row_before, False),
        (upside_down, False),
    ],
)
def test_only_large_temporaries_whose_rows_are_apart_have_strips(
    folder, alone, numbers, spec, has_strips, rows
):
    kernel, arrays = getattr(kk.load(folder), spec.__name__), numbers(rows)
    actual, expected = kernel(*arrays), spec(*arrays)
    for pair in zip(actual, expected, strict=True) if spec is falls else [(actual, expected)]:
        assert_same(*pair)
    library, planner = alone
    plans = planner.watch(lambda: getattr(library, spec.__name__)(*arrays)).plans
    assert (sum(plan["uses"] for plan in plans) > 30) == (has_strips and rows == ROWS)


def test_a_result_may_still_overwrite_an_argument(folder, numbers):
    x, y = numbers(ROWS)
    expected = from_other_rows_of_an_argument(x, y)
    kk.load(folder).from_other_rows_of_an_argument(x, y, out=x)
    assert_same(x, expected)


@pytest.mark.parametrize("count", [0, 3, 4, 9])
@pytest.mark.parametrize("spec", [many_steps, two_states, around_a_torus])
def test_a_large_state_takes_four_steps_in_each_strip(folder, alone, numbers, spec, count):
    arguments = *numbers(2 * ROWS), count
    assert_same(
        np.array(getattr(kk.load(folder), spec.__name__)(*arguments)), np.array(spec(*arguments))
    )
    library, planner = alone
    plans = planner.watch(lambda: getattr(library, spec.__name__)(*arguments)).plans
    has_strips = count >= 4 and spec is not around_a_torus
    assert (sum(plan["uses"] for plan in plans) > 100) == has_strips


def test_an_index_is_checked_in_a_row_that_no_strip_needs(folder):
    at = np.zeros((ROWS, COLUMNS), np.int32)
    at[0, 0] = 3
    with pytest.raises(IndexError):
        kk.load(folder).later_rows(np.ones(3, np.float32), at)


@kk.kernel("f32[m, n], f32[m, n]")
def down_stored_columns(x, y):
    totals = np.cumsum(x, 1)[:, ::-1] + 1
    return totals.sum(0) / 4, (totals * y).argmax(0)


@kk.kernel("f32[m, n], f32[m, n]")
def there_and_back(x, y):
    return (x.T @ np.sign(x @ y[:1].sum(0)),)


@kk.kernel("f32[m, n], f32[m, n]")
def of_neighbouring_rows(x, y):
    totals = np.cumsum(x, 1)
    return (np.abs(totals[2:] - totals[:-2]).max(0, initial=1),)


@pytest.mark.parametrize("rows", [1, 2, 5, 4 * ROWS])
@pytest.mark.parametrize("spec", [down_stored_columns, there_and_back, of_neighbouring_rows])
def test_each_strip_leaves_subtotals_of_its_rows(folder, alone, numbers, spec, rows):
    arrays = numbers(rows)
    for pair in zip(getattr(kk.load(folder), spec.__name__)(*arrays), spec(*arrays), strict=True):
        np.testing.assert_array_equal(*pair)
    library, planner = alone
    plans = planner.watch(lambda: getattr(library, spec.__name__)(*arrays)).plans
    assert (sum(plan["uses"] for plan in plans) > 30) == (rows > ROWS)


def test_no_strips_leave_the_identity(folder, numbers):
    (found,) = kk.load(folder).there_and_back(*numbers(0))
    assert_same(found, np.zeros(COLUMNS, np.float32))


@kk.kernel("f32[m, n], f32[m, n]")
def with_channels_first(x, y):
    both = np.cumsum(np.stack([x, y]), 2)
    return (both[:, 1:] - both[:, :-1],)


@kk.kernel("f32[m, n], f32[m, n]")
def with_a_first_row_repeated(x, y):
    totals = np.concatenate([x[:1], np.cumsum(x, 1)])
    return (totals[1:] * y - totals[:-1],)


@kk.kernel("f32[m, n], f32[m, n]")
def with_two_halos(x, y):
    a, b = np.cumsum(x, 1), np.cumsum(x * y, 1)
    return (a[1:] * b[:-1] - a[:-1] * b[1:],)


@kk.kernel("f32[m, n], f32[m, n]")
def with_a_total_on_the_way(x, y):
    change = np.diff(np.cumsum(x, 1)[:, ::-1], axis=0) * y[1:]
    return change, np.abs(change).max(initial=0)


@kk.kernel("f32[m, n], f32[m, n]")
def with_a_small_table_on_the_way(x, y):
    totals = np.cumsum(x, 1)
    table = np.cumsum(y[:3].sum(0))
    return (np.cumsum(totals[1:] - totals[:-1] + table, 1)[:, ::-1] * y[1:],)


@pytest.mark.parametrize("rows", [0, 1, 2, 5, 170, ROWS])
@pytest.mark.parametrize(
    "spec",
    [
        with_channels_first,
        with_a_first_row_repeated,
        with_two_halos,
        with_a_total_on_the_way,
        with_a_small_table_on_the_way,
    ],
)
def test_strips_begin_once_they_are_enough_for_the_threads(folder, alone, numbers, spec, rows):
    arrays, (library, planner) = numbers(rows), alone
    for own in kk.load(folder), library:
        for pair in zip(getattr(own, spec.__name__)(*arrays), spec(*arrays), strict=True):
            np.testing.assert_array_equal(*pair)
    plans = planner.watch(lambda: getattr(library, spec.__name__)(*arrays)).plans
    assert (sum(plan["uses"] for plan in plans) > 14) == (rows > 5)


@kk.kernel("f32[k, m, n]")
def of_planes(x):
    return np.diff(np.cumsum(x, 2), axis=1)


def test_a_strip_may_be_a_single_plane(folder, alone, rng):
    x, (library, planner) = rng.integers(-3, 4, (11, 500, 500)).astype(np.float32), alone
    assert_same(kk.load(folder).of_planes(x), of_planes(x))
    plans = planner.watch(lambda: library.of_planes(x)).plans
    assert sum(plan["uses"] for plan in plans) == 2 * len(x)


@kk.kernel("f32[m, n]")
def in_one_pass(x):
    return x[1:] * 2


@kk.kernel("f32[n]")
def through_faces(x):
    flux = np.zeros(len(x) + 1, np.float32)
    flux[1:-1] = np.minimum(x[:-1], x[1:])
    return x - np.diff(flux), flux[1:].sum()


@pytest.mark.parametrize("length", [0, 1, 2, 1000, 700_001])
def test_a_vector_goes_in_strips_too(folder, alone, rng, length):
    x, (library, planner) = rng.integers(-3, 4, length).astype(np.float32), alone
    for pair in zip(kk.load(folder).through_faces(x), through_faces(x), strict=True):
        np.testing.assert_array_equal(*pair)
    plans = planner.watch(lambda: library.through_faces(x)).plans
    assert (sum(plan["uses"] for plan in plans) > 14) == (length > 1000)


def test_the_strips_of_a_result_are_streamed_if_a_whole_one_would_be(alone):
    x, (library, planner) = np.ones((40_000, COLUMNS), np.float32), alone
    (whole,) = planner.watch(lambda: library.in_one_pass(x)).plans
    temporaries, result, *_ = planner.watch(lambda: library.with_two_halos(x, x)).plans
    assert temporaries["streamed_percent"] == 0
    assert (result["streamed_percent"] > 0) == (whole["streamed_percent"] > 0)
