"""Scalar loops as native code, and the small dispatches inside them."""

import math
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest

import kernelkiln as kk
import support
from alarms import ENDLESS, assert_interruptible
from kernelkiln import pipeline
from kernelkiln.build.library import read_library
from kernelkiln.dialects import ral
from kernelkiln.dialects.builtin import parse_module

pytestmark = pytest.mark.cpu_only


@kk.kernel("f16[n], c64[n], bool[n], f64")
def every_kind(halves, numbers, flags, scale):
    total, z = 0.0, np.complex64(1)
    for i in range(1, len(halves)):
        halves[i] += halves[i - 1]
        z = z * numbers[i] if flags[i] else z + numbers[i]
        numbers[i] = z
        flags[i] ^= flags[i - 1]
        total += math.exp(scale * float(halves[i]))
    return total


@kk.kernel("i64[n], i64[k]")
def count_up(counts, places):
    for place in places:
        counts[place] += 1


@kk.kernel("i64[m, n], i64")
def recurrences(a, stride):
    for i in range(1, len(a)):
        for j in range(1, a.shape[1]):
            a[i, j] = max(min(a[i - 1, j], a[i, j - 1] + 1, a[i - 1, j - 1]), a[i, j] - 5, -3)
    for j in range(a.shape[1] - 2, -1, -1):
        a[0, j] += a[0, j + 1]
    for j in range(1, len(a)):
        a[j * stride, 0] = a[(j - 1) * stride, 0] + j
    return a[-1, -1]


@kk.kernel("f64[m, n]")
def row_work(a):
    picks = np.zeros(len(a), np.int64)
    for i in range(len(a)):
        picks[i] = np.argmax(np.abs(a[i, i:]))
        row = a[i, i:] - a[i, i:].mean()
        a[i, i:] = row / (1 + np.sum(row * row)) + np.arange(len(row))
    return picks


@kk.kernel("f64[n, 3], f64[3, 3], i64[3]")
def small_work(points, turn, order):
    moment = np.zeros((3, 3))
    for i in range(1, len(points)):
        p = turn @ (points[i] - points[i - 1])
        points[i] = p[order] / np.sqrt(np.sum(p * p))
        moment += np.outer(p, p) @ turn
    return moment


@kk.kernel("i64[n], i64, i64")
def endless(x, shape, turns):
    state = 1.0
    if shape == 0:
        for _ in range(turns):
            state = state * 0.5 + 1
    elif shape == 1:
        while state != 7:
            state = state * 0.5 + 1
    elif shape == 2:
        for _ in range(turns):
            for i in range(len(x)):
                state = state * 0.5 + x[i]
    elif shape == 3:
        for _ in range(x[0] + 1):
            for i in range(len(x)):
                state = state * 0.5 + x[i]
    else:
        ends = np.empty(64)
        for i in range(64):
            own = float(i)
            for _ in range(turns):
                own = own * 0.5 + 1
            ends[i] = own
        state = ends.sum()
    return state


@kk.kernel("f64[n]", fast_math=True)
def sum_of_roots(x):
    total = 0.0
    for i in range(len(x)):
        if x[i] < 0:
            raise ValueError(f"element {i} is negative")
        total += math.sqrt(x[i])
    return total


deferred = kk.kernel("f64[n]", fast_math=True, jit=True)(sum_of_roots.__wrapped__)


def assert_as_python(lib, kernel, *arguments, rtol=1e-11):
    ours, theirs = ([np.copy(a) if np.ndim(a) else a for a in arguments] for _ in range(2))
    got, wanted = getattr(lib, kernel.__name__)(*ours), kernel.__wrapped__(*theirs)
    for a, b in zip((got, *ours), (wanted, *theirs), strict=True):
        np.testing.assert_allclose(a, b, rtol=rtol, atol=rtol)


@cache
def traced_units():
    library = read_library("t", [Path(__file__)], ["x86-64"], {})
    return {unit.name: unit.text for unit in library.units}


def calls_of(kernel):
    """The runtime's functions that its CPU program uses."""
    module = parse_module(traced_units()[kernel])
    pipeline.lower(module)
    return {op.target for op in module.region.find(ral.Dispatch)}


def test_scalars_of_every_kind_are_loaded_computed_and_stored(lib, rng):
    numbers = (rng.random(9) + 1j * rng.random(9)).astype(np.complex64)
    arguments = rng.random(9).astype(np.float16), numbers, rng.random(9) < 0.5, 0.25
    assert_as_python(lib, every_kind, *arguments, rtol=1e-6)


def test_a_failed_check_keeps_earlier_stores_and_makes_no_later_one(lib):
    counts = np.zeros(4, np.int64)
    with pytest.raises(IndexError):
        lib.count_up(counts, np.array([0, -1, 4, 1]))
    assert counts.tolist() == [1, 0, 0, 1]


def test_arrays_may_have_any_strides(lib):
    whole = np.zeros((4, 3), np.int64)
    lib.count_up(whole[::-1, 1], np.array([0, 9, 0, 9, 2, 9])[::2])
    assert whole.tolist() == [[0, 0, 0], [0, 1, 0], [0, 0, 0], [0, 2, 0]]


@pytest.mark.parametrize(("shape", "stride"), [((6, 9), 1), ((6, 9), 0), ((3, 1), 1), ((1, 2), 1)])
def test_a_turn_sees_what_the_turn_before_it_stored(lib, rng, shape, stride):
    assert_as_python(lib, recurrences, rng.integers(-9, 9, shape), stride)


@pytest.mark.parametrize("columns", [7, 259, 1027])
def test_rows_are_right_on_both_sides_of_the_length_that_is_inlined(lib, rng, columns):
    assert_as_python(lib, row_work, rng.standard_normal((7, columns)))


def test_small_products_gathers_and_reductions_are_right(lib, rng):
    assert_as_python(lib, small_work, rng.random((5, 3)), rng.random((3, 3)), np.array([2, 0, -2]))


def test_small_array_expressions_neither_dispatch_nor_allocate():
    assert calls_of("small_work").isdisjoint({"alloc", "run_tiles", "matmul_f64"})


def on_threads(count):
    return support.load_with(support.build(__file__), KERNELKILN_NUM_THREADS=str(count))


@pytest.mark.parametrize("shape", range(5))
def test_ctrl_c_ends_every_shape_of_loop(shape):
    x = np.broadcast_to(np.int64(1), ENDLESS if shape == 3 else 5)
    call = partial(on_threads(2).endless, x, shape, ENDLESS)
    support.in_a_child(lambda note: assert_interruptible(call), seconds=60)


def test_a_sum_over_chunks_has_the_same_bits_on_any_number_of_threads(rng):
    assert "run_chunks" in calls_of("sum_of_roots")
    x = rng.random(500_001)
    totals = [on_threads(count).sum_of_roots(x) for count in (1, 2, 5)]
    assert totals == [totals[0]] * 3
    np.testing.assert_allclose(totals[0], np.sqrt(x).sum(), rtol=1e-13)


@pytest.mark.parametrize("name", ["sum_of_roots", "deferred"])
def test_the_lowest_chunk_that_fails_reports(name):
    x, kernel = np.ones(500_001), getattr(on_threads(4), name)
    assert kernel(x) == len(x)
    x[120_000:] = -1
    with pytest.raises(ValueError, match="element 120000 is negative"):
        kernel(x)
