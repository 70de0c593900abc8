"""A loop over steps takes a strip of rows through all its turns, unless rows mix."""

import numpy as np
import pytest

import kernelkiln as kk
import support
from kernelkiln.build.library import read_library
from support import assert_same

kernel = kk.kernel("i32[n, t], i32[n]")


@kernel
def along_columns(z, x):
    out = np.empty_like(z)
    out[:, 0] = x
    for t in range(1, z.shape[1]):
        out[:, t] = 3 * out[:, t - 1] + z[:, t] + np.arange(len(x), dtype=np.int32)
        if t % 3 == 0:  # With no branch, it would be a recurrence.
            out[:, t] += 1
    return out


@kernel
def with_a_scalar_state(z, x):
    gain = np.int32(1)
    for t in range(z.shape[1]):
        gain = gain * 3 + 1
        if t % 2:
            x += gain * z[:, t]


@kernel
def with_a_temporary(z, x):
    for _ in range(z.shape[1]):
        z += (z[:, ::-1] * x[:, None]) ^ z.sum(1, keepdims=True, dtype=np.int32)


@kernel
def down_the_first_axis(z, x):
    y = z.T.copy()
    for t in range(1, len(y)):
        if t != 3:
            y[t, 2:] += y[t - 1, 2:] * x[:-2]
    return y


@kernel
def from_a_neighbour(z, x):
    for t in range(1, z.shape[1]):
        z[1:, t] += z[:-1, t - 1]


@kernel
def from_one_row(z, x):
    for t in range(1, z.shape[1]):
        z[:, t] += z[0, t - 1]


@kernel
def from_all_rows(z, x):
    for t in range(z.shape[1]):
        x += z[:, t] - x.max()


@kernel
def from_a_picked_row(z, x):
    for t in range(z.shape[1]):
        x += x[np.abs(z[:, t]) % len(x)]


@kernel
def with_a_scalar_result(z, x):
    count = 0
    for t in range(z.shape[1]):
        x += z[:, t]
        count ^= t
    return count


@kernel
def row_by_row(z, x):
    y = np.empty_like(z.T, order="C")
    for t in range(len(y)):
        y[t] = z[:, t] * x
    return y


@kernel
def until_it_fails(z, x):
    for t in range(z.shape[1] + 1):
        x += z[:, t]


@kernel
def there_and_back(z, x):
    gains, y = np.zeros_like(z.T, order="C"), z.T.copy()
    for t in range(1, len(y)):
        gains[t] = gains[t - 1] * 3 + x
        if t != 3:
            y[t] += y[t - 1]
    for t in range(len(y) - 2, -1, -1):
        if t != 3:
            y[t] -= gains[t] * y[t + 1]
    return y + y[:, ::-1]


@kernel
def around_each_row(z, x):
    y = z + x[:, None]
    for _ in range(len(x) % 7):
        y = (np.roll(y, 1, 1) - np.pad(y, ((0, 0), (0, 1)))[:, 1:]) & 255
    return y


@kernel
def from_a_state_that_was_there(z, x):
    y = np.sort(z, 1)
    for _ in range(len(x) % 7):
        y[:, 1:] = (y[:, :-1] + 3 * y[:, 1:]) & 255
    return y


@kernel
def within_each_row(z, x):
    y = z + 1
    for t in range(len(x) % 7):
        y = np.roll(y, t, 1) + np.roll(y, 2, 1)[:, ::-1]
    return y.sum(1)


@kernel
def around_each_column(z, x):
    y = z + 1
    for _ in range(len(x) % 7):
        y = (np.roll(y, 1, 0) - np.roll(y, 1, 1)) & 255
    return y


@kernel
def through_views_of_a_state(z, x):
    y = z + 1
    for _ in range(len(x) % 7):
        y = (np.roll(y.T, 1, 0).T + np.roll(y[::-1], 1, 1)[::-1]) & 255
    return y


STRIPPED = [
    through_views_of_a_state,
    around_each_row, from_a_state_that_was_there, within_each_row,
    along_columns, with_a_scalar_state, with_a_temporary, down_the_first_axis, there_and_back,
]  # fmt: skip
WHOLE = [
    from_a_neighbour, from_one_row, from_all_rows, from_a_picked_row, with_a_scalar_result,
    row_by_row, around_each_column,
]  # fmt: skip


@pytest.fixture(scope="module")
def lib():
    return kk.load(support.build(__file__, (support.LEVELS[-1],)))


def arguments(rng, rows):
    return [rng.integers(-99, 99, shape).astype(np.int32) for shape in ((rows, 7), (rows,))]


@pytest.mark.parametrize("rows", [3, 257, 1031, 100_003])
@pytest.mark.parametrize("spec", STRIPPED + WHOLE, ids=lambda spec: spec.__name__)
def test_results_and_arguments_are_numpys(lib, rng, spec, rows):
    ours = arguments(rng, rows)
    theirs = [own.copy() for own in ours]
    np.testing.assert_array_equal(getattr(lib, spec.__name__)(*ours), spec(*theirs))
    for pair in zip(ours, theirs, strict=True):
        assert_same(*pair)


def test_only_loops_whose_rows_are_apart_have_strips(request):
    found = set()
    for unit in read_library("t", [request.path], ["x86-64"], {}).units:
        module = support.lowered_through(unit, "strip-loops")
        if any(op.attrs.get("over_strips") for op in module.region.walk()):
            found.add(unit.name)
    assert found == {spec.__name__ for spec in STRIPPED}


@kk.kernel("i32[n, n], i64")
def with_its_diagonal(z, count):
    y = z + 1
    for _ in range(count):
        y = y + np.diagonal(y)[:, None]
    return y


def test_each_row_takes_its_own_element_of_a_diagonal(lib, rng):
    z = rng.integers(-99, 99, (300, 300), np.int32)
    assert_same(lib.with_its_diagonal(z, 2), with_its_diagonal(z, 2))


def test_every_row_has_had_the_turns_before_a_failure(lib, rng):
    z, x = arguments(rng, 100_003)
    expected = x + z.sum(1, dtype=np.int32)
    with pytest.raises(IndexError):
        lib.until_it_fails(z, x)
    assert_same(x, expected)
