"""A scan of many rows runs in one dispatch with its neighbours, and rounds as NumPy does."""

import numpy as np
import pytest

import kernelkiln as kk
import support
from kernelkiln.audit.plans import Planner
from support import assert_same

SHAPES = [
    (0, 7), (7, 0), (1, 1), (1, 40), (40, 1), (3, 5), (67, 13), (5, 16), (9, 131), (131, 67),
    (3, 70_001), (20_011, 3), (1031, 517),
]  # fmt: skip


@kk.kernel("T[m, n]", T="f32 f64 i8 c64")
def along_and_down(x):
    return np.cumsum(x + x, 1) - x, np.cumsum(x, 0, dtype=x.dtype) + x


@kk.kernel("f32[m, n]")
def deepest_fall(x):
    wealth = np.cumsum(x, 1)
    return (np.maximum.accumulate(wealth, 1) - wealth).max(1, initial=0)


@kk.kernel("f32[m, n]")
def deepest_fall_down(x):
    wealth = np.cumsum(x, 0)
    return (np.maximum.accumulate(wealth, 0) - wealth).max(0, initial=0)


@kk.kernel("f32[m, n]")
def between_reductions(x):
    totals = np.cumsum(x - x.max(1, keepdims=True, initial=0), 1)
    return totals - totals.min(1, keepdims=True, initial=0)


@kk.kernel("f32[m, n]")
def between_reductions_down(x):
    totals = np.cumsum(x - x.max(0, initial=0), 0)
    return totals - totals.min(0, initial=0)


@kk.kernel("f32[m, n]")
def longest_run(x):
    counts = np.cumsum(x > 0, 1)
    return (counts - np.maximum.accumulate(np.where(x > 0, 0, counts), 1)).max(1, initial=0)


@kk.kernel("f32[m, n]")
def backwards_and_in_no_order(x):
    return np.subtract.accumulate(x[:, ::-1], 1)[:, ::-1] + np.logical_xor.accumulate(x > 0, 1)


@kk.kernel("f32[m, n]")
def of_what_has_no_row(x):
    return np.cumsum(np.broadcast_to(x.max(1, keepdims=True, initial=0), x.shape), 1) + x


@kk.kernel("f32[m, n]")
def first_past_a_level(x):
    return np.argmax(np.cumsum(np.abs(x), 1) > 9, 1)


@kk.kernel("f32[m, n]")
def in_place(x):
    x[...] = np.cumsum(x * 3, 1)


@kk.kernel("f32[k, 2, 3]")
def in_a_loop(x):
    state = np.zeros((2, 3), np.float32)
    for turn in range(len(x)):
        totals = np.cumsum(state + x[turn], 1)
        state = totals - totals.max(1, keepdims=True)
    return state


@pytest.fixture(scope="module", params=support.LEVELS)
def machine(request):
    return request.param


def arrangements(x):
    """In order, transposed, and with gaps."""
    return x, np.asfortranarray(x), np.repeat(x, 2, 1)[::-1, ::2]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8, np.complex64])
def test_totals_have_numpys_bits(lib, rng, shape, dtype):
    numbers = rng.uniform(-100, 100, shape) * (1 + 2j if dtype is np.complex64 else 1)
    for x in arrangements(numbers.astype(dtype)):
        for pair in zip(lib.along_and_down(x), along_and_down(x), strict=True):
            assert_same(*pair)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "spec",
    [
        deepest_fall,
        deepest_fall_down,
        between_reductions,
        between_reductions_down,
        longest_run,
        backwards_and_in_no_order,
        of_what_has_no_row,
    ],
)
def test_scans_among_other_steps(lib, rng, spec, shape):
    for x in arrangements(rng.standard_normal(shape, np.float32)):
        assert_same(getattr(lib, spec.__name__)(x), spec(x))


@pytest.mark.parametrize("shape", [shape for shape in SHAPES if shape[1]])
def test_a_search_of_totals(lib, rng, shape):
    for x in arrangements(rng.standard_normal(shape, np.float32)):
        assert_same(lib.first_past_a_level(x), first_past_a_level(x))


def test_a_first_element_is_combined_with_nothing(lib):
    x = np.full((40, 40), -0.0, np.float32)
    assert_same(lib.along_and_down(x)[1], x)


@pytest.mark.parametrize("shape", SHAPES)
def test_totals_may_replace_their_terms(lib, rng, shape):
    for x in arrangements(rng.standard_normal(shape, np.float32)):
        expected = np.cumsum(x * 3, 1)
        lib.in_place(x)
        assert_same(x, expected)


def test_a_small_scan_in_a_loop(lib, rng):
    x = rng.standard_normal((50, 2, 3), np.float32)
    assert_same(lib.in_a_loop(x), in_a_loop(x))


@pytest.mark.parametrize("spec", [deepest_fall, deepest_fall_down, between_reductions, longest_run])
def test_nothing_is_stored_between_scans_and_reductions(spec):
    folder, x = support.build(__file__), np.zeros((300, 300), np.float32)
    kernel = getattr(kk.load(folder), spec.__name__)
    assert [plan["kind"] for plan in Planner(folder).watch(lambda: kernel(x)).plans] == [
        "reduction"
    ]
