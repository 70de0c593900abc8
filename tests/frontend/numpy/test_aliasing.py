"""Values that share memory, in a spec or in buffers, and gathers at the ends of their tables."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import kernelkiln as kk
from support import assert_same


@kk.kernel("f32[m, n], i32[k]", unroll_factors=1)
def returned_table(x, i):
    table = x.T
    return table, kk.fori_loop(0, 2, lambda j, total: total + table[i + j], table[i])


@kk.kernel("f32[m, n]", unroll_factors=1)
def rows_by_counter(x):
    def step(i, y):
        row = y[i]
        y[i][1:] = 7
        y[i] += 1
        row *= 2
        return y

    return (kk.fori_loop(0, x.shape[0], step, x),)


@kk.kernel("f32[n]", unroll_factors=1)
def shared_state(x):
    def step(i, state):
        a, b = state
        a += b
        return kk.cond(i > 1, lambda: (a, a), lambda: (x, a))

    def twice(i, state):
        state[0][:] += state[1]
        return state[0], state[0][::-1]

    return *kk.fori_loop(0, 4, step, (x, x)), *kk.fori_loop(0, 3, twice, (x, x))


@kk.kernel("f32[m, n], i64[k], i64[k]", unroll_factors=1)
def take_and_clear(x, i, j):
    """The scatter has the offsets, and which are valid, stored. The gather then loads them."""
    y = x.copy()
    y[i, j] = 0
    return x[i, j], y


@kk.kernel("f32[n]", unroll_factors=1)
def running_total(x):
    total = alias = kk.asarray(0, np.float32)
    total += x.sum()
    kk.asarray(total)[...] *= 2
    return (x + alias,)


def check(lib, kernel, *arguments):
    actual = getattr(lib, kernel.__name__)(*arguments)
    for one, wanted in zip(actual, kernel(*arguments), strict=True):
        assert_same(one, wanted)


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def test_a_loop_gathers_from_a_view_that_is_also_returned(lib):
    check(lib, returned_table, ramp(3, 5), np.int32([3, 0, 2]))


def test_an_array_of_rank_0_changes_in_place(lib):
    check(lib, running_total, ramp(5))


def test_a_row_at_a_loops_counter_is_a_view(lib):
    check(lib, rows_by_counter, ramp(3, 5))


def test_the_arrays_of_a_state_share_no_memory_in_numpy_either(lib):
    x = ramp(5)
    check(lib, shared_state, x)
    assert_same(x, ramp(5))


@pytest.mark.parametrize("count", [1, 9])
def test_lanes_beyond_the_last_index_gather_nothing(lib, machine, count):
    far = 4 if machine in ("cuda", "hip") else 1 << 46  # The simulator checks each address.
    x, zeros = as_strided(ramp(1) + 5, (1, 1), (far, far)), np.zeros(count, np.int64)
    check(lib, take_and_clear, x, zeros, zeros)


@kk.kernel("f32[n], i64[n]", unroll_factors=1)
def doubled_and_picked(x, i):
    y = x * 2
    return y, y[i]


@kk.kernel("f32[n], i64[n]", unroll_factors=1)
def doubled_until_a_bad_index(x, i):
    return kk.fori_loop(0, x.shape[0], lambda j, y: y * 2 + y[i[j]], x), x + 1


@pytest.mark.parametrize("kernel", ["doubled_and_picked", "doubled_until_a_bad_index"])
def test_a_call_that_fails_late_leaves_the_input_that_was_its_out(lib, kernel):
    x = ramp(4)
    with pytest.raises(IndexError):
        getattr(lib, kernel)(x, np.array([0, 1, 9, 2]), out=(x, ramp(4)))
    assert_same(x, ramp(4))
    wanted = globals()[kernel](x, np.array([0, 1, 3, 2]))
    getattr(lib, kernel)(x, np.array([0, 1, 3, 2]), out=(x, ramp(4)))
    assert_same(x, wanted[0])
