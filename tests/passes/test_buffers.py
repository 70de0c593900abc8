"""How much memory a program holds at once, as the caller's allocator sees it."""

import ctypes
from ctypes import CFUNCTYPE, c_int64, c_size_t, c_void_p

import numpy as np
import pytest

import kernelkiln as kk
import support

N = 64


def balance(x, rounds):
    """No two of its steps can be fused: they reduce along different axes."""
    for _ in range(rounds):
        x = x / x.sum(0)
        x = x / x.sum(1, keepdims=True)
    return x


@kk.kernel("f32[n, n], i64")
def short_chain(x, unused):
    return balance(x, 4)


@kk.kernel("f32[n, n], i64")
def long_chain(x, unused):
    return balance(x, 25)


@kk.kernel("f32[n, n], i64")
def looped(x, turns):
    return kk.fori_loop(0, turns, lambda i, y: balance(y.T, 1), x)


@kk.kernel("f32[n, n], i64")
def row_by_row(x, turns):
    def add_previous(i, y):
        y[i] += y[i - 1]
        return y

    return kk.fori_loop(1, turns, add_previous, x)


@kk.kernel("f32[n, n], i64")
def by_reference(x, turns):
    """Its rows change in number, and some turns keep the array that they were given."""
    rows = x
    for turn in range(turns):
        if turn % 3:
            rows = x[: 1 + turn % 4] + rows[0] / 2
    return x + rows[0]


@kk.kernel("f32[n, n], i64")
def branch_by_branch(x, turns):
    def add_previous(i, y):
        def add(y):
            y[i] += y[i - 1]
            return y

        return kk.cond(y[i, 0] > 1.5, add, lambda y: y, y)

    return kk.fori_loop(1, turns, add_previous, x)


def peak_bytes(kernel, turns):
    """Calls the flat entry point, checks its result, and gives the most that it held."""
    library = ctypes.CDLL(support.build(__file__, (support.LEVELS[0],)) / "libtest_buffers.so")
    live, peaks = {}, [0]

    @CFUNCTYPE(c_void_p, c_void_p, c_size_t, c_void_p)
    def allocate(user, size, stream):
        memory = np.empty(size + 1, np.uint8)
        live[memory.ctypes.data] = memory
        peaks.append(sum(each.size for each in live.values()))
        return memory.ctypes.data

    @CFUNCTYPE(None, c_void_p, c_void_p, c_void_p)
    def release(user, pointer, stream):
        del live[pointer]

    library.test_buffers_context_create.restype = c_void_p
    context = c_void_p(library.test_buffers_context_create())
    allocator = (c_void_p * 3)(*(ctypes.cast(f, c_void_p) for f in (allocate, release)), None)
    assert library.test_buffers_context_set_allocator(context, allocator) == 0
    x = np.random.default_rng(0).random((N, N), np.float32) + 1
    y, entry = np.empty_like(x), getattr(library, f"test_buffers_{kernel.__name__}")
    assert entry(context, x.ctypes, c_int64(turns), y.ctypes, c_int64(N)) == 0
    library.test_buffers_context_destroy(context)
    np.testing.assert_allclose(y, kernel(x, turns), rtol=1e-4)
    assert not live
    return max(peaks)


def test_a_chain_of_50_steps_needs_no_more_memory_than_one_of_8():
    assert 0 < peak_bytes(long_chain, 0) <= peak_bytes(short_chain, 0)


def test_a_loop_of_1000_turns_needs_no_more_memory_than_one_of_2():
    assert 0 < peak_bytes(looped, 1000) <= peak_bytes(looped, 2)


def test_an_array_that_no_reference_names_is_freed():
    assert 0 < peak_bytes(by_reference, 1000) <= peak_bytes(by_reference, 24)


@pytest.mark.parametrize("kernel", [row_by_row, branch_by_branch])
@pytest.mark.parametrize("turns", [2, N])
def test_a_loop_that_assigns_one_row_copies_no_whole_array(kernel, turns):
    assert peak_bytes(kernel, turns) < 4 * N * N
